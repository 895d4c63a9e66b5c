package preflight

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kuberefit/kuberefit/internal/drain"
	"github.com/kuberefit/kuberefit/internal/kube"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// podSummary is all that a rehearsal needs, so that the pods of a large cluster fit in memory.
type podSummary struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		NodeName string `json:"nodeName"`
	} `json:"spec"`
}

type budget struct {
	policyv1.PodDisruptionBudget
	selector labels.Selector
}

// rehearseDrains finds the evictions that no amount of waiting would allow.
func (c Cluster) rehearseDrains(ctx context.Context, found *findings) error {
	drained := map[string]bool{}
	for _, step := range c.Plan.Steps {
		if step.Action == plan.Drain {
			drained[step.Node] = true
		}
	}
	if len(drained) == 0 {
		return nil
	}
	all, err := kube.List[policyv1.PodDisruptionBudget](ctx, c.Client, "/apis/policy/v1/poddisruptionbudgets", kube.Selector{})
	if err != nil {
		return fmt.Errorf("list the disruption budgets: %w", err)
	}
	budgets := map[string][]budget{}
	for _, each := range all {
		if selector, err := metav1.LabelSelectorAsSelector(each.Spec.Selector); err == nil {
			budgets[each.Namespace] = append(budgets[each.Namespace], budget{each, selector})
		}
	}
	blocks := c.Settings.FailIfDrainFails && !c.Settings.DrainFallback
	running := kube.Selector{Labels: c.Settings.DrainPodSelector, Fields: "status.phase=" + string(corev1.PodRunning)}
	return kube.Each(ctx, c.Client, "/api/v1/pods", running, func(pod podSummary) {
		if drained[pod.Spec.NodeName] && pod.Metadata.DeletionTimestamp == nil && drain.Movable(&pod.Metadata) {
			judgePod(pod, budgets[pod.Metadata.Namespace], blocks, found)
		}
	})
}

func judgePod(pod podSummary, budgets []budget, blocks bool, found *findings) {
	name, node := pod.Metadata.Namespace+"/"+pod.Metadata.Name, pod.Spec.NodeName
	budgets = slices.DeleteFunc(slices.Clone(budgets), func(b budget) bool { return !b.selector.Matches(labels.Set(pod.Metadata.Labels)) })
	switch {
	case len(budgets) > 1:
		var names []string
		for _, each := range budgets {
			names = append(names, each.Name)
		}
		found.add(blocks, plan.DrainCheck, node, "pod %s is under the budgets %s, and Kubernetes evicts no pod that has several; keep one", name, strings.Join(names, " and "))
	case len(budgets) == 1 && budgets[0].Status.ExpectedPods > 0 && budgets[0].Status.DesiredHealthy >= budgets[0].Status.ExpectedPods:
		found.add(blocks, plan.DrainCheck, node, "the budget %s can never allow pod %s to be evicted, since it wants all %d pods; add a replica, relax it, or set drain_fallback_enabled",
			budgets[0].Name, name, budgets[0].Status.ExpectedPods)
	}
	if metav1.GetControllerOf(&pod.Metadata) == nil {
		found.warn(plan.DrainCheck, node, "pod %s has no controller, so the drain deletes it for good; keep its manifest", name)
	}
}
