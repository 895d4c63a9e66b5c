package preflight

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/kuberefit/kuberefit/internal/cluster/drain"
	"github.com/kuberefit/kuberefit/internal/health"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// A pod that has been unready for less than this may still be starting.
const startingTime = 2 * time.Minute

// drains rehearses each of a plan's against the cluster as it is now.
type drains struct {
	Cluster
	// selectors has that of each drained node.
	selectors map[string]labels.Selector
	budgets   drain.Budgets
	room      *room
	evictions map[string][]eviction
	// unready has the pods that use up each budget, by its namespace/name, and stuck says that one has done so for long.
	unready map[string][]string
	stuck   map[string]bool
	// dead has the nodes that are not Ready.
	dead map[string]bool
	// resumed is true when a node has the cordon of an earlier run, whose pods may be waiting for it.
	resumed bool
}

// eviction is what is kept of a pod, since there may be a hundred thousand.
type eviction struct {
	name string
	// workload is "" for a pod with no controller.
	workload       string
	budgets        []drain.Budget
	needs          *needs
	claims         []string
	grace          int64
	ready, scratch bool
}

func (c Cluster) newDrains(ctx context.Context) (*drains, error) {
	d := &drains{Cluster: c, selectors: map[string]labels.Selector{}, budgets: drain.Budgets{}, evictions: map[string][]eviction{}, unready: map[string][]string{}, stuck: map[string]bool{}}
	for _, step := range c.Plan.Steps {
		if step.Action == plan.Drain {
			d.selectors[step.Node], _ = labels.Parse(c.Draining[step.Node].DrainPodSelector) // The host has checked it.
		}
	}
	if len(d.selectors) == 0 {
		return d, nil
	}
	d.room, d.resumed = newRoom(c.Nodes), slices.ContainsFunc(c.Observed.Nodes, func(n plan.Node) bool { return n.Cordon == plan.OwnCordon })
	d.dead = map[string]bool{}
	for _, node := range c.Nodes {
		d.dead[node.Name] = !drain.NodeReady(node)
	}
	return d, d.budgets.Read(ctx, c.Client, "")
}

func (d *drains) add(pod *corev1.Pod) {
	if len(d.selectors) == 0 || pod.DeletionTimestamp != nil {
		return
	}
	node, name, ready := pod.Spec.NodeName, pod.Namespace+"/"+pod.Name, drain.PodReady(pod)
	needs, covering := d.room.take(pod), d.budgets.Covering(pod)
	for _, budget := range covering {
		if key := keyOf(budget); !ready {
			d.unready[key], d.stuck[key] = append(d.unready[key], name), d.stuck[key] || d.dead[node] || time.Since(unreadySince(pod)) > startingTime
		}
	}
	if d.selectors[node] == nil || !d.selectors[node].Matches(labels.Set(pod.Labels)) || !drain.Movable(pod) {
		return
	}
	if pod.Status.Phase == corev1.PodPending { // No budget holds it back.
		covering = nil
	}
	grace := cmp.Or(drain.Grace(d.Draining[node].GracePeriod), pod.Spec.TerminationGracePeriodSeconds)
	d.evictions[node] = append(d.evictions[node], eviction{
		name: name, workload: health.ControllerOf(pod), budgets: covering, needs: needs, claims: drain.Claims(pod), grace: ptr.Deref(grace, 0), ready: ready,
		scratch: slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil }),
	})
}

func keyOf(budget drain.Budget) string { return budget.Namespace + "/" + budget.Name }

func unreadySince(pod *corev1.Pod) time.Time {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.LastTransitionTime.Time
		}
	}
	return pod.CreationTimestamp.Time
}

func (d *drains) judge(ctx context.Context, found *findings) error {
	var scratch []string
	for _, step := range d.Plan.Steps {
		evictions := d.evictions[step.Node]
		if step.Action != plan.Drain {
			continue
		}
		d.Evictions[step.Node] = len(evictions)
		unplaced, err := d.room.place(ctx, d.Client, step.Node, evictions)
		if err != nil {
			return err
		}
		// Pods under one budget leave in rounds, each as large as the budget allows.
		queued, gone := map[string]int{}, map[string]int{}
		say := func(blocking bool, check plan.Check, format string, args ...any) {
			before := len(*found)
			found.add(blocking, check, step.Node, format, args...)
			if slices.Contains((*found)[max(0, before-len(evictions)):before], (*found)[before]) {
				*found = (*found)[:before]
			}
		}
		for i, e := range evictions {
			rounds := 1
			for _, budget := range e.budgets {
				rounds += queued[keyOf(budget)] / max(1, budget.Spare)
				queued[keyOf(budget)]++
			}
			d.DrainSeconds[step.Node] = max(d.DrainSeconds[step.Node], int64(rounds)*e.grace)
			d.judgeEviction(e, step.Node, unplaced[i], gone, say)
			if e.scratch {
				scratch = append(scratch, cmp.Or(e.workload, e.name))
			}
		}
	}
	if len(scratch) > 0 {
		found.warn(plan.DrainCheck, "", "the drains delete the data in the emptyDir volumes of %s", some(scratch))
	}
	return nil
}

// judgeEviction counts in gone the pods of each budget that have left the node and found no other.
func (d *drains) judgeEviction(e eviction, node, unplaced string, gone map[string]int, say func(bool, plan.Check, string, ...any)) {
	const remedy = "or set drain_fallback_enabled"
	blocks := d.Draining[node].FailIfDrainFails && !d.Draining[node].DrainFallback
	if e.workload == "" {
		say(true, plan.UnmanagedPodCheck, "pod %s has no controller, so the drain would delete it for good; remove it, or add unmanaged-pod to refit_waive", e.name)
	} else if unplaced != "" {
		say(false, plan.DrainCheck, "a pod of %s has nowhere to go (%s), and will be unavailable until the node is uncordoned", e.workload, unplaced)
	}
	var firm []string
	for _, budget := range e.budgets {
		key := keyOf(budget)
		unready := d.unready[key]
		switch spare := budget.Spare - len(unready); {
		case budget.Expected == 0 || !e.ready && (budget.EvictsUnready || spare >= 0 && budget.Spare < budget.Expected):
		case budget.Lifted && spare <= 0:
			say(false, plan.DrainCheck, "the budget %s allows no eviction now; the drain waits for its operator to lift it once the node is cordoned", key)
		case budget.Spare <= 0:
			say(blocks, plan.DrainCheck, "the budget %s can never allow an eviction, since it wants all %d pods; add a replica, relax it, %s", key, budget.Expected, remedy)
		case spare <= 0:
			say(blocks && d.stuck[key] && !d.resumed, plan.DrainCheck, "the drain would block, since the budget %s is used up by pods that are not ready (%s); repair them, relax it, %s", key, some(unready), remedy)
		case gone[key] >= spare:
			say(blocks && !budget.Lifted && !d.resumed, plan.DrainCheck, "the drain would block, since the budget %s is used up by pods that have nowhere to go; make room for them, relax it, %s", key, remedy)
		}
		if unplaced != "" && e.ready {
			gone[key]++
		}
		if !budget.Lifted {
			firm = append(firm, budget.Name)
		}
	}
	if len(firm) > 1 {
		say(blocks, plan.DrainCheck, "a pod of %s is under the budgets %s, and Kubernetes evicts no pod that has several; keep one", cmp.Or(e.workload, e.name), strings.Join(firm, " and "))
	}
}
