package main

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/kube"
	"github.com/kuberefit/kuberefit/internal/lock"
	"github.com/kuberefit/kuberefit/internal/node"
	"github.com/kuberefit/kuberefit/pkg/module"
)

type clusterLockOptions struct {
	settingsOptions
	State string   `json:"state" module:"choices=acquired|held|released"`
	Owner string   `json:"owner"`
	Peers []string `json:"peers"`
}

var clusterLockDefaults = clusterLockOptions{settingsOptions: settingsDefaults, State: "acquired"}

// clusterLock never reports a change: the lock is no part of the cluster's state.
func clusterLock(ctx context.Context, call *module.Call) (module.Result, error) {
	options := clusterLockDefaults
	if err := call.Options(&options); err != nil || call.CheckMode {
		return module.Result{Msg: "check mode takes no lock"}, err
	}
	client, err := cluster.Connect(ctx, node.AdminConf, options.Settings.Timeout, options.Peers...)
	if err != nil {
		return module.Result{}, err
	}
	held := lock.Lock{Client: client, Run: options.Settings.RunID, Lifetime: lock.Lifetime}
	var contended bool
	switch options.State {
	case "held":
		err = held.Renew(ctx)
	case "released":
		err = held.Release(ctx)
	default:
		held.Run = strings.ToLower(rand.Text()[:10])
		contended, err = held.Acquire(ctx, options.Owner+" since "+time.Now().UTC().Format(time.RFC3339))
	}
	return module.Result{Msg: "the lock is " + options.State, Values: map[string]any{"run_id": held.Run, "contended": contended}}, err
}

// whileLocked does work under the run's lock. Outside the playbook there is no run, and no lock.
func whileLocked(ctx context.Context, call *module.Call, client *kube.Client, run string, work func(context.Context) error) error {
	if run == "" || call.CheckMode {
		return work(ctx)
	}
	return holdLock(ctx, client, run, work)
}

func holdLock(ctx context.Context, client *kube.Client, run string, work func(context.Context) error) error {
	return lock.Lock{Client: client, Run: run, Lifetime: lock.Lifetime}.Hold(ctx, controllerIsGone, work)
}

// aloneWhileLocked is for a task that no other of the run goes beside. Its failure ends the run, so the rerun need not wait for the lock.
func aloneWhileLocked(ctx context.Context, call *module.Call, client *kube.Client, run string, work func(context.Context) error) error {
	const patience = 10 * time.Second
	err := whileLocked(ctx, call, client, run, work)
	if err != nil && run != "" && !call.CheckMode && !errors.Is(err, lock.ErrLost) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
		_ = lock.Lock{Client: client, Run: run}.Release(ctx) // Otherwise it expires.
	}
	return err
}

// controllerIsGone reports whether nobody reads the module's answer any more.
func controllerIsGone() bool {
	stdout := []unix.PollFd{{Fd: int32(unix.Stdout)}}
	_, err := unix.Poll(stdout, 0)
	return err == nil && stdout[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
}
