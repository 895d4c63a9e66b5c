package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/host/command"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
)

// Rollback is a directory with a service's files as they were before a change. It exists until that change has ended, well or not.
type Rollback string

// Rollback returns that of a service. The name has the version of the format.
func (s State) Rollback(service string) Rollback {
	return Rollback(filepath.Join(string(s), "rollback-v1", service))
}

// Pending reports whether a change has begun and not ended.
func (r Rollback) Pending() bool {
	_, err := os.Stat(string(r))
	return err == nil
}

// Begin has systemd put the files back if this process dies and leaves the service down.
func (r Rollback) Begin(ctx context.Context, service string) (end func(), err error) {
	if err := os.MkdirAll(string(r), 0o700); err != nil {
		return nil, err
	}
	return command.StandBy(ctx, string(r), "put the earlier "+service+" back", fmt.Sprintf(
		`cd %q || exit 0; for _ in 1 2 3 4 5 6; do sleep 5; [ -d %[1]q ] && ! systemctl is-active -q %[2]s || exit 0; done; `+
			`find . -type f ! -name '.*' -exec cp --remove-destination {} /{} ';' ; systemctl restart --no-block %[2]s`, r, service))
}

// Keep copies a file, unless an interrupted change has already done so.
func (r Rollback) Keep(path string) error {
	kept := filepath.Join(string(r), path)
	if hostfs.IsRegular(kept) || !hostfs.IsRegular(path) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(kept), 0o700); err != nil {
		return err
	}
	return hostfs.Copy(path, kept)
}

// Write keeps a file and replaces it.
func (r Rollback) Write(path string, content []byte) error {
	if err := r.Keep(path); err != nil {
		return err
	}
	return hostfs.Write(path, content, 0o600)
}

// Restore puts the files back, but for those in some directories.
func (r Rollback) Restore(except ...string) error {
	return filepath.WalkDir(string(r), func(kept string, entry fs.DirEntry, err error) error {
		path := strings.TrimPrefix(kept, string(r))
		// A hidden one is a copy that was cut short.
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || slices.Contains(except, filepath.Dir(path)) {
			return err
		}
		return hostfs.Copy(kept, path)
	})
}

// Discard ends the change. The rename keeps a half-removed directory from being restored.
func (r Rollback) Discard() error {
	gone := string(r) + ".done"
	return errors.Join(os.RemoveAll(gone), hostfs.Rename(string(r), gone), os.RemoveAll(gone))
}
