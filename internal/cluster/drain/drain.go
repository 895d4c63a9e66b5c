package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/await"
)

// Policy is one way of removing pods.
type Policy struct {
	// Delete bypasses disruption budgets.
	Delete bool
	// GraceSeconds replaces each pod's own grace period when it is not nil.
	GraceSeconds *int64
	// Timeout bounds each of the 1+Retries attempts.
	Timeout    time.Duration
	Retries    int
	RetryDelay time.Duration
}

// Report lists pods as namespace/name, in order.
type Report struct {
	Evicted []string
	// Deleted were removed by a [Policy] with Delete set.
	Deleted []string
	// Stranded are terminating on a node that is not Ready, whose kubelet may never confirm their end.
	Stranded []string
	// Returned came to the node during the drain in spite of the cordon, and were left there.
	Returned []string
}

// BlockedError says which pods would not leave, and why.
type BlockedError struct {
	// Reasons has one line for each pod.
	Reasons []string
	// hopeless says that the same policy cannot succeed later.
	hopeless bool
}

// Error begins with a pod whose eviction was refused, since one that is terminating may yet go.
func (e *BlockedError) Error() string {
	first := max(0, slices.IndexFunc(e.Reasons, func(reason string) bool { return !strings.Contains(reason, ": still terminating") }))
	text := "a pod is still on the node: " + e.Reasons[first]
	if len(e.Reasons) > 1 {
		text += "\nThese pods are still there too:\n  " + strings.Join(slices.Concat(e.Reasons[:first], e.Reasons[first+1:]), "\n  ")
	}
	return text
}

// Drain removes the pods that match a label selector from a cordoned node, except mirror and
// DaemonSet pods, and waits until they are gone. Each policy takes over when pods have outlasted
// the one before. If they outlast the last, the error is a [BlockedError]. The report is valid
// after an error too.
func (n Node) Drain(ctx context.Context, selector string, policies ...Policy) (Report, error) {
	if n.DryRun {
		return n.preview(ctx, selector)
	}
	work := newProgress(n, selector)
	err := errors.New("a drain needs a policy")
	for _, policy := range policies {
		err = work.apply(ctx, policy)
		if _, blocked := errors.AsType[*BlockedError](err); !blocked || ctx.Err() != nil {
			break
		}
	}
	for _, names := range []*[]string{&work.Evicted, &work.Deleted} {
		slices.Sort(*names)
		*names = slices.Compact(*names)
	}
	return work.Report, err
}

func (n Node) preview(ctx context.Context, selector string) (Report, error) {
	pods, _, err := n.movablePods(ctx, selector)
	var report Report
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil {
			report.Evicted = append(report.Evicted, podName(&pod))
		}
	}
	slices.Sort(report.Evicted)
	return report, err
}

func (p *progress) apply(ctx context.Context, policy Policy) error {
	for attempt := 0; ; attempt++ {
		p.forgetRefusals()
		final := false
		err := await.Until(ctx, policy.Timeout, "node "+p.node.Name+" to drain", func(ctx context.Context) error {
			err := p.advance(ctx, policy)
			if blocked, ok := errors.AsType[*BlockedError](err); ok {
				final = blocked.hopeless
			} else {
				final = permanent(ctx, err)
			}
			if final {
				return await.Abort(fmt.Errorf("cannot drain node %s: %w", p.node.Name, err))
			}
			return err
		})
		if err == nil || final || ctx.Err() != nil {
			return err
		}
		if attempt >= policy.Retries {
			return fmt.Errorf("attempt %d of %d: %w", attempt+1, attempt+1, err)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("stopped before the next attempt (%w): %w", context.Cause(ctx), err)
		case <-time.After(policy.RetryDelay):
		}
	}
}
