package main

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/rollout"
	"github.com/kuberefit/kuberefit/internal/visit/lock"
	"github.com/kuberefit/kuberefit/pkg/module"
)

type clusterLockOptions struct {
	Course parcel[rollout.Course] `json:"course" module:"required"`
	// RunID renews the lock of that run. Without it the lock is taken for Owner.
	RunID string `json:"run_id"`
	Owner string `json:"owner"`
}

// clusterLock never reports a change: the lock is no part of the cluster's state.
func clusterLock(ctx context.Context, call *module.Call) (module.Result, error) {
	var options clusterLockOptions
	if err := call.Options(&options); err != nil || call.CheckMode {
		return module.Result{Msg: "check mode takes no lock"}, err
	}
	course := options.Course.value
	client, err := cluster.Connect(ctx, node.AdminConf, min(course.Timeout, lock.Lifetime), course.Peers...)
	if err != nil {
		return module.Result{}, err
	}
	held := lock.Lock{Client: client, Run: options.RunID, Lifetime: lock.Lifetime}
	if held.Run != "" {
		err = held.Renew(ctx)
	} else {
		held.Run = strings.ToLower(rand.Text()[:10])
		err = held.Acquire(ctx, options.Owner+" since "+time.Now().UTC().Format(time.RFC3339))
	}
	return module.Result{Msg: "the lock is held", Values: map[string]any{"run_id": held.Run}}, err
}

// controllerIsGone reports whether nobody reads the module's answer any more.
func controllerIsGone() bool {
	stdout := []unix.PollFd{{Fd: int32(unix.Stdout)}}
	_, err := unix.Poll(stdout, 0)
	return err == nil && stdout[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
}
