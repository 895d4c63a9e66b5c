package preflight

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podresource "k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/kuberefit/kuberefit/internal/cluster/drain"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
)

// Slim returns what the scheduler reads of a Node.
func Slim(node *corev1.Node) *corev1.Node {
	slim := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}, Spec: node.Spec}
	// A cordon of ours is lifted before another node is drained.
	slim.Spec.Unschedulable = node.Spec.Unschedulable && !drain.CordonedByUs(node)
	slim.Status.Allocatable = node.Status.Allocatable
	slim.Status.Conditions = slices.Clone(slices.DeleteFunc(slices.Clone(node.Status.Conditions), func(c corev1.NodeCondition) bool { return c.Type != corev1.NodeReady }))
	return slim
}

// room is what each node has free. It knows resources, selectors, taints and volumes, and not the rules that pods have about each other.
type room struct {
	nodes []*corev1.Node
	free  map[string]amounts
	// shared has the needs of a controller's pods, which are taken to be alike.
	shared map[types.UID]*needs
	// volumes has the nodes that each claim is bound to, by its namespace/name. It is read when a pod needs it.
	volumes map[string]*corev1.NodeSelector
}

// amounts are in thousandths.
type amounts map[corev1.ResourceName]int64

type needs struct {
	requests    amounts
	affinity    nodeaffinity.RequiredNodeAffinity
	tolerations []corev1.Toleration
	// last is the node that such a pod last fitted on.
	last int
}

func amountsOf(list corev1.ResourceList) amounts {
	all := amounts{}
	for name, quantity := range list {
		all[name] = quantity.MilliValue()
	}
	return all
}

func (a amounts) add(other amounts, sign int64) {
	for name, amount := range other {
		a[name] += sign * amount
	}
}

func newRoom(nodes []*corev1.Node) *room {
	r := &room{nodes: nodes, free: map[string]amounts{}, shared: map[types.UID]*needs{}}
	for _, node := range nodes {
		r.free[node.Name] = amountsOf(node.Status.Allocatable)
	}
	return r
}

// take counts a pod against its node.
func (r *room) take(pod *corev1.Pod) *needs {
	key := pod.UID
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && strings.HasSuffix(owner.Kind, "Set") && owner.APIVersion == "apps/v1" {
		key = owner.UID
	}
	n := r.shared[key]
	if n == nil {
		n = &needs{requests: amountsOf(podresource.PodRequests(pod, podresource.PodResourcesOptions{})), affinity: nodeaffinity.GetRequiredNodeAffinity(pod), tolerations: pod.Spec.Tolerations}
		n.requests[corev1.ResourcePods], r.shared[key] = 1000, n
	}
	if free := r.free[pod.Spec.NodeName]; free != nil {
		free.add(n.requests, -1)
	}
	return n
}

// place says for each of a node's pods why no other node would take it, or "". Each drain is rehearsed by itself.
func (r *room) place(ctx context.Context, client *kube.Client, from string, evictions []eviction) (reasons []string, err error) {
	for _, e := range evictions {
		if len(e.claims) > 0 && r.volumes == nil {
			if err := r.readVolumes(ctx, client); err != nil {
				return nil, err
			}
		}
		obstacles := map[string]bool{}
		for i := range r.nodes {
			at := (e.needs.last + i) % len(r.nodes)
			node := r.nodes[at]
			if node.Name == from || node.Spec.Unschedulable || !drain.NodeReady(node) {
				continue
			}
			if obstacle := r.obstacle(e, node); obstacle != "" {
				obstacles[obstacle] = true
				continue
			}
			r.free[node.Name].add(e.needs.requests, -1)
			defer r.free[node.Name].add(e.needs.requests, 1)
			e.needs.last, obstacles = at, nil
			break
		}
		switch {
		case obstacles == nil:
			reasons = append(reasons, "")
		case len(obstacles) == 0:
			reasons = append(reasons, "no other node is schedulable")
		default:
			reasons = append(reasons, "on the other nodes: "+strings.Join(slices.Sorted(maps.Keys(obstacles)), ", "))
		}
	}
	return reasons, nil
}

func (r *room) obstacle(e eviction, node *corev1.Node) string {
	namespace, _, _ := strings.Cut(e.name, "/")
	for _, claim := range e.claims {
		if selector := r.volumes[namespace+"/"+claim]; selector != nil {
			if matches, _ := scheduling.MatchNodeSelectorTerms(node, selector); !matches {
				return "its volume is out of reach"
			}
		}
	}
	if matches, _ := e.needs.affinity.Match(node); !matches {
		return "its node selector does not match"
	}
	repels := func(taint *corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && taint.Key != corev1.TaintNodeUnschedulable
	}
	if taint, found := scheduling.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, e.needs.tolerations, repels, false); found {
		return "the taint " + taint.Key
	}
	var lacking corev1.ResourceName
	for name, amount := range e.needs.requests {
		if amount > 0 && amount > r.free[node.Name][name] && (lacking == "" || name < lacking) {
			lacking = name
		}
	}
	if lacking != "" {
		return "too little " + string(lacking)
	}
	return ""
}

func (r *room) readVolumes(ctx context.Context, client *kube.Client) error {
	r.volumes = map[string]*corev1.NodeSelector{}
	return kube.Each(ctx, client, "/api/v1/persistentvolumes", kube.Selector{}, func(volume corev1.PersistentVolume) {
		if claim, affinity := volume.Spec.ClaimRef, volume.Spec.NodeAffinity; claim != nil && affinity != nil {
			r.volumes[claim.Namespace+"/"+claim.Name] = affinity.Required
		}
	})
}
