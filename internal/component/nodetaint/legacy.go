package nodetaint

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/pkg/taint"
)

// ReplaceLegacy gives the control-plane taint to every control-plane node that has the legacy one.
// `kubeadm upgrade apply` of 1.25 takes the legacy one from all nodes at once, and adds nothing.
func ReplaceLegacy(ctx context.Context, client *kube.Client) error {
	var nodes []corev1.Node
	err := kube.Retry(ctx, func(ctx context.Context) (err error) {
		nodes, err = kube.List[corev1.Node](ctx, client, "/api/v1/nodes", kube.Selector{Labels: "node-role.kubernetes.io/control-plane"})
		return err
	})
	if err != nil {
		return fmt.Errorf("list the control-plane nodes: %w", err)
	}
	for _, node := range nodes {
		if slices.Contains(Specs(node.Spec.Taints), "node-role.kubernetes.io/master:NoSchedule") {
			if _, err := Reconcile(ctx, client, node.Name, taint.Request{ControlPlane: new(true)}); err != nil {
				return err
			}
		}
	}
	return nil
}
