package preflight

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/kuberefit/kuberefit/internal/cluster/drain"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// rehearseDrains finds the evictions that no amount of waiting would allow, and how long the others may take.
func (c Cluster) rehearseDrains(ctx context.Context, found *findings) error {
	drained := map[string]labels.Selector{}
	for _, step := range c.Plan.Steps {
		if step.Action == plan.Drain {
			drained[step.Node], _ = labels.Parse(c.Draining[step.Node].DrainPodSelector) // The host has checked it.
		}
	}
	if len(drained) == 0 {
		return nil
	}
	budgets := drain.Budgets{}
	if err := budgets.Read(ctx, c.Client, ""); err != nil {
		return err
	}
	running := kube.Selector{Fields: "status.phase=" + string(corev1.PodRunning)}
	// Pods under one budget leave in rounds, each as large as the budget allows.
	type share struct{ node, namespace, budget string }
	queued := map[share]int{}
	return c.Client.EachPod(ctx, running, func(pod *corev1.Pod) {
		node, meta := pod.Spec.NodeName, &pod.ObjectMeta
		if drained[node] == nil || !drained[node].Matches(labels.Set(meta.Labels)) || meta.DeletionTimestamp != nil || !drain.Movable(meta) {
			return
		}
		covering, rounds := budgets.Covering(meta), 1
		judgePod(meta, node, covering, c.Draining[node].FailIfDrainFails && !c.Draining[node].DrainFallback, found)
		for _, budget := range covering {
			own := share{node, budget.Namespace, budget.Name}
			rounds += queued[own] / max(1, budget.Spare)
			queued[own]++
		}
		c.DrainSeconds[node] = max(c.DrainSeconds[node], int64(rounds)*ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0))
	})
}

func judgePod(pod *metav1.ObjectMeta, node string, budgets []drain.Budget, blocks bool, found *findings) {
	name := pod.Namespace + "/" + pod.Name
	switch {
	case len(budgets) > 1:
		var names []string
		for _, each := range budgets {
			names = append(names, each.Name)
		}
		found.add(blocks, plan.DrainCheck, node, "pod %s is under the budgets %s, and Kubernetes evicts no pod that has several; keep one", name, strings.Join(names, " and "))
	case len(budgets) == 1 && budgets[0].Expected > 0 && budgets[0].Spare <= 0:
		found.add(blocks, plan.DrainCheck, node, "the budget %s can never allow pod %s to be evicted, since it wants all %d pods; add a replica, relax it, or set drain_fallback_enabled",
			budgets[0].Name, name, budgets[0].Expected)
	}
	if metav1.GetControllerOf(pod) == nil {
		found.warn(plan.DrainCheck, node, "pod %s has no controller, so the drain deletes it for good; keep its manifest", name)
	}
}
