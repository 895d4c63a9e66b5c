package hostfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Batch writes files and can take the writes back.
type Batch struct {
	// BackUp is given each existing file before it is replaced or removed.
	BackUp func(path string) error

	earlier []snapshot
}

type snapshot struct {
	path    string
	existed bool
	content []byte
	written time.Time
}

// Write replaces a file, or with nil content removes it. New files and directories are for root alone.
func (b *Batch) Write(path string, content []byte) error {
	before := snapshot{path: path}
	info, err := os.Stat(path)
	if err == nil {
		before.existed, before.written = true, info.ModTime()
		if before.content, err = os.ReadFile(path); err == nil {
			err = b.BackUp(path)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	b.earlier = append(b.earlier, before)
	if content == nil {
		return remove(path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return Write(path, content, 0o600)
}

// Empty reports whether there is nothing to take back.
func (b *Batch) Empty() bool { return len(b.earlier) == 0 }

// Undo puts the files back with their times, by which a process that never saw the change is known to be current.
func (b *Batch) Undo() error {
	var problems []error
	for _, before := range slices.Backward(b.earlier) {
		if !before.existed {
			problems = append(problems, remove(before.path))
		} else if err := Write(before.path, before.content, 0o600); err != nil {
			problems = append(problems, err)
		} else {
			problems = append(problems, os.Chtimes(before.path, time.Time{}, before.written))
		}
	}
	b.earlier = nil
	return errors.Join(problems...)
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
