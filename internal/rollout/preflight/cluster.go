package preflight

import (
	"context"
	"net"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/health"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// Cluster is a plan and the control-plane node from which the cluster is checked.
type Cluster struct {
	Client   *kube.Client
	Observed plan.Cluster
	Plan     plan.Plan
	// EtcdHosts are those of the run. External is true unless kubeadm runs etcd.
	EtcdHosts []plan.EtcdHost
	External  bool
	// Draining has each node's own variables.
	Draining map[string]inventory.Draining
	// APIServer is this node's manifest, and BackupDir is where it would keep a snapshot.
	APIServer *staticpod.Manifest
	BackupDir string
	// Nodes are those of [Slim]. RequestCertificates names the ones whose kubelets begin to ask for serving certificates.
	Nodes               []*corev1.Node
	RequestCertificates []string
	Health              health.Rules
	// DrainSeconds receives, for each node, how long its drain would take if every pod used its whole grace period.
	DrainSeconds map[string]int64
	// Evictions receives how many pods that drain would evict.
	Evictions map[string]int
}

// Check returns the findings. A plan that restarts nothing only gets warnings about etcd.
func (c Cluster) Check(ctx context.Context) ([]plan.Finding, error) {
	var found findings
	servers, err := cluster.APIServers(ctx, c.Client)
	if err != nil {
		return nil, err
	}
	c.checkEtcd(ctx, servers, &found)
	if !slices.ContainsFunc(c.Plan.Steps, func(step plan.Step) bool { return len(step.Restarts) > 0 }) {
		return found, nil
	}
	if c.Plan.From.Minor() != c.Plan.To.Minor() {
		c.checkRemovedAPIs(ctx, servers, &found)
		c.checkNetworkPlugin(ctx, &found)
	}
	for _, check := range []func(context.Context, *findings) error{c.checkControllers, c.checkClocks, c.checkApprover, c.checkWatched, c.checkPods} {
		if err := check(ctx, &found); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// firstDisturbed is the control-plane node that restarts something first, or "". What is down there gets repaired.
func (c Cluster) firstDisturbed() string {
	for _, step := range c.Plan.Steps {
		if slices.ContainsFunc(step.Restarts, func(name string) bool { return slices.Contains(staticpod.Components, name) }) {
			return step.Node
		}
	}
	return ""
}

// checkControllers covers the nodes that the plan does not look into. On the others it restarts a component that is down.
func (c Cluster) checkControllers(ctx context.Context, found *findings) error {
	pods, err := kube.List[corev1.Pod](ctx, c.Client, "/api/v1/namespaces/kube-system/pods", kube.Selector{Labels: "tier=control-plane,component in (kube-controller-manager,kube-scheduler)"})
	for _, pod := range pods {
		observed := slices.ContainsFunc(c.Observed.Nodes, func(n plan.Node) bool {
			return n.Name == pod.Spec.NodeName && n.ControlPlane != nil && len(n.ControlPlane.StaticPods) > 0
		})
		for _, status := range pod.Status.ContainerStatuses {
			if waiting := status.State.Waiting; waiting != nil && !observed {
				found.add(c.firstDisturbed() != "", plan.HealthCheck, pod.Spec.NodeName, "%s is not running (%s); repair it, or include the node in the run", status.Name, waiting.Reason)
			}
		}
	}
	return err
}

// checkClocks reads each node's clock from its lease. One that is behind cannot be told from a late heartbeat until it lags by more than the lease lasts.
func (c Cluster) checkClocks(ctx context.Context, found *findings) error {
	const ahead, behind = 30 * time.Second, 2 * time.Minute
	leases, err := kube.List[kube.Lease](ctx, c.Client, kube.Leases(corev1.NamespaceNodeLease), kube.Selector{})
	restarted := map[string]bool{}
	for _, step := range c.Plan.Steps {
		restarted[step.Node] = restarted[step.Node] || len(step.Restarts) > 0
	}
	for _, each := range leases {
		switch offset := time.Until(each.Spec.Renewed.Time).Round(time.Second); {
		case !restarted[each.Metadata.Name]:
		case offset > ahead:
			found.refuse(plan.ClockCheck, each.Metadata.Name, "its clock is %s ahead of the first control-plane node's, so new certificates may not be valid yet; synchronise them", offset)
		case offset < -behind:
			found.warn(plan.ClockCheck, each.Metadata.Name, "its kubelet is silent, or its clock is behind by about %s; see `journalctl -u kubelet` and `timedatectl`", -offset)
		}
	}
	return err
}

func addressOf(servers []cluster.APIServer, node string) string {
	for _, server := range servers {
		if address, _, err := net.SplitHostPort(server.Endpoint); err == nil && server.Node == node {
			return address
		}
	}
	return ""
}
