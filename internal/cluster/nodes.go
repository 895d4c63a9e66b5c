package cluster

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/cluster/drain"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Survey returns every node for the planner. The state of a control-plane node
// is its own observation where there is one, and otherwise what its API server says.
// complete, unless it is nil, may add what else a Node object tells.
func Survey(ctx context.Context, client *kube.Client, observed []plan.Node, complete func(*corev1.Node, *plan.Node) error) ([]plan.Node, error) {
	servers, err := APIServers(ctx, client)
	if err != nil {
		return nil, err
	}
	var nodes []plan.Node
	var problem error
	err = kube.Retry(ctx, func(ctx context.Context) error {
		nodes, problem = nil, nil
		return client.EachNode(ctx, func(object *corev1.Node) {
			n := FromObject(object)
			if n.ControlPlane = controlPlaneOf(n.Name, servers, observed); complete != nil && problem == nil {
				problem = complete(object, &n)
			}
			nodes = append(nodes, n)
		})
	})
	if err != nil {
		return nil, fmt.Errorf("list the nodes: %w", err)
	}
	return nodes, problem
}

// SurveyControlPlane is [Survey] without the workers, at a cost that does not grow with them.
func SurveyControlPlane(ctx context.Context, client *kube.Client, own plan.Node) ([]plan.Node, error) {
	servers, err := APIServers(ctx, client)
	if err != nil {
		return nil, err
	}
	names := []string{own.Name}
	for _, server := range servers {
		names = append(names, server.Node)
	}
	var nodes []plan.Node
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		var object corev1.Node
		found, err := Find(ctx, client, "/api/v1/nodes/"+name, &object)
		if err != nil {
			return nil, err
		}
		if n := FromObject(&object); found {
			n.ControlPlane = controlPlaneOf(name, servers, []plan.Node{own})
			nodes = append(nodes, n)
		}
	}
	return nodes, nil
}

// FromObject reads one Node. A virtual kubelet's version, which may be anything, counts as unknown.
func FromObject(object *corev1.Node) plan.Node {
	node := plan.Node{Name: object.Name, OutOfLoadBalancers: drain.ExcludedByUs(object)}
	node.Kubelet, _ = version.Parse(object.Status.NodeInfo.KubeletVersion)
	switch {
	case drain.CordonedByUs(object):
		node.Cordon = plan.OwnCordon
	case object.Spec.Unschedulable:
		node.Cordon = plan.OperatorCordon
	}
	return node
}

func controlPlaneOf(name string, servers []APIServer, observed []plan.Node) *plan.ControlPlane {
	server := slices.IndexFunc(servers, func(s APIServer) bool { return s.Node == name })
	own := slices.IndexFunc(observed, func(n plan.Node) bool { return n.Name == name })
	var state plan.ControlPlane
	switch {
	case own >= 0:
		state = *observed[own].ControlPlane
	case server >= 0:
		state.Version = servers[server].Version
	default:
		return nil
	}
	if server >= 0 && servers[server].Problem != nil {
		state.Unhealthy = servers[server].Problem.Error()
	}
	return &state
}
