package hostfs

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// BinaryDir makes a temporary directory from which binaries can run. Hardened hosts mount /tmp noexec.
func BinaryDir() (string, error) {
	for _, parent := range []string{os.TempDir(), "/var/tmp", "/var/lib"} {
		var stat unix.Statfs_t
		if unix.Statfs(parent, &stat) == nil && stat.Flags&(unix.ST_NOEXEC|unix.ST_RDONLY) == 0 {
			return os.MkdirTemp(parent, "kuberefit-")
		}
	}
	return "", errors.New("every temporary directory is read-only or mounted noexec; set TMPDIR in the task's environment")
}
