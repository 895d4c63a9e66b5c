package visit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/drain"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/component"
	"github.com/kuberefit/kuberefit/internal/component/labelsandtaints"
	"github.com/kuberefit/kuberefit/internal/health"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/visit/lock"
	"github.com/kuberefit/kuberefit/internal/visit/window"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// Each attempt nests one more include in Ansible, so they get longer, and end after some hours in which no worker has finished.
const (
	turnPatience = 15 * time.Second
	turnAttempts = 40
)

// API is the [Cluster] as a control-plane node reaches it.
type API struct {
	Order
	// Own is that node, when it is the one that is visited.
	Own *component.Host
	// Run holds the lock. Lost names the hosts that Ansible has given up on, and Attempts counts the calls that ended in waiting.
	Run      string
	Lost     []string
	Attempts int
	// Abandoned reports whether the controller is gone.
	Abandoned func() bool
	Warn      func(format string, args ...any)
	// Workloads is what the visit's earlier calls have recorded, and this one adds to.
	Workloads health.Workloads
	// Queued is how long the call has waited for room in the window.
	Queued time.Duration

	client *kube.Client
}

// connect fails once the lock is another run's.
func (a *API) connect(ctx context.Context) (drain.Node, error) {
	if a.client == nil {
		client, err := cluster.Connect(ctx, node.AdminConf, a.Timeout, a.Peers...)
		if err == nil {
			err = lock.Lock{Client: client, Run: a.Run, Lifetime: lock.Lifetime}.Renew(ctx)
		}
		if err != nil {
			return drain.Node{}, err
		}
		a.client = client
	}
	return drain.Node{Client: a.client, Name: a.Node}, nil
}

// Admit requires the lock, the health of the other control-plane nodes before this one is disturbed, and room in the window.
func (a *API) Admit(ctx context.Context) error {
	target, err := a.connect(ctx)
	switch {
	case err != nil:
		return err
	case a.Ticket.Host != "":
		if err = a.awaitTurn(ctx, target); err != nil {
			return err
		}
		// Its room goes to the next worker, which then learns the same.
		if err = a.mayBegin(ctx); errors.Is(err, ErrStopped) {
			_, errQueue := window.FileOf(a.Run).Update(func(q *window.Queue) { q.Finish(a.Ticket.Host) })
			err = cmp.Or(errQueue, err)
		}
	case a.ControlPlane && a.Node != "" && (plan.DisruptionOf(a.Steps...) != plan.NoDisruption || len(a.Hooks[BeforeUncordon]) > 0):
		err = a.Own.AwaitPeers(ctx, a.client)
	}
	if err == nil && a.Ticket.Host == "" {
		err = a.mayBegin(ctx)
	}
	if err != nil || !a.disturbsPods() {
		return err
	}
	if !a.ControlPlane && !a.Health.Waives("logs") {
		_ = health.AllowLogs(ctx, a.client, a.Node) // The worker says so if it cannot read them.
	}
	return a.Workloads.Record(ctx, a.client, a.Health, nil)
}

// mayBegin lets a visit that only keeps records pass.
func (a *API) mayBegin(ctx context.Context) error {
	if len(a.Steps)+len(a.Hooks) == 0 {
		return nil
	}
	holder, err := lock.Lock{Client: a.client}.Holder(ctx)
	switch {
	case err != nil:
		return err
	case a.Abandoned():
		return errGone
	case holder.StoppedBy != "":
		return fmt.Errorf("%w, since %s has asked the run to stop", ErrStopped, holder.StoppedBy)
	case !a.Deadline.IsZero() && time.Now().After(a.Deadline):
		return fmt.Errorf("%w, since refit_deadline passed at %s", ErrStopped, a.Deadline.Format(time.RFC3339))
	}
	return nil
}

var errGone = errors.New("the controller is gone")

// watchController cancels when the connection to the controller has closed. One that was cut closes nothing, and only shows in a lock that is no longer renewed.
func (a *API) watchController(ctx context.Context, cancel context.CancelCauseFunc) {
	const looks = 10
	var revision string
	renewed := time.Now()
	for second := 1; ctx.Err() == nil; second++ {
		if second%looks == 0 {
			if holder, err := (lock.Lock{Client: a.client}).Holder(ctx); err == nil && holder.Run != a.Run {
				cancel(lock.ErrLost)
			} else if err != nil || holder.Revision != revision {
				revision, renewed = holder.Revision, time.Now()
			}
		}
		if a.Abandoned() || time.Since(renewed) > lock.Lifetime/2 {
			cancel(errGone)
		}
		time.Sleep(time.Second)
	}
}

// Settle implements [Cluster]. There is nothing to undo by then: the node has passed its own checks, and is uncordoned.
func (a *API) Settle(ctx context.Context) error {
	_, err := a.connect(ctx)
	if err != nil {
		return err
	}
	if !a.ControlPlane {
		_ = health.RevokeLogs(ctx, a.client, a.Node) // What stays goes with the lock.
	}
	gate := &health.Gate{Rules: a.Health, Node: a.Node, Timeout: a.Timeout, Warn: a.Warn}
	gate.KeepWorkloads(a.client, a.Workloads)
	return gate.Require(ctx)
}

