package leftover

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/etcd"
	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
)

func (c *comparison) hostEtcdVersion(ctx context.Context) {
	const name = "etcd_version"
	if c.Variables[name] == "" || c.Manifests[staticpod.Etcd] != nil {
		return
	}
	client, err := etcd.Connect(c.Manifests[staticpod.APIServer])
	if err != nil { // The check of etcd's health reports that.
		return
	}
	members, _ := client.Members(ctx)
	var running []string
	for _, member := range members {
		running = append(running, member.Version.String())
	}
	for _, each := range slices.Compact(slices.Sorted(slices.Values(running))) {
		c.version(name, each)
	}
}

// workloadsOf pairs variables with what Kubespray deploys for them in kube-system.
var workloadsOf = [][2]string{
	{"calico_version", "daemonsets/calico-node"}, {"cilium_version", "daemonsets/cilium"}, {"flannel_version", "daemonsets/kube-flannel"},
	{"kube_router_version", "daemonsets/kube-router"}, {"coredns_version", "deployments/coredns"}, {"coredns_image_tag", "deployments/coredns"},
	{"nodelocaldns_version", "daemonsets/nodelocaldns"}, {"metrics_server_version", "deployments/metrics-server"},
}

func (c *comparison) workloads(ctx context.Context) {
	// Elsewhere CoreDNS is kubeadm's, and the plan has steps for it.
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
