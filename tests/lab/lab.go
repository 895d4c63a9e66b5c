// Package lab runs real kubeadm clusters on one Linux machine, as root. docs/development/lab.md is the manual.
package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/kuberefit/kuberefit/tests/lab/internal/artifact"
	"github.com/kuberefit/kuberefit/tests/lab/internal/host"
	"github.com/kuberefit/kuberefit/tests/lab/internal/machine"
	"github.com/kuberefit/kuberefit/tests/lab/internal/topology"
)

type (
	// Spec describes a cluster. An empty layout or version and zero control planes take their defaults;
	// zero workers means none.
	Spec = topology.Spec
	// Layout says which installer's files a node has.
	Layout = topology.Layout
	// Node is one machine of a cluster.
	Node = topology.Node
	// Logf receives progress messages. It may be nil.
	Logf = func(format string, args ...any)
)

// The layouts.
const (
	Kubespray         = topology.Kubespray
	KubesprayHostEtcd = topology.KubesprayHostEtcd
	Kubeadm           = topology.Kubeadm
)

// BaseURL is where, inside the lab, the hub serves release files, apt repositories and images.
const BaseURL = topology.BaseURL

var (
	// ErrBusy means that another cluster is running or starting.
	ErrBusy = errors.New("another lab cluster is running; `lab down` removes it")
	// ErrNotRunning means that there is no cluster to attach to.
	ErrNotRunning = errors.New("no lab cluster is running")
)

// DefaultSpec returns three control-plane nodes and two workers in Kubespray's layout.
func DefaultSpec() Spec { return topology.Default() }

// home is the directory that holds the lab's cache and state.
type home string

func findHome() (home, error) {
	if os.Geteuid() != 0 || runtime.GOARCH != "amd64" {
		return "", errors.New("the lab needs root on linux/amd64")
	}
	cache := os.Getenv("KUBEREFIT_CACHE")
	if cache == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		cache = filepath.Join(user, ".cache", "kuberefit")
	}
	dir, err := filepath.Abs(filepath.Join(cache, "lab"))
	return home(dir), err
}

func (h home) path(name string) string { return filepath.Join(string(h), name) }
func (h home) run() machine.Dir        { return machine.Dir(h.path("run")) }

func orQuiet(logf Logf) Logf {
	if logf == nil {
		return func(string, ...any) {}
	}
	return logf
}

// Build downloads and compiles what spec needs, without starting anything.
func Build(ctx context.Context, spec Spec, logf Logf) error {
	spec, specErr := spec.Complete()
	h, err := findHome()
	if err := errors.Join(specErr, err); err != nil {
		return err
	}
	_, err = artifact.Build(ctx, h.path("artifacts"), spec, orQuiet(logf))
	return err
}

// Start returns a healthy cluster. ctx bounds only the start: the cluster runs until Close or the end of this process.
func Start(ctx context.Context, spec Spec, logf Logf) (*Cluster, error) {
	logf = orQuiet(logf)
	spec, specErr := spec.Complete()
	h, err := findHome()
	if err := errors.Join(specErr, err); err != nil {
		return nil, err
	}
	lock, err := host.TryLock(h.path("lock"))
	if errors.Is(err, host.ErrLocked) {
		return nil, ErrBusy
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = lock.Close() }()
	if err := h.run().Sweep(); err != nil {
		return nil, err
	}
	set, err := artifact.Build(ctx, h.path("artifacts"), spec, logf)
	if err != nil {
		return nil, err
	}
	l := launcher{home: h, spec: spec, set: set, lock: lock, logf: logf}
	c, err := l.launch(ctx)
	if err != nil {
		return nil, errors.Join(err, h.run().Sweep())
	}
	return c, nil
}

// Attach returns the cluster that another process started.
func Attach() (*Cluster, error) {
	h, err := findHome()
	if err != nil {
		return nil, err
	}
	if _, err := h.run().HubPID(); err != nil {
		return nil, ErrNotRunning
	}
	plan, err := h.run().Plan()
	if err != nil {
		return nil, err
	}
	return &Cluster{Spec: plan.Spec, home: h, dir: h.run()}, nil
}

// Down removes the running cluster, whoever started it, and anything that a dead one left.
func Down(ctx context.Context) error {
	h, err := findHome()
	if err != nil {
		return err
	}
	if pid, err := h.run().HubPID(); err == nil {
		if supervisor, err := os.FindProcess(pid); err == nil {
			_ = supervisor.Kill() // If it survives, so does its lock.
		}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	lock, err := host.Lock(ctx, h.path("lock"))
	if err != nil {
		return fmt.Errorf("a cluster is still being started: %w", err)
	}
	return errors.Join(h.run().Sweep(), lock.Close())
}
