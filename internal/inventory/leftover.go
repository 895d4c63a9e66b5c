package inventory

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// area is a part of a cluster that stays Kubespray's.
type area struct {
	what, tag string
	// variables matches the names of those that ask for a change there.
	variables string
}

var areas = []area{
	{"an etcd that is a host service", "etcd", `etcd_(version|extra_vars|quota_backend_bytes|max_request_bytes|snapshot_count|log_level|metrics|election_timeout|heartbeat_interval|compaction_retention)`},
	{"the container runtime", "container-engine", `(containerd|crio|pod_infra)_\w+|(docker|cri_dockerd|runc|crun|youki|gvisor|kata_containers|nerdctl|crictl)_(version|enabled)`},
	{"OS packages", "system-upgrade", `system_upgrade`},
	{"OS settings", "preinstall", `additional_sysctl|ntp_enabled|upstream_dns_servers|searchdomains`},
	{"the network plugin", "network", `(calico|cilium|flannel|kube_ovn|kube_router|multus|weave|cni)_version`},
	{"CoreDNS and other apps", "apps", `(coredns|nodelocaldns|dnsautoscaler|metrics_server|ingress_nginx|metallb|cert_manager|helm)_(version|image_tag|enabled)|enable_nodelocaldns`},
	{"the kubelet's unit and the local load balancer", "node", `kubelet_systemd_\w+|kubelet_secure_addresses|(nginx|haproxy)_image_\w+|loadbalancer_apiserver_(type|localhost|keepalive_timeout)`},
	{"the kernel's reserved ports", "node", `kube_apiserver_node_port_range`},
	{"the certificate renewal timer and anonymous discovery", "control-plane", `auto_renew_certificates|remove_anonymous_access`},
}

// LeftoverPattern matches the names of the variables that [Leftovers] reports.
func LeftoverPattern() string {
	var patterns []string
	for _, a := range areas {
		patterns = append(patterns, a.variables)
	}
	return strings.Join(patterns, "|")
}

// Leftovers says what a run leaves to Kubespray, and which of the variables that are set ask for it.
func Leftovers(set []string, externalEtcd bool) []string {
	var always, lines []string
	for _, a := range areas {
		if a.tag == "etcd" && !externalEtcd {
			continue
		}
		if slices.Contains([]string{"etcd", "container-engine", "system-upgrade", "network", "apps"}, a.tag) {
			always = append(always, a.what)
		}
		pattern := regexp.MustCompile("^(" + a.variables + ")$")
		asking := slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(slices.Clone(set), func(name string) bool { return !pattern.MatchString(name) }))))
		if len(asking) > 0 {
			lines = append(lines, fmt.Sprintf("%s: for %s, run Kubespray with --tags %s", strings.Join(asking, ", "), a.what, a.tag))
		}
	}
	return append(lines, "never checked or changed here: "+strings.Join(always, "; "))
}
