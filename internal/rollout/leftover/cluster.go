package leftover

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/host/cri"
)

// workloadsOf pairs variables with what Kubespray deploys for them in kube-system.
var workloadsOf = [][2]string{
	{"calico_version", "daemonsets/calico-node"}, {"cilium_version", "daemonsets/cilium"}, {"flannel_version", "daemonsets/kube-flannel"},
	{"kube_router_version", "daemonsets/kube-router"}, {"metrics_server_version", "deployments/metrics-server"},
}

func (c *comparison) workloads(ctx context.Context) {
	if !c.Host.KubesprayLayout() {
		return
	}
	for _, each := range workloadsOf {
		var workload struct {
			Spec struct {
				Template corev1.PodTemplateSpec `json:"template"`
			} `json:"spec"`
		}
		if c.Variables[each[0]] == "" {
			continue
		}
		if found, _ := cluster.Find(ctx, c.Client, "/apis/apps/v1/namespaces/kube-system/"+each[1], &workload); found {
			c.version(each[0], cri.Tag(workload.Spec.Template.Spec.Containers[0].Image))
		}
	}
	if removes, _ := c.Variables.Switch("remove_anonymous_access"); removes {
		bound, _ := cluster.HasAnonymousBinding(ctx, c.Client)
		c.state("remove_anonymous_access", !bound)
	}
}
