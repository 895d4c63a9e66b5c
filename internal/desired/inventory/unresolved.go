package inventory

import (
	"maps"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/pkg/plan"
)

// Unresolved maps the variables that are set and cannot be evaluated to the reason. One matters only on a node that uses it.
type Unresolved map[string]string

const unevaluated = "%s cannot be evaluated (%s); define what it refers to, such as by loading its vault file, or give it a plain value"

// dispensable variables are derived or done without, since Kubespray's samples compute them with its own means.
var dispensable = []string{"skydns_server", "skydns_server_secondary", "kube_encrypt_token"}

// controlPlaneSettings steer nothing on a worker.
var controlPlaneSettings = []string{
	"kubeadm_upgrade_auto_cert_renewal", "kubeadm_init_phases_skip", "kubeadm_init_phases_skip_default", "refit_hooks_before_workers",
	"kube_proxy_remove", "kube_network_plugin", "calico_bpf_enabled", "cilium_kube_proxy_replacement", "kube_router_run_service_proxy",
}

// raw returns a variable's value, and refuses the run if it has one that is not known.
func (b *builder) raw(name string) (value any, set bool) {
	switch reason, unknown := b.unresolved[name]; {
	case !unknown || slices.Contains(dispensable, name):
	case b.onlyChecking:
		b.warn("%s cannot be evaluated (%s), so it is not compared with the cluster", name, reason)
	default:
		b.hold = true
		b.refuse(plan.VariableCheck, unevaluated, name, reason)
	}
	value, set = b.variables[name]
	return value, set
}

// requireSettings refuses the unknown values that would steer the run on this node.
func (b *builder) requireSettings() {
	described, downloads := OverlayNames(), namesOf[Downloads]()
	steering, software := SettingNames(), namesOf[Software]()
	for _, name := range slices.Sorted(maps.Keys(b.unresolved)) {
		switch {
		case slices.Contains(described, name) && !slices.Contains(steering, name), slices.Contains(software, name):
		case slices.Contains(controlPlaneSettings, name) && b.site.Address == "":
		// A binary is still verified, against another of the checksum's sources.
		case slices.Contains(downloads, name) && (!b.site.Downloads || strings.Contains(name, "_checksum")):
		default:
			b.raw(name)
		}
	}
}
