package node

import (
	"fmt"

	"github.com/kuberefit/kuberefit/internal/host/hostfs"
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

// ReadUsersConfig is [ReadConfig] for the file that a task names. Like kubeadm, it warns of a repeated key.
func ReadUsersConfig(path string, warn func(format string, args ...any)) (config.File, error) {
	text, err := hostfs.Read(path)
	if err != nil {
		return nil, err
	}
	file, err := config.Parse(path, text)
	if err != nil {
		return nil, err
	}
	if len(file) == 0 {
		return nil, fmt.Errorf("%s is empty", path)
	}
	for _, repeat := range config.RepeatedKeys(text) {
		warn("%s: %s", path, repeat)
	}
	return file, nil
}
