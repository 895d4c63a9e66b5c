package inventory

import (
	"cmp"
	"slices"
)

// Kernel is what a node's kernel must do for settings of the cluster.
type Kernel struct {
	// ProxyMode is kube-proxy's, and Modules are those that it needs.
	ProxyMode string   `json:"proxy_mode,omitempty"`
	Modules   []string `json:"modules,omitempty"`
	// NodePorts is the range as FIRST-LAST, or "".
	NodePorts string `json:"node_ports,omitempty"`
}

func kernelRows() []row {
	return []row{rule(wantKernel, "A new `kube_proxy_mode` first has its [kernel modules](../settings.md#kernel-modules-and-reserved-ports) loaded on every node. This list replaces those of `ipvs`.", "kube_proxy_ipvs_modules").onEveryNode()}
}

func wantKernel(b *builder) {
	kernel := &b.outcome.Kernel
	kernel.NodePorts, kernel.ProxyMode = b.text("kube_apiserver_node_port_range"), b.text("kube_proxy_mode")
	if extra, _ := b.variables["kube_kubeadm_apiserver_extra_args"].(map[string]any); extra["service-node-port-range"] != nil {
		kernel.NodePorts, _ = extra["service-node-port-range"].(string)
	}
	switch kernel.ProxyMode {
	case "nftables":
		kernel.Modules = []string{"nf_tables"}
	case "ipvs":
		if kernel.Modules = b.texts("kube_proxy_ipvs_modules"); kernel.Modules == nil {
			kernel.Modules = slices.Compact([]string{"nf_conntrack", "ip_vs", "ip_vs_rr", "ip_vs_" + cmp.Or(b.text("kube_proxy_scheduler"), "rr")})
		}
	}
}
