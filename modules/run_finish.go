package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/rollout"
	"github.com/kuberefit/kuberefit/internal/visit/lock"
	"github.com/kuberefit/kuberefit/internal/visit/window"
	"github.com/kuberefit/kuberefit/pkg/module"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

type runFinishOptions struct {
	Course parcel[rollout.Course] `json:"course" module:"required"`
	RunID  string                 `json:"run_id"`
	// Done has the steps that node_visit returned, and Unfinished the hosts whose visits failed.
	Done       json.RawMessage `json:"done" module:"required,public"`
	Unfinished []string        `json:"unfinished"`
}

// runFinish reports and releases the lock.
func runFinish(ctx context.Context, call *module.Call) (module.Result, error) {
	var options runFinishOptions
	var done []plan.Step
	if err := errors.Join(call.Options(&options), json.Unmarshal(options.Done, &done)); err != nil {
		return module.Result{}, err
	}
	course := options.Course.value
	values := map[string]any{"summary": course.Report(done, time.Since(course.Started))}
	var queue window.Queue
	if options.RunID != "" {
		var err error
		queue, err = window.FileOf(options.RunID).Close()
		if err := errors.Join(err, release(ctx, options.RunID, course.Peers)); err != nil {
			call.Warn("The lock is left to expire in %s: %v", lock.Lifetime, err)
		}
	}
	if len(options.Unfinished) > 0 {
		workers := ""
		if queue.Finished+len(queue.Failed) > 0 {
			workers = fmt.Sprintf(" Workers done: %d.", queue.Finished)
		}
		values["stop"] = fmt.Sprintf("The run did not finish on %s; the tasks above say why.%s Remove the cause and run again.", strings.Join(options.Unfinished, ", "), workers)
	}
	return module.Result{Msg: fmt.Sprintf("%d steps were done", len(done)), Values: values}, nil
}

func release(ctx context.Context, run string, peers []string) error {
	const patience = 20 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	client, err := cluster.Connect(ctx, node.AdminConf, patience, peers...)
	if err != nil {
		return err
	}
	return lock.Lock{Client: client, Run: run}.Release(ctx)
}
