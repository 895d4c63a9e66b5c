package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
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
)

type runFinishOptions struct {
	Course parcel[rollout.Course] `json:"course"`
	// RunID is "" for a run that has not taken the lock.
	RunID     string `json:"run_id"`
	Kuberefit string `json:"kuberefit"`
	// Progress has been masked by the modules that returned its parts.
	Progress json.RawMessage `json:"progress" module:"required,public"`
}

// runFinish reports and releases the lock.
func runFinish(ctx context.Context, call *module.Call) (module.Result, error) {
	var options runFinishOptions
	var progress rollout.Progress
	if err := errors.Join(call.Options(&options), json.Unmarshal(options.Progress, &progress)); err != nil {
		return module.Result{}, err
	}
	course := cmp.Or(options.Course.value, &rollout.Course{})
	report := course.Report(progress, time.Now())
	if report.Run, report.Kuberefit = options.RunID, options.Kuberefit; report.Run != "" {
		_, errQueue := window.FileOf(report.Run).Close()
		if err := errors.Join(errQueue, closeRun(ctx, course.Peers, &report)); err != nil {
			call.Warn("The end of the run could not be noted in the cluster, and its lock may be left to expire in %s: %v", lock.Lifetime, err)
		}
	}
	documents := map[string]any{"json": report, "markdown": report.Markdown()}
	return module.Result{Msg: report.Verdict(), Values: map[string]any{"summary": report.Lines(), "documents": documents}}, nil
}

// closeRun leaves no cordon or taint of ours after a stop or a clean rollback, records the outcome, and releases the lock. It adds the cluster's state to the report.
func closeRun(ctx context.Context, peers []string, report *rollout.Report) error {
	const patience, limit, namedHosts = 20 * time.Second, 10 * time.Minute, 50
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	client, err := cluster.Connect(ctx, node.AdminConf, patience, peers...)
	if err != nil {
		report.State = []string{"No API server answers. The playbook kuberefit.kubeadm.status shows what runs on each host."}
		return err
	}
	held := lock.Lock{Client: client, Run: report.Run, Lifetime: lock.Lifetime}
	if err := held.Renew(ctx); err != nil {
		return err
	}
	var rolledBack []string
	for _, failure := range report.Failures {
		if failure.Node != "" { // The cause may quote a setting, and more people read Events than the inventory.
			cluster.Announce(ctx, client, failure.Node, cluster.UpdateFailed, "Run "+report.Run+" has failed at: "+failure.Doing)
		}
		if failure.RolledBack {
			rolledBack = append(rolledBack, failure.Node)
		}
	}
	var lifted visit.Lifted
	if report.Outcome == history.Stopped || report.Outcome == history.RolledBack {
		lifted, err = visit.Lift(ctx, client, func(n *corev1.Node) bool { return slices.Contains(rolledBack, n.Name) && visit.FitForService(n) }, false)
	}
	if report.Outcome != history.Done {
		nodes, errNodes := cluster.Survey(ctx, client, nil, nil)
		if err = errors.Join(err, errNodes); errNodes == nil {
			report.State = append(lifted.Lines(), rollout.StateOf(nodes)...)
		}
	}
	runs, errHistory := history.Read(ctx, client)
	if entry, failedOn := runs.Last(), report.FailedOn(); entry.ID == report.Run {
		entry.Outcome, entry.Backup, entry.Variables, entry.FailedOn = report.Outcome, "", report.Variables, failedOn[:min(len(failedOn), namedHosts)]
		if report.Backup != "" {
			entry.Backup = filepath.Base(report.Backup)
		}
		if entry.Outcome == rollout.Refused {
			entry.Outcome = history.Failed
		}
		errHistory = history.Record(ctx, client, entry)
	}
	return errors.Join(err, errHistory, held.Release(ctx))
}
