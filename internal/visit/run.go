package visit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/component"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// Host is the machine that is visited.
type Host interface {
	// Open observes it anew. No other task changes it until use returns.
	Open(ctx context.Context, use func(component.Component) error) error
	Cordoned(ctx context.Context) (bool, error)
	// Return checks it after its reboot, or reports that it has yet to go down.
	Return(ctx context.Context) (back bool, err error)
}

// Cluster is what a visit needs of the API.
type Cluster interface {
	// Admit returns nil when the visit may start. It may return [ErrWaiting] or [ErrStopped].
	Admit(ctx context.Context) error
	Drain(ctx context.Context) error
	// Owe notes on the Node the point from which its hooks have yet to run, or with "" that none has.
	Owe(ctx context.Context, point string) error
	Uncordon(ctx context.Context) error
	// Settle waits until the evicted pods have their replacements, and the watched workloads their pods.
	Settle(ctx context.Context) error
	// Leave makes room in the window, and records an Event for a visit that went well.
	Leave(ctx context.Context, failed bool) error
}

// These end a call without failing it: the first is to be made again, and after the second the visit does not take place.
var (
	ErrWaiting = errors.New("waiting")
	ErrStopped = errors.New("no further host is begun")
)

// settling is how long a component may take to come back from a restart that was none of ours, such as a leader's that lost its lease.
const settling = 90 * time.Second

// Runner carries out the parts of an order.
type Runner struct {
	Order
	Host    Host
	Cluster Cluster
	// Done has the steps that were finished.
	Done []plan.Step
	// Back is true once the host is known to have rebooted.
	Back bool
	// At is the part that was begun last.
	At Part

	// needless is true when the check has found the work done, as it does when Ansible repeats a call whose connection dropped.
	needless bool
}

// Run stops at the first part that fails.
func (r *Runner) Run(ctx context.Context, parts []Part) error {
	for _, part := range parts {
		if r.needless && (part == Drain || part == Apply) {
			continue
		}
		r.At = part
		if err := r.run(ctx, part); err != nil {
			return err
		}
	}
	return nil
}

func (r *Runner) run(ctx context.Context, part Part) error {
	switch part {
	case Check:
		return r.withinPlan(ctx, func(_ component.Component, remaining []plan.Step) error {
			// A hook or a pause still expects the drain.
			r.needless = len(withoutOwn(remaining)) == 0 && len(r.componentSteps()) > 0 && len(r.Hooks) == 0 && r.After == Wait{}
			return nil
		})
	case Admit:
		return r.Cluster.Admit(ctx)
	case PauseBefore:
		return r.Before.pause(ctx)
	case Drain:
		return r.finish(r.Cluster.Drain(ctx), plan.CordonNode, plan.Drain)
	case OweHooks:
		return r.Cluster.Owe(ctx, BeforeUncordon)
	case Apply:
		return r.withinPlan(ctx, func(c component.Component, remaining []plan.Step) error { return r.apply(ctx, c, remaining) })
	case Return:
		var err error
		if r.Back, err = r.Host.Return(ctx); !r.Back && err == nil {
			err = errors.New("the host has not rebooted yet")
		}
		return r.finish(err, plan.Reboot)
	case PauseAfter:
		return r.After.pause(ctx)
	case OweLastHooks:
		return r.Cluster.Owe(ctx, AfterUncordon)
	case Uncordon:
		return r.finish(r.Cluster.Uncordon(ctx), plan.Uncordon)
	case Settle:
		return r.Cluster.Settle(ctx)
	case Leave:
		if r.has(plan.RunHooks) || r.owesHooks() {
			if err := r.finish(r.Cluster.Owe(ctx, ""), plan.RunHooks); err != nil {
				return err
			}
		}
		return r.Cluster.Leave(ctx, false)
	case Abandon:
		return r.Cluster.Leave(ctx, true)
	}
	return fmt.Errorf("a visit has no part %q", part)
}

func (r *Runner) finish(err error, actions ...plan.Action) error {
	if err == nil {
		r.Done = append(r.Done, r.only(actions...)...)
	}
	return err
}

func (r *Runner) apply(ctx context.Context, c component.Component, remaining []plan.Step) error {
	if plan.Cordons(r.Steps...) {
		cordoned, err := r.Host.Cordoned(ctx)
		if err != nil {
			return err
		}
		if !cordoned {
			return fmt.Errorf("%s was uncordoned after its drain, so nothing on it was changed; run again to drain it anew", r.Node)
		}
	}
	done, err := c.Apply(ctx, withoutOwn(remaining))
	r.Done = append(r.Done, done...)
	return err
}

// withinPlan observes the host again, and goes on only if the plan has all that remains to be done there.
func (r *Runner) withinPlan(ctx context.Context, use func(component.Component, []plan.Step) error) error {
	var outcome error
	// The waits inside have limits of their own, so they get the caller's context.
	err := await.Every(ctx, time.Second, min(settling, r.Timeout), "the node's components to stop restarting", func(context.Context) error {
		var beyond []plan.Excess
		outcome = r.Host.Open(ctx, func(c component.Component) error {
			remaining, err := c.Remaining(ctx)
			if err != nil {
				return err
			}
			if beyond = plan.Beyond(remaining, slices.Concat(r.Steps, r.Shared)); len(beyond) > 0 {
				return r.refuse(beyond)
			}
			return use(c, remaining)
		})
		if len(beyond) > 0 && !slices.ContainsFunc(beyond, func(e plan.Excess) bool { return e.Step.Action != plan.Restart || len(e.Step.Changes) > 0 }) {
			return outcome
		}
		return nil
	})
	if ctx.Err() != nil && outcome == nil && err != nil {
		return context.Cause(ctx)
	}
	return outcome
}

func (r *Runner) refuse(beyond []plan.Excess) error {
	var lines []string
	for _, excess := range beyond {
		lines = append(lines, excess.String())
	}
	return fmt.Errorf("the plan does not have these steps, which are needed now, so none of this task's was carried out: %s. Run again for a new plan", strings.Join(lines, "; "))
}

func (w Wait) pause(ctx context.Context) error {
	if w.Prompt != "" {
		return nil
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(w.Pause):
		return nil
	}
}
