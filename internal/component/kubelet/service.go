package kubelet

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/host/command"
	"github.com/kuberefit/kuberefit/internal/host/node"
)

const (
	// A kubelet that rejects its flags, its file or the host exits within this time.
	startupProof = 3 * time.Second
	exitInterval = 100 * time.Millisecond
	journalLines = 5
)

// starter makes systemd run the file at path, unless a package's script has just done so and always is false.
type starter func(path string, always bool) error

// supervise calls work, which starts the kubelet and waits for what should follow. It ends the wait when that process exits.
func (u *Upgrader) supervise(parent context.Context, work func(context.Context, starter) error) error {
	ctx, exited := context.WithCancelCause(parent)
	defer exited(nil)
	err := work(ctx, func(path string, always bool) error {
		pid, err := u.start(ctx, path, always)
		if u.started = time.Now(); err == nil {
			go watchProcess(ctx, pid, func() { exited(fmt.Errorf("the kubelet exited: %s", lastWords(parent))) })
		}
		return err
	})
	if ctx.Err() != nil && parent.Err() == nil {
		return context.Cause(ctx)
	}
	return err
}

// awaitProof returns when the supervised kubelet has lived through its start.
func (u *Upgrader) awaitProof(ctx context.Context) error {
	select {
	case <-time.After(time.Until(u.started.Add(startupProof))):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func watchProcess(ctx context.Context, pid string, exited func()) {
	for tick := time.Tick(exitInterval); ctx.Err() == nil; <-tick {
		if _, err := os.Stat("/proc/" + pid); err != nil {
			exited()
			return
		}
	}
}

func (u *Upgrader) start(ctx context.Context, path string, always bool) (pid string, err error) {
	if _, err := node.Systemctl(ctx, "daemon-reload"); err != nil {
		return "", err
	}
	service, err := node.KubeletService(ctx)
	outdated, errStale := stale(ctx, u.edit.Wanted.Paths())
	if err == nil && (always || !service.Runs(path) || outdated != "" || errStale != nil) {
		_, _ = node.Systemctl(ctx, "reset-failed", "kubelet.service") // A crash loop may have used up its starts.
		if _, err = node.Systemctl(ctx, "restart", "kubelet.service"); err == nil {
			service, err = node.KubeletService(ctx)
		}
	}
	return service.PID, err
}

func lastWords(ctx context.Context) string {
	_, _ = command.Run(ctx, command.Find("journalctl"), "--sync") // The process may have exited only a moment ago.
	journal, err := command.Run(ctx, command.Find("journalctl"), "--identifier=kubelet", "--output=cat", "--no-pager", "--lines=400")
	if err != nil {
		return err.Error()
	}
	// A bad flag is followed by the whole usage text.
	for _, line := range slices.Backward(strings.Split(journal, "\n")) {
		if strings.Contains(line, "command failed") || strings.HasPrefix(line, "Error:") {
			return line
		}
	}
	return command.Evidence(journal, journalLines)
}
