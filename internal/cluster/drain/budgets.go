package drain

import (
	"context"
	"fmt"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
)

// Budget is a disruption budget.
type Budget struct {
	Namespace, Name string
	// Expected is how many pods it covers, and Spare how many of those may be away at once.
	Expected, Spare int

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
			b[each.Namespace] = append(b[each.Namespace], Budget{each.Namespace, each.Name, expected, expected - int(each.Status.DesiredHealthy), selector})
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

// Demands returns what a drain of the node would ask of each budget now.
func (n Node) Demands(ctx context.Context, selector string) ([]Demand, error) {
	pods, _, err := n.movablePods(ctx, selector)
	var demands []Demand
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
