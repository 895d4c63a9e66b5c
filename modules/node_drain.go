package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kuberefit/kuberefit/internal/drain"
	"github.com/kuberefit/kuberefit/internal/kube"
	"github.com/kuberefit/kuberefit/pkg/module"
)

type nodeDrainOptions struct {
	Name                 string        `json:"name" module:"required"`
	State                string        `json:"state" module:"choices=cordoned|drained|released"`
	Kubeconfig           string        `json:"kubeconfig" module:"path"`
	Server               string        `json:"server"`
	RunID                string        `json:"run_id"`
	AlwaysCordon         bool          `json:"always_cordon"`
	GracePeriod          int64         `json:"grace_period"`
	Timeout              time.Duration `json:"timeout"`
	PodSelector          string        `json:"pod_selector"`
	Retries              int           `json:"retries"`
	RetryDelay           time.Duration `json:"retry_delay"`
	Fallback             bool          `json:"fallback"`
	FallbackGracePeriod  int64         `json:"fallback_grace_period"`
	FallbackTimeout      time.Duration `json:"fallback_timeout"`
	FallbackRetries      int           `json:"fallback_retries"`
	FallbackRetryDelay   time.Duration `json:"fallback_retry_delay"`
	UncordonAfterFailure bool          `json:"uncordon_after_failure"`
	FailIfBlocked        bool          `json:"fail_if_blocked"`
}

var nodeDrainDefaults = nodeDrainOptions{
	State: "drained", Kubeconfig: "/etc/kubernetes/admin.conf",
	GracePeriod: -1, Timeout: 360 * time.Second, Retries: 3, RetryDelay: 10 * time.Second,
	FallbackGracePeriod: -1, FallbackTimeout: 360 * time.Second, FallbackRetryDelay: 10 * time.Second,
	UncordonAfterFailure: true, FailIfBlocked: true,
}

type nodeDrainValues struct {
	Cordoned bool     `json:"cordoned"`
	Evicted  []string `json:"evicted"`
}

func nodeDrain(ctx context.Context, call *module.Call) (module.Result, error) {
	options := nodeDrainDefaults
	if err := call.Options(&options); err != nil {
		return module.Result{}, err
	}
	return options.run(ctx, call)
}

func (o nodeDrainOptions) run(ctx context.Context, call *module.Call) (module.Result, error) {
	if err := o.validate(); err != nil {
		return module.Result{}, err
	}
	client, err := kube.Connect(o.Kubeconfig)
	if err == nil && o.Server != "" {
		client, err = client.At(o.Server)
	}
	if err != nil {
		return module.Result{}, err
	}
	var result module.Result
	err = whileLocked(ctx, call, client, o.RunID, func(ctx context.Context) (err error) {
		result, err = o.apply(ctx, call, drain.Node{Client: client, Name: o.Name, DryRun: call.CheckMode})
		return err
	})
	return result, err
}

func (o nodeDrainOptions) apply(ctx context.Context, call *module.Call, node drain.Node) (module.Result, error) {
	if o.State == "released" {
		change, err := node.Release(ctx, o.Timeout)
		return nodeDrainResult(node, change, drain.Report{}), err
	}
	change, err := node.Cordon(ctx, o.AlwaysCordon)
	if err != nil || o.State == "cordoned" {
		return nodeDrainResult(node, change, drain.Report{}), err
	}
	report, err := node.Drain(ctx, o.PodSelector, o.policies()...)
	warnOfDrain(call, node, report)

	_, blocked := errors.AsType[*drain.BlockedError](err)
	switch {
	// An interrupted drain keeps its cordon, for the rerun to resume.
	case err == nil || ctx.Err() != nil:
	case blocked && !o.FailIfBlocked:
		call.Warn("Going on although node %s is not drained: %v", node.Name, err)
		err = nil
	case o.UncordonAfterFailure:
		undone, undoErr := node.Uncordon(ctx)
		if undoErr == nil {
			change.After = undone.After
		}
		err = errors.Join(err, undoErr)
	}
	return nodeDrainResult(node, change, report), err
}

func (o nodeDrainOptions) validate() error {
	var problems []error
	if _, err := labels.Parse(o.PodSelector); err != nil {
		problems = append(problems, fmt.Errorf("pod_selector is not a label selector: %w", err))
	}
	if _, _, err := net.SplitHostPort(o.Server); o.Server != "" && (err != nil || strings.Contains(o.Server, "/")) {
		problems = append(problems, errors.New("server must be host:port, with an IPv6 address in brackets"))
	}
	if o.Timeout <= 0 || o.FallbackTimeout <= 0 {
		problems = append(problems, errors.New("timeout and fallback_timeout must be more than zero, since every wait is bounded"))
	}
	if o.Retries < 0 || o.FallbackRetries < 0 {
		problems = append(problems, errors.New("retries and fallback_retries must not be negative"))
	}
	return errors.Join(problems...)
}

func (o nodeDrainOptions) policies() []drain.Policy {
	// As for kubectl, a negative number leaves each pod its own grace period.
	grace := func(seconds int64) *int64 {
		if seconds < 0 {
			return nil
		}
		return &seconds
	}
	evict := drain.Policy{GraceSeconds: grace(o.GracePeriod), Timeout: o.Timeout, Retries: o.Retries, RetryDelay: o.RetryDelay}
	if !o.Fallback {
		return []drain.Policy{evict}
	}
	return []drain.Policy{evict, {
		Delete: true, GraceSeconds: grace(o.FallbackGracePeriod), Timeout: o.FallbackTimeout, Retries: o.FallbackRetries, RetryDelay: o.FallbackRetryDelay,
	}}
}

func warnOfDrain(call *module.Call, node drain.Node, report drain.Report) {
	if len(report.Deleted) > 0 {
		call.Warn("The fallback deleted these pods of node %s, regardless of disruption budgets: %s", node.Name, strings.Join(report.Deleted, ", "))
	}
	if len(report.Stranded) > 0 {
		call.Warn("Node %s is not Ready, so these terminating pods were not waited for and may still run: %s", node.Name, strings.Join(report.Stranded, ", "))
	}
	if len(report.Returned) > 0 {
		call.Warn("These pods came to node %s in spite of the cordon and were left there: %s", node.Name, strings.Join(report.Returned, ", "))
	}
}

func nodeDrainResult(node drain.Node, change drain.Change, report drain.Report) module.Result {
	removed := append([]string{}, slices.Concat(report.Evicted, report.Deleted)...)
	slices.Sort(removed)
	removed = slices.Compact(removed)

	result := module.Result{
		Verbatim: true,
		Changed:  change.Before != change.After || len(removed) > 0,
		Msg:      fmt.Sprintf("node %s: %s", node.Name, describeCordon(change.After)),
		Values:   nodeDrainValues{Cordoned: change.After.Cordoned, Evicted: removed},
	}
	if len(removed) > 0 {
		result.Msg += fmt.Sprintf("; pods evicted: %d", len(removed))
	}
	if result.Changed {
		diff := module.Diff{Header: "node " + node.Name, Before: describeCordon(change.Before) + "\n", After: describeCordon(change.After) + "\n"}
		for _, pod := range removed {
			diff.Before += "pod " + pod + "\n"
		}
		result.Diffs = []module.Diff{diff}
	}
	return result
}

func describeCordon(state drain.State) string {
	if state.Ours {
		return "cordoned by kuberefit"
	}
	text := "schedulable"
	if state.Cordoned {
		text = "cordoned by someone else"
	}
	if state.Marked {
		text += ", with a stale " + drain.CordonAnnotation + " annotation"
	}
	return text
}
