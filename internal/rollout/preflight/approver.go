package preflight

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// RequestsCertificate reports whether a kubelet will begin to ask the cluster for its serving certificate.
func RequestsCertificate(o *overlay.Overlay) bool {
	edit, err := o.Kubelet()
	return err == nil && switchedOn(edit, "serverTLSBootstrap")
}

func switchedOn(edit *overlay.KubeletEdit, field string) bool {
	return merge.At(field).Get(edit.Wanted.Settings()) == true && merge.At(field).Get(edit.Present.Settings()) != true
}

// checkApprover looks for a running pod that has been given the right to approve those requests. Kubernetes itself never does.
func (c Cluster) checkApprover(ctx context.Context, found *findings) error {
	if len(c.RequestCertificates) == 0 || len(c.Plan.Nodes(plan.KubeletsPass)) == 0 {
		return nil
	}
	const rbac = "/apis/rbac.authorization.k8s.io/v1/"
	approving := map[string]bool{}
	err := kube.Each(ctx, c.Client, rbac+"clusterroles", kube.Selector{}, func(role rbacv1.ClusterRole) {
		approving[role.Name] = slices.ContainsFunc(role.Rules, func(rule rbacv1.PolicyRule) bool {
			return slices.Contains(rule.Verbs, "approve") && slices.Contains(rule.Resources, "signers") &&
				(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, "kubernetes.io/kubelet-serving") || slices.Contains(rule.ResourceNames, "kubernetes.io/*"))
		})
	})
	if err != nil {
		return err
	}
	bindings, err := kube.List[rbacv1.ClusterRoleBinding](ctx, c.Client, rbac+"clusterrolebindings", kube.Selector{})
	for _, binding := range bindings {
		for _, subject := range binding.Subjects {
			if !approving[binding.RoleRef.Name] || subject.Kind != rbacv1.ServiceAccountKind {
				continue
			}
			running := kube.Selector{Fields: "status.phase=Running,spec.serviceAccountName=" + subject.Name}
			if pods, err := kube.List[corev1.Pod](ctx, c.Client, "/api/v1/namespaces/"+subject.Namespace+"/pods", running); len(pods) > 0 || err != nil {
				return err
			}
		}
	}
	for _, node := range c.RequestCertificates {
		found.refuse(plan.EndpointCheck, node, "with kubelet_rotate_server_certificates the kubelet serves no logs until its certificate request is approved, and no pod in the cluster has that job; install an approver such as kubelet-csr-approver first")
	}
	return err
}
