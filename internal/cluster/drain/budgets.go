package drain

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
)

// Budget is a disruption budget.
type Budget struct {
	Namespace, Name string
	// Expected is how many pods it covers, and Spare how many of those may be unavailable at once.
	Expected, Spare int
	// Lifted is true when an operator has made it, which may give way once a node is cordoned.
	Lifted bool
	// EvictsUnready is true when its pods that are not ready may always go.
	EvictsUnready bool

	selector labels.Selector
}

// Budgets holds budgets by their namespace.
type Budgets map[string][]Budget

// Read adds the budgets of a namespace, or of all for "".
func (b Budgets) Read(ctx context.Context, client *kube.Client, namespace string) error {
	path := "/apis/policy/v1/poddisruptionbudgets"
	if namespace != "" {
		path = "/apis/policy/v1/namespaces/" + namespace + "/poddisruptionbudgets"
	}
	var all []policyv1.PodDisruptionBudget
	err := kube.Retry(ctx, func(ctx context.Context) (err error) {
		all, err = kube.List[policyv1.PodDisruptionBudget](ctx, client, path, kube.Selector{})
		return err
	})
	if err != nil {
		return fmt.Errorf("list the disruption budgets: %w", err)
	}
	for _, each := range all {
		if selector, err := metav1.LabelSelectorAsSelector(each.Spec.Selector); err == nil {
			expected := int(each.Status.ExpectedPods)
			b[each.Namespace] = append(b[each.Namespace], Budget{
				Namespace: each.Namespace, Name: each.Name, Expected: expected, Spare: expected - int(each.Status.DesiredHealthy), selector: selector,
				// Longhorn's have no owner.
				Lifted:        len(each.OwnerReferences) > 0 || strings.Contains(selector.String(), "longhorn.io/"),
				EvictsUnready: ptr.Deref(each.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow,
			})
		}
	}
	return nil
}

// Covering returns the budgets that a pod is under.
func (b Budgets) Covering(pod metav1.Object) (covering []Budget) {
	for _, budget := range b[pod.GetNamespace()] {
		if budget.selector.Matches(labels.Set(pod.GetLabels())) {
			covering = append(covering, budget)
		}
	}
	return covering
}

// Demand is how many pods a drain would take from one budget.
type Demand struct {
	Budget
	Pods int
}

// Demands returns what the absence of these pods would ask of each budget now.
func (n Node) Demands(ctx context.Context, pods []corev1.Pod) (demands []Demand, err error) {
	budgets, read := Budgets{}, map[string]bool{}
	for _, pod := range pods {
		if !read[pod.Namespace] && err == nil {
			read[pod.Namespace], err = true, budgets.Read(ctx, n.Client, pod.Namespace)
		}
		for _, budget := range budgets.Covering(&pod) {
			at := slices.IndexFunc(demands, func(d Demand) bool { return d.Namespace == budget.Namespace && d.Name == budget.Name })
			if at < 0 {
				at, demands = len(demands), append(demands, Demand{Budget: budget})
			}
			demands[at].Pods++
		}
	}
	return demands, err
}
