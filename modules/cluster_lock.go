package main

import (
	"cmp"
	"context"

	"golang.org/x/sys/unix"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/rollout"
	"github.com/kuberefit/kuberefit/internal/visit"
	"github.com/kuberefit/kuberefit/internal/visit/history"
	"github.com/kuberefit/kuberefit/internal/visit/lock"
	"github.com/kuberefit/kuberefit/pkg/module"
)

type clusterLockOptions struct {
	Course parcel[rollout.Course] `json:"course"`
	// Action is what to do for the run with RunID. To take the lock also enters the run in the history.
	Action string `json:"action" module:"required,choices=take|renew|stop|abandon"`
	RunID  string `json:"run_id"`
	history.Actor
	// Dead names the runs that the controller knows to have died.
	Dead []string `json:"dead"`
}

// clusterLock reports no change for the lock, which is no part of the cluster's state.
func clusterLock(ctx context.Context, call *module.Call) (result module.Result, err error) {
	var options clusterLockOptions
	if err := call.Options(&options); err != nil {
		return result, err
	}
	course := cmp.Or(options.Course.value, &rollout.Course{Timeout: lock.Lifetime})
	client, err := cluster.Connect(ctx, node.AdminConf, min(course.Timeout, lock.Lifetime), course.Peers...)
	if err != nil {
		return result, err
	}
	operator := visit.Operator{Lock: lock.Lock{Client: client, Run: options.RunID, Lifetime: lock.Lifetime}, Actor: options.Actor, Dead: options.Dead, Preview: call.CheckMode}
	switch result.Msg = "the lock is held"; {
	case options.Action == "stop":
		result.Msg, result.Changed, err = operator.Stop(ctx)
	case options.Action == "abandon":
		result.Msg, result.Changed, err = operator.Abandon(ctx)
	case call.CheckMode:
		result.Msg = "check mode takes no lock"
	case options.Action == "renew":
		err = operator.Renew(ctx)
	default:
		err = operator.Begin(ctx, course.Entry)
	}
	return result, err
}

// controllerIsGone reports whether nobody reads the module's answer any more.
func controllerIsGone() bool {
	stdout := []unix.PollFd{{Fd: int32(unix.Stdout)}}
	_, err := unix.Poll(stdout, 0)
	return err == nil && stdout[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
}
