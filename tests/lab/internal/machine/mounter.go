package machine

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// mounter builds a file system tree under root. After the first error it does nothing.
type mounter struct {
	root string
	err  error
}

func (m *mounter) do(target string, step func(path string) error) {
	if m.err != nil {
		return
	}
	if err := step(filepath.Join(m.root, target)); err != nil {
		m.err = fmt.Errorf("setting up %s: %w", target, err)
	}
}

func (m *mounter) mkdir(target string) {
	m.do(target, func(path string) error { return os.MkdirAll(path, 0o755) })
}

func (m *mounter) mount(fstype, target string, flags uintptr, options string) {
	m.mkdir(target)
	m.do(target, func(path string) error { return unix.Mount(fstype, path, fstype, flags, options) })
}

func (m *mounter) bind(source, target string) {
	m.do(target, func(path string) error { return unix.Mount(source, path, "", unix.MS_BIND, "") })
}

func (m *mounter) readOnly(target string) {
	m.bind(filepath.Join(m.root, target), target)
	m.do(target, func(path string) error {
		return unix.Mount("", path, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, "")
	})
}

// cover hides a kernel file, if this kernel has it, behind a private one.
func (m *mounter) cover(target, content string) {
	if _, err := os.Stat(filepath.Join(m.root, target)); err != nil {
		return
	}
	private := filepath.Join("/run/lab", target)
	m.mkdir(filepath.Dir(private))
	m.do(private, func(path string) error { return os.WriteFile(path, []byte(content+"\n"), 0o644) })
	m.bind(filepath.Join(m.root, private), target)
}

func (m *mounter) symlink(to, target string) {
	m.do(target, func(path string) error { return os.Symlink(to, path) })
}

func (m *mounter) device(target string, major, minor uint32) {
	m.do(target, func(path string) error { return unix.Mknod(path, unix.S_IFCHR|0o666, int(unix.Mkdev(major, minor))) })
}
