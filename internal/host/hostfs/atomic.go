// Package hostfs changes files so that a reader or a power cut sees the old content or the new, never a mix.
package hostfs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Write replaces a file atomically and durably. An existing file keeps its mode, owner and extended attributes, and
// a symbolic link keeps pointing at it; mode is for a new file.
func Write(path string, data []byte, mode fs.FileMode) error {
	return WriteFrom(path, bytes.NewReader(data), mode)
}

// WriteFrom is [Write] for a stream. The file is untouched when reading fails.
func WriteFrom(path string, content io.Reader, mode fs.FileMode) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := replace(path, content, mode); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

func replace(path string, content io.Reader, mode fs.FileMode) error {
	// The kubelet starts a pod for every file in its manifest directory that has no leading dot.
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".tmp*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())

	_, err = io.Copy(temp, content)
	if err = errors.Join(err, inherit(temp, path, mode), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return Rename(temp.Name(), path)
}

func inherit(temp *os.File, path string, mode fs.FileMode) error {
	old, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return temp.Chmod(mode)
	}
	if err != nil {
		return err
	}
	if owner, ok := old.Sys().(*syscall.Stat_t); ok {
		if err := temp.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
			return err
		}
	}
	// A new owner would clear file capabilities.
	return errors.Join(copyAttributes(path, temp.Name()), temp.Chmod(old.Mode().Perm()))
}

// CheckRoom fails unless a file of this size can be written in a directory. It leaves nothing there.
func CheckRoom(dir string, size int) error {
	temp, err := os.CreateTemp(dir, ".room.tmp*")
	if err == nil {
		_, err = temp.Write(make([]byte, size))
		err = errors.Join(err, temp.Close(), os.Remove(temp.Name()))
	}
	if err != nil {
		return fmt.Errorf("%s cannot take a new file: %w", dir, err)
	}
	return nil
}

// Rename moves a file within its file system and waits until the move is on disk.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(to))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// IsRegular reports whether path is a regular file or a link to one.
func IsRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// Copy is [Write] with the content of another file, and with its mode if the file is new.
func Copy(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	return WriteFrom(to, source, info.Mode().Perm())
}
