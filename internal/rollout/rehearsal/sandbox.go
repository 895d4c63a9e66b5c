package rehearsal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	binaryPath  = "/.kuberefit-binary"
	outputLimit = 1 << 20
)

// process is one run of a static binary that sees nothing but its view.
type process struct {
	binary    string
	args, env []string
	view      view
	// done, unless it is nil, says from the output so far that the process has shown enough.
	done func(output []byte) bool
}

// run returns the output and whether the process ended by itself with a failure. The process has no network,
// sees no other process, and its root is a copy in memory, so it reaches no socket and no file of the node.
func (p process) run(ctx context.Context) (output string, failed bool, err error) {
	// A position-independent build needs the loader even when it needs no library.
	loaders, _ := filepath.Glob("/lib*/ld-linux-*.so.?")
	executables := map[string]io.Reader{}
	for i, name := range append([]string{p.binary}, loaders...) {
		file, err := os.Open(name)
		if err != nil {
			return "", false, err
		}
		defer file.Close()
		executables[map[bool]string{true: binaryPath, false: name}[i == 0]] = file
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	log := &transcript{done: p.done, stop: stop}
	cmd := exec.CommandContext(running, binaryPath)
	cmd.Args, cmd.Env, cmd.Dir = p.args, append([]string{}, p.env...), "/"
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(""), log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS, Pdeathsig: syscall.SIGKILL}

	err = onOwnThread(func() error {
		if err := isolate(); err != nil {
			return fmt.Errorf("make a sandbox: %w", err)
		}
		if err := errors.Join(p.view.write(), install(executables), dropPrivileges()); err != nil {
			return fmt.Errorf("fill the sandbox: %w", err)
		}
		return cmd.Run()
	})
	switch {
	case log.enough:
		return log.text.String(), false, nil
	case ctx.Err() != nil:
		return "", false, context.Cause(ctx)
	case cmd.ProcessState.ExitCode() > 0:
		return log.text.String(), true, nil
	}
	return log.text.String(), false, err
}

// onOwnThread calls f on a thread that ends with it, and takes its namespaces along.
func onOwnThread(f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			result <- f()
			return
		}
		// The main thread never ends, and /proc/self shows its namespaces. While it is held here, the next try gets another.
		defer runtime.UnlockOSThread()
		result <- onOwnThread(f)
	}()
	return <-result
}

// isolate moves the calling thread to an empty root and a network with no interface up.
func isolate() error {
	if err := unix.Unshare(unix.CLONE_NEWNS | unix.CLONE_NEWNET); err != nil {
		return err
	}
	// The component may bind to the node's address. A kernel without IPv6 lacks the second file.
	for _, setting := range []string{"ipv4", "ipv6"} {
		_ = os.WriteFile("/proc/sys/net/"+setting+"/ip_nonlocal_bind", []byte("1"), 0)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	// Any directory would do, since no other thread sees this mount.
	const root = "/proc"
	if err := unix.Mount("tmpfs", root, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "size=512m,mode=700"); err != nil {
		return err
	}
	if err := unix.Chroot(root); err != nil {
		return err
	}
	return unix.Chdir("/")
}

func install(executables map[string]io.Reader) error {
	// A child that another goroutine forks meanwhile would hold the file open for writing, and then it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for name, content := range executables {
		_ = os.MkdirAll(path.Dir(name), 0o700) // The next call reports it.
		file, err := os.OpenFile(name, os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o500)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// dropPrivileges leaves the thread's children only the right to bind a port such as 443.
func dropPrivileges() error {
	for capability := uintptr(0); ; capability++ {
		if capability == unix.CAP_NET_BIND_SERVICE {
			continue
		}
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) { // The kernel knows no more.
			return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		}
		if err != nil {
			return err
		}
	}
}

// write must run inside the sandbox, where no link can lead to the node.
func (v view) write() error {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		err := os.MkdirAll(path.Dir(name), 0o700)
		switch entry := v[name]; {
		case err != nil:
		case entry.link != "":
			err = os.Symlink(entry.link, name)
		case entry.isDir:
			err = os.MkdirAll(name, 0o700)
		default:
			err = os.WriteFile(name, entry.content, 0o600)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// transcript gathers a process's output, and stops the process when that is enough.
type transcript struct {
	text   bytes.Buffer
	done   func([]byte) bool
	stop   func()
	enough bool
}

func (t *transcript) Write(more []byte) (int, error) {
	if t.text.Len() > outputLimit {
		t.text.Next(outputLimit / 2)
	}
	t.text.Write(more)
	if !t.enough && t.done != nil && t.done(t.text.Bytes()) {
		t.enough = true
		t.stop()
	}
	return len(more), nil
}
