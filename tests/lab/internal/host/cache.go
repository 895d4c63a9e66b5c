package host

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// ErrLocked means that another process holds a lock.
var ErrLocked = errors.New("locked")

// TryLock takes an exclusive lock, which lasts until every copy of the file is closed.
func TryLock(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = f.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, ErrLocked
		}
		return nil, err
	}
	return f, nil
}

// Lock waits for TryLock to succeed.
func Lock(ctx context.Context, path string) (*os.File, error) {
	for {
		f, err := TryLock(path)
		if !errors.Is(err, ErrLocked) {
			return f, err
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("waiting for %s: %w", path, ctx.Err())
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// Key condenses inputs into a short name.
func Key(inputs ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", inputs))
	return fmt.Sprintf("%x", sum[:6])
}

// TreeKey is the Key of every name and file in an embedded tree.
func TreeKey(tree fs.FS) (string, error) {
	var inputs []any
	err := fs.WalkDir(tree, ".", func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		data, err := fs.ReadFile(tree, path)
		inputs = append(inputs, path, string(data))
		return err
	})
	return Key(inputs...), err
}

// Cached makes sure that dir exists, calling build to fill it if not. The directory appears whole or not at all.
func Cached(ctx context.Context, dir string, build func(tmp string) error) error {
	lock, err := Lock(ctx, filepath.Join(filepath.Dir(dir), ".locks", filepath.Base(dir)))
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	tmp := dir + ".partial"
	if err := errors.Join(os.RemoveAll(tmp), os.Mkdir(tmp, 0o755)); err != nil {
		return err
	}
	if err := build(tmp); err != nil {
		return errors.Join(err, os.RemoveAll(tmp))
	}
	return os.Rename(tmp, dir)
}
