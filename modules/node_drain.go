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

	"github.com/kuberefit/kuberefit/internal/cluster/drain"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/visit/lock"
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
	o := nodeDrainDefaults
	if err := call.Options(&o); err != nil {
		return module.Result{}, err
	}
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
	node := drain.Node{Client: client, Name: o.Name, DryRun: call.CheckMode}
	if o.RunID == "" || call.CheckMode {
		return o.apply(ctx, call, node)
	}
	var result module.Result
	err = lock.Lock{Client: client, Run: o.RunID, Lifetime: lock.Lifetime}.Hold(ctx, controllerIsGone, func(ctx context.Context) (err error) {
		result, err = o.apply(ctx, call, node)
		return err
	})
	return result, err
}

func (o nodeDrainOptions) apply(ctx context.Context, call *module.Call, node drain.Node) (module.Result, error) {
	if o.State == "released" {
		change, err := node.Release(ctx, o.Timeout)
		return nodeDrainResult(node, change, drain.Report{}), err
	}
	change, report, err := node.Empty(ctx, o.drainOptions(), call.Warn)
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

func (o nodeDrainOptions) drainOptions() drain.Options {
	options := inventory.Draining{
		AlwaysCordon: o.AlwaysCordon, DrainPodSelector: o.PodSelector, FailIfDrainFails: o.FailIfBlocked, UncordonAfterFailure: o.UncordonAfterFailure,
		GracePeriod: o.GracePeriod, DrainTimeout: o.Timeout, Retries: uint(o.Retries), RetryDelay: o.RetryDelay, DrainFallback: o.Fallback,
		FallbackGracePeriod: o.FallbackGracePeriod, FallbackTimeout: o.FallbackTimeout, FallbackRetries: uint(o.FallbackRetries), FallbackRetryDelay: o.FallbackRetryDelay,
	}.Options()
	if o.State == "cordoned" {
		options.Policies = nil
	}
	return options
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