// awayPods returns those that the visit evicts, and those with a readiness probe, which a starting kubelet takes for unready.
func (a *API) awayPods(ctx context.Context, target drain.Node) ([]corev1.Pod, error) {
	if !a.disturbsPods() {
		return nil, nil
	}
	pods, err := target.Pods(ctx)
	evicts, _ := labels.Parse(a.Order.Drain.PodSelector) // The host has checked it.
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		evicted := a.has(plan.Drain) && drain.Movable(&pod) && evicts.Matches(labels.Set(pod.Labels))
		return !evicted && !slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.ReadinessProbe != nil })
	}), err
}

// beforeEviction keeps a pod that has come since the plan from being lost, and records the others' workloads.
func (a *API) beforeEviction(ctx context.Context, target drain.Node) error {
	pods, err := target.Evictable(ctx, a.Order.Drain.PodSelector)
	if i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return drain.Unmanaged(&pod) }); i >= 0 && !a.EvictsUnmanaged {
		return fmt.Errorf("pod %s/%s has no controller, so the drain of %s would delete it for good; remove it, or waive %s", pods[i].Namespace, pods[i].Name, a.Node, plan.UnmanagedPodCheck)
	}
	// Pods that can only run here do not come back to a node that stays cordoned.
	if err != nil || !a.has(plan.Uncordon) {
		return err
	}
	return a.Workloads.Record(ctx, a.client, a.Health, pods)
}

// awaitTurn claims the budgets that the node's pods are under now, since earlier drains may have brought it others.
func (a *API) awaitTurn(ctx context.Context, target drain.Node) error {
	ticket, file := a.Ticket, window.FileOf(a.Run)
	pods, errPods := a.awayPods(ctx, target)
	demands, err := target.Demands(ctx, pods)
	if err := errors.Join(errPods, err); err != nil {
		return err
	}
	for _, demand := range demands {
		ticket.Claims = append(ticket.Claims, window.Claim{Name: "budget " + demand.Namespace + "/" + demand.Name, Amount: demand.Pods, Limit: demand.Spare})
	}
	q, err := file.Update(func(q *window.Queue) { q.Fail(a.Lost...); q.Join(ticket) })
	if err == nil {
		began := time.Now()
		q, err = file.Await(ctx, ticket, time.Duration(a.Attempts+1)*turnPatience, a.Abandoned)
		a.Queued = time.Since(began)
	}
	switch {
	case err != nil || q.Admitted(ticket.Host) && !a.Abandoned():
		return err
	case q.Stopped(ticket):
		return fmt.Errorf("%w, after the failure of %s", ErrStopped, strings.Join(q.Failed, ", "))
	case a.Attempts+1 >= turnAttempts:
		return errors.New("gave up waiting for " + cmp.Or(q.Obstacle(ticket), "a turn"))
	}
	return fmt.Errorf("%w for %s", ErrWaiting, cmp.Or(q.Obstacle(ticket), "a turn"))
}

// Drain stops evicting when the controller is gone, since nobody would go on to change the node and uncordon it.
func (a *API) Drain(ctx context.Context) error {
	target, err := a.connect(ctx)
	if err != nil {
		return err
	}
	watched, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go a.watchController(watched, cancel)
	options := a.Order.Drain
	if !a.has(plan.Drain) {
		options.Policies = nil
	} else if err := a.beforeEviction(ctx, target); err != nil {
		return err
	}
	if _, err := target.Cordon(watched, options.TakeOver); err != nil {
		return err
	}
	a.announce(ctx, cluster.Cordoned, "cordoned the node, since "+a.only(plan.Drain, plan.CordonNode)[0].Reason)
	change, report, err := target.Empty(watched, options, a.Warn)
	if err == nil && a.has(plan.Drain) {
		a.announce(ctx, cluster.Drained, fmt.Sprintf("drained the node (pods evicted: %d, deleted: %d)", len(report.Evicted), len(report.Deleted)))
	}
	if err != nil && a.Pending && !change.After.Cordoned {
		_, errTaint := labelsandtaints.Reconcile(ctx, a.client, a.Node, labelsandtaints.Request{SkipLabels: true, SkipTaints: true, Pending: true}, false)
		err = errors.Join(err, errTaint)
	}
	return err
}

func (a *API) announce(ctx context.Context, reason, done string) {
	cluster.Announce(ctx, a.client, a.Node, reason, "Run "+a.Run+" has "+done)
}

// Owe implements [Cluster].
func (a *API) Owe(ctx context.Context, point string) error {
	target, err := a.connect(ctx)
	if err != nil {
		return err
	}
	return target.OweHooks(ctx, point)
}

// Uncordon waits for the node to be Ready.
func (a *API) Uncordon(ctx context.Context) error {
	target, err := a.connect(ctx)
	if err == nil {
		_, err = target.Release(ctx, a.Timeout)
	}
	return err
}

// Leave implements [Cluster].
func (a *API) Leave(ctx context.Context, failed bool) error {
	if !failed && a.isAnnounced() {
		if _, err := a.connect(ctx); err == nil {
			a.announce(ctx, cluster.Updated, "finished these steps: "+Names(a.Steps))
		}
	}
	if a.Ticket.Host == "" {
		return nil
	}
	_, err := window.FileOf(a.Run).Update(func(q *window.Queue) {
		if q.Fail(a.Lost...); failed {
			q.Fail(a.Ticket.Host)
		}
		q.Finish(a.Ticket.Host)
	})
	return err
}
