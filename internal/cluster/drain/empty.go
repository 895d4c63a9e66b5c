package drain

import (
	"context"
	"errors"
	"strings"
)

// Options say how a node is emptied.
type Options struct {
	// TakeOver makes someone else's cordon ours.
	TakeOver    bool   `json:"take_over,omitempty"`
	PodSelector string `json:"pod_selector,omitempty"`
	// Policies are tried in order. Without any, the node is only cordoned.
	Policies []Policy `json:"policies,omitempty"`
	// TolerateBlocked goes on although pods remain, and KeepCordon leaves the node cordoned after a failure.
	TolerateBlocked bool `json:"tolerate_blocked,omitempty"`
	KeepCordon      bool `json:"keep_cordon,omitempty"`
}

// Grace reads a number as kubectl does: a negative one leaves each pod its own grace period.
func Grace(seconds int64) *int64 {
	if seconds < 0 {
		return nil
	}
	return &seconds
}

// Empty cordons and drains the node.
func (n Node) Empty(ctx context.Context, o Options, warn func(format string, args ...any)) (Change, Report, error) {
	change, err := n.Cordon(ctx, o.TakeOver)
	if err != nil || len(o.Policies) == 0 {
		return change, Report{}, err
	}
	report, err := n.Drain(ctx, o.PodSelector, o.Policies...)
	for _, each := range []struct {
		format string
		pods   []string
	}{
		{"The drain's fallback deleted these pods of node %s, regardless of disruption budgets: %s", report.Deleted},
		{"Node %s is not Ready, so these terminating pods were not waited for and may still run: %s", report.Stranded},
		{"These pods came to node %s in spite of the cordon and were left there: %s", report.Returned},
	} {
		if len(each.pods) > 0 {
			warn(each.format, n.Name, strings.Join(each.pods, ", "))
		}
	}
	_, blocked := errors.AsType[*BlockedError](err)
	if err == nil && !n.DryRun {
		err = n.awaitDetachment(ctx, o.Policies[0].Timeout)
		blocked = err != nil
	}
	switch {
	// An interrupted drain keeps its cordon, for the rerun to resume.
	case err == nil || ctx.Err() != nil:
	case blocked && o.TolerateBlocked:
		warn("Going on although node %s is not drained: %v", n.Name, err)
		err = nil
	case !o.KeepCordon:
		undone, undoErr := n.Uncordon(ctx)
		if undoErr == nil {
			change.After = undone.After
		}
		err = errors.Join(err, undoErr)
	}
	return change, report, err
}
