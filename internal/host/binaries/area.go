package binaries

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/kuberefit/kuberefit/internal/host/hostfs"
)

// area is the part of a staging directory that belongs to one version.
type area struct {
	root   string
	source Source
}

func newArea(dir string, source Source, binaries []Binary) (area, error) {
	if source.Version.IsZero() {
		return area{}, errors.New("no Kubernetes version is set")
	}
	if dir == "" {
		return area{}, errors.New("no staging directory is set")
	}
	for _, binary := range binaries {
		if err := checkName(binary.Name); err != nil {
			return area{}, err
		}
		if binary.Manager != "" && binary.Package == "" {
			return area{}, fmt.Errorf("%s belongs to %s, but its package is not named", binary.Name, binary.Manager)
		}
	}
	root, err := filepath.Abs(dir)
	return area{root: root, source: source}, err
}

func (a area) path(elements ...string) string {
	return filepath.Join(a.root, a.source.Version.String(), filepath.Join(elements...))
}

func (a area) runnable(name string) string { return a.path("bin", name) }

// partial is where files stay until they are complete and verified.
func (a area) partial(name string) string { return a.path("partial", name) }

// create makes the staging directory private: root runs what it holds, and copies of repository files may carry passwords.
func (a area) create() error {
	if err := os.MkdirAll(a.root, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(a.root)
	if err != nil {
		return err
	}
	owner, ok := info.Sys().(*syscall.Stat_t)
	if info.Mode()&fs.ModeSticky != 0 || ok && int(owner.Uid) != os.Geteuid() {
		return fmt.Errorf("the staging directory %s is shared or belongs to another user: name one of its own", a.root)
	}
	return os.Chmod(a.root, 0o700)
}

// publish gives a binary its final name once it matches the checksum and reports the wanted version.
func (a area) publish(ctx context.Context, name string, content io.Reader, sum checksum) error {
	if err := a.receive(name, content); err != nil {
		return err
	}
	return a.accept(ctx, name, sum)
}

func (a area) receive(name string, content io.Reader) error {
	return hostfs.WriteFrom(a.partial(name), content, 0o755)
}

func (a area) accept(ctx context.Context, name string, sum checksum) error {
	if err := a.verify(ctx, name, a.partial(name), sum); err != nil {
		return err
	}
	if err := os.MkdirAll(a.path("bin"), 0o700); err != nil {
		return err
	}
	return hostfs.Rename(a.partial(name), a.runnable(name))
}

// verify runs nothing that fails the checksum.
func (a area) verify(ctx context.Context, name, path string, sum checksum) error {
	if err := sum.verify(path); err != nil {
		return err
	}
	err := expectVersion(ctx, name, path, a.source.Version)
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w (is %s on a file system mounted noexec?)", err, a.root)
	}
	return err
}

func (a area) publishFile(ctx context.Context, name, path string, sum checksum) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()

	if err := a.publish(ctx, name, file, sum); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func emptyDir(path string) error {
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return os.MkdirAll(path, 0o700)
}
