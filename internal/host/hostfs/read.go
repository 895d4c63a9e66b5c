package hostfs

import (
	"fmt"
	"io"
	"os"
)

// maxSize is far above any configuration file, manifest, patch or kubeconfig.
const maxSize = 4 << 20

// Read returns a regular file of up to 4 MiB. Use it for every file that a user names: a device or a pipe may never end.
func Read(path string) ([]byte, error) {
	// Opening a pipe would wait for its writer.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if len(data) > maxSize {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxSize>>20)
	}
	return data, err
}
