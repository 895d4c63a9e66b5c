package node

import (
	"github.com/kuberefit/kuberefit/internal/hostfs"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// ReadConfig parses a configuration file.
func ReadConfig(path string) (config.File, error) {
	text, err := hostfs.Read(path)
	if err != nil {
		return nil, err
	}
	return config.Parse(path, text)
}
