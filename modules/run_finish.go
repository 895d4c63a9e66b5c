package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/rollout"
	"github.com/kuberefit/kuberefit/internal/visit"
	"github.com/kuberefit/kuberefit/internal/visit/history"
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
	// RolledBack has the node of each of those that runs what it ran before, and Stopped says why a visit was not begun.
	RolledBack []string            `json:"rolled_back"`
	Stopped    string              `json:"stopped"`
	Left       []rollout.Remainder `json:"left"`
}

// runFinish reports and releases the lock.
func runFinish(ctx context.Context, call *module.Call) (module.Result, error) {
	var options runFinishOptions
	var done []plan.Step
	if err := errors.Join(call.Options(&options), json.Unmarshal(options.Done, &done)); err != nil {
		return module.Result{}, err
	}
	course := options.Course.value
	summary, values := course.Report(done, time.Since(course.Started)), map[string]any{}
	for _, left := range options.Left {
		summary = append(summary, left.String())
	}
	var queue window.Queue
	if options.RunID != "" {
		var errQueue error
		queue, errQueue = window.FileOf(options.RunID).Close()
		lifted, err := options.close(ctx, done)
		if summary = append(summary, lifted.Lines()...); errors.Join(errQueue, err) != nil {
			call.Warn("The end of the run could not be noted in the cluster, and its lock may be left to expire in %s: %v", lock.Lifetime, errors.Join(errQueue, err))
		}
	}
	if values["summary"] = summary; options.outcome() == history.Stopped {
		values["stop"] = fmt.Sprintf("The run has stopped: %s. The cluster is in a supported state; run again to finish.", options.Stopped)
	} else if len(options.Unfinished) > 0 {
		workers := ""
		if queue.Finished+len(queue.Failed) > 0 {
			workers = fmt.Sprintf(" Workers done: %d.", queue.Finished)
		}
		if options.outcome() == history.RolledBack {
			workers += " The change that failed was rolled back."
		}
		values["stop"] = fmt.Sprintf("The run did not finish on %s; the tasks above say why.%s Remove the cause and run again.", strings.Join(options.Unfinished, ", "), workers)
	}
	return module.Result{Msg: fmt.Sprintf("%d steps were done", len(done)), Values: values}, nil
}

func (o runFinishOptions) outcome() string {
	switch {
	case o.Course.value.Verified:
		return history.Done
	case len(o.Unfinished) == 0 && o.Stopped != "":
		return history.Stopped
	case len(o.Unfinished) > 0 && len(o.RolledBack) == len(o.Unfinished):
		return history.RolledBack
	}
	return history.Failed
}

// close leaves no cordon or taint of ours after a stop or a clean rollback, records the outcome, and releases the lock.
func (o runFinishOptions) close(ctx context.Context, done []plan.Step) (lifted visit.Lifted, err error) {
	const patience, limit = 20 * time.Second, 10 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	course := o.Course.value
	client, err := cluster.Connect(ctx, node.AdminConf, patience, course.Peers...)
	if err != nil {
		return lifted, err
	}
	held := lock.Lock{Client: client, Run: o.RunID, Lifetime: lock.Lifetime}
	if err := held.Renew(ctx); err != nil {
		return lifted, err
	}
	if outcome := o.outcome(); outcome == history.Stopped || outcome == history.RolledBack {
		lifted, err = visit.Lift(ctx, client, func(n *corev1.Node) bool { return slices.Contains(o.RolledBack, n.Name) && visit.FitForService(n) }, false)
	}
	runs, errHistory := history.Read(ctx, client)
	if entry := runs.Last(); entry.ID == o.RunID {
		entry.Outcome, entry.Backup, entry.Variables, entry.FailedOn = o.outcome(), course.Backup(done), rollout.VariablesOf(done), o.Unfinished[:min(len(o.Unfinished), history.Kept)]
		errHistory = history.Record(ctx, client, entry)
	}
	return lifted, errors.Join(err, errHistory, held.Release(ctx))
}
