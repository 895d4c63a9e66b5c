package hostfs

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// copyAttributes gives a file another's extended attributes, which hold its SELinux label and its ACL too.
func copyAttributes(from, to string) error {
	wanted, errFrom := attributes(from)
	present, errTo := attributes(to)
	if err := errors.Join(errFrom, errTo); err != nil {
		return err
	}
	// A new file takes its directory's default ACL, which may let more users in.
	const acl = "system.posix_acl_access"
	if present[acl] != nil && wanted[acl] == nil {
		if err := unix.Removexattr(to, acl); err != nil {
			return fmt.Errorf("remove the directory's default ACL: %w", err)
		}
	}
	for name, value := range wanted {
		// These two vouch for the earlier content. Setting a label needs a right even when it is the same.
		if name == "security.ima" || name == "security.evm" || present[name] != nil && bytes.Equal(present[name], value) {
			continue
		}
		if err := unix.Setxattr(to, name, value, 0); err != nil {
			return fmt.Errorf("keep the extended attribute %s: %w", name, err)
		}
	}
	return nil
}

func attributes(path string) (map[string][]byte, error) {
	buffer := make([]byte, 64<<10) // Linux's limit for the list, and for each value.
	size, err := unix.Listxattr(path, buffer)
	if errors.Is(err, unix.ENOTSUP) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("list the extended attributes: %w", err)
	}
	all := map[string][]byte{}
	for name := range strings.FieldsFuncSeq(string(buffer[:size]), func(r rune) bool { return r == 0 }) {
		if size, err = unix.Getxattr(path, name, buffer); err != nil {
			return nil, fmt.Errorf("read the extended attribute %s: %w", name, err)
		}
		all[name] = bytes.Clone(buffer[:size])
	}
	return all, nil
}

// OwnLike gives a file, or a directory with all in it, the owner of another.
func OwnLike(model, root string) error {
	var owner unix.Stat_t
	if err := unix.Stat(model, &owner); err != nil {
		return err
	}
	return filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(path, int(owner.Uid), int(owner.Gid)))
	})
}
