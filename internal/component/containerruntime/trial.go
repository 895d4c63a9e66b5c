package containerruntime

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/host/command"
	"github.com/kuberefit/kuberefit/internal/host/cri"
)

const trialLimit = 20 * time.Second

// isolated keeps a second containerd from the sockets in /run, and lets it bind the addresses of its file where nobody can reach them.
const isolated = `mount -t tmpfs tmpfs /run && echo 1 >/proc/sys/net/ipv4/ip_nonlocal_bind && exec "$@"`

var whyNoCRI = regexp.MustCompile(`(?m)^containerd: .*$|failed to load plugin.*(?:cri|CRI).*`)

// Try adds a finding unless the new containerd, whose release is staged in dir, serves CRI with the node's configuration.
func (r *Runtime) Try(ctx context.Context, dir string) error {
	next := r.containerd()
	if next == nil {
		return nil
	}
	binary, err := next.Stage(ctx, dir)
	if err != nil {
		return err
	}
	switch failure := serves(ctx, binary, r.configPath()); {
	case failure == nil:
	// The configuration may need what a trial lacks, such as a snapshotter's socket.
	case serves(ctx, r.service.Executable(), r.configPath()) != nil:
		r.warn("unverified: whether containerd %s serves CRI with %s (%v); one that does not is rolled back", next.Source.Version, r.configPath(), failure)
	default:
		r.refuse("containerd %s does not serve CRI with %s: %v; correct the file, or choose another containerd_version", next.Source.Version, r.configPath(), failure)
	}
	return nil
}

// serves starts a containerd with no state and no network. One whose CRI plugin has failed still runs, so CRI itself is asked.
func serves(ctx context.Context, binary, config string) error {
	dir, err := os.MkdirTemp("", "kuberefit-trial")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	socket := filepath.Join(dir, "socket")
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", isolated, "sh", binary, "--config", config, "--log-level", "info", "--root", filepath.Join(dir, "root"), "--state", "/run/trial", "--address", socket)
	cmd.Stdout, cmd.Stderr, cmd.Env = log, log, []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() { _ = cmd.Wait(); close(exited) }()
	defer func() { stop(); <-exited }()

	var reason string
	err = await.Every(ctx, 100*time.Millisecond, trialLimit, "the new containerd to serve CRI", func(ctx context.Context) error {
		output, _ := os.ReadFile(log.Name())
		select {
		case <-exited:
			output, _ = os.ReadFile(log.Name())
			reason = command.Tail(string(output), 1)
			return await.Abort(errors.New("it exited"))
		default:
		}
		if reason = string(whyNoCRI.Find(output)); reason != "" {
			return await.Abort(errors.New("its plugin failed"))
		}
		runtime, err := cri.Connect(socket)
		if err != nil {
			return err
		}
		defer runtime.Close()
		return runtime.Ping(ctx)
	})
	if err != nil && reason != "" {
		return fmt.Errorf("%.400s", reason)
	}
	return err
}
