package inventory

import (
	"fmt"
	"maps"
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
	{"etcd's names, addresses and limits", "etcd", `etcd_(memory_limit|cert_alt_(names|ips)|hosts|access_address|events_access_addresses_list|secure_client|peer_client_auth|experimental_\w*tracing\w*)`},
	{"the container runtime's configuration, and other runtimes", "container-engine", `container_manager|(containerd|crio)_\w+|docker_bin_dir|(docker|cri_dockerd|crun|youki|gvisor|kata_containers|nerdctl)_(version|enabled)`},
	{"emptying the cache of OS packages", "system-upgrade", `system_upgrade_autoclean`},
	{"OS settings", "preinstall", `additional_sysctl|conntrack_modules|sysctl_(file_path|ignore_unknown_keys)|ntp_enabled|upstream_dns_servers|searchdomains|preinstall_selinux_state|addusers|kube_owner|kube_cert_group|etcd_owner`},
	{"the network plugin", "network", `(calico|cilium|flannel|kube_ovn|kube_router|multus|weave)_version|calico_datastore|cilium_(deploy_additionally|identity_allocation_mode)|upgrade_post_cilium_wait_timeout`},
	{"apps", "apps", `(dnsautoscaler|metrics_server|ingress_nginx|metallb|cert_manager|helm)_(version|image_tag|enabled)|enable_nodelocaldns|kubeadm_scale_down_coredns_enabled`},
	{"the kubelet's unit", "node", `kubelet_systemd_\w+|kubelet_secure_addresses|kube_node_addresses|kube_service_cgroups|(kube|system)_reserved|kubernetes_user_manifests_path`},
	{"the local load balancer's configuration", "node", `(nginx|haproxy)_config_dir|docker_image_repo|loadbalancer_apiserver_\w+`},
	{"the configuration of a built-in cloud provider", "cloud-provider", `(aws|azure|gce|openstack|vsphere)_\w+|node_volume_attach_limit|volume_cross_zone_attachment`},
	{"the certificate renewal timer, anonymous discovery, policies and kube-proxy's node selector", "control-plane",
		`auto_renew_certificates\w*|remove_anonymous_access|kubeadm_use_file_discovery|podsecuritypolicy_\w+_spec|kube_proxy_nodeselector|kubectl_alias`},
	{"the kubeconfigs of users and kubelets", "client,kubeadm", `kube(config|ctl)_localhost\w*|artifacts_dir|kube_apiserver_(endpoint|access_address)|access_ip6?`},
	{"images that one host pulls for the others", "download", `download_(delegate|keep_remote_cache|compress|always_pull|retries)`},
	{"creating a cluster and joining nodes", "", `kubeadm_(certificate_key|token|refresh_token|init_timeout|join_\w+|config_(api_version|validate_enabled))|discovery_timeout|kube_external_ca_mode|` +
		`control_plane_(health_retries|node_become_ready_tries)|first_kube_control_plane\w*|kube_apiserver_(ip|client_cert|client_key)|kube_script_dir|credentials_dir`},
}

// onByDefault matches the switches for which false is an edit.
var onByDefault = regexp.MustCompile(`^(enable_nodelocaldns|loadbalancer_apiserver_localhost|containerd_(use_systemd_cgroup|discard_unpacked_layers)|kubeadm_scale_down_coredns_enabled)$`)

// LeftoverPattern matches the names of the variables that only Kubespray applies, or that it applies further than kuberefit does.
func LeftoverPattern() string {
	var patterns []string
	for _, a := range areas {
		patterns = append(patterns, a.variables)
	}
	return strings.Join(patterns, "|")
}

// Leftovers holds the values of the variables of [LeftoverPattern] that a host has, as text.
// One that is not known, or is a list or a mapping with something in it, is "?".
type Leftovers map[string]string

// Asking names those that ask for something.
func (l Leftovers) Asking() []string {
	applied := namesOf[Software]()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l)), func(name string) bool {
		state, isSwitch := l.Switch(name)
		return l[name] == "" || slices.Contains(applied, name) || isSwitch && !state && !onByDefault.MatchString(name)
	})
}

// Switch returns the state of a variable that is true or false.
func (l Leftovers) Switch(name string) (state, isSwitch bool) {
	value, err := boolean(l[name])
	return value == true, err == nil
}

// DescribeLeftovers says what a run leaves to Kubespray, and which of the variables that are set ask for it.
func DescribeLeftovers(set []string) []string {
	var always, lines []string
	set = slices.Compact(slices.Sorted(slices.Values(set)))
	for _, a := range areas {
		if a.tag == "network" || a.tag == "apps" {
			always = append(always, a.what)
		}
		pattern := regexp.MustCompile("^(" + a.variables + ")$")
		asking := strings.Join(slices.DeleteFunc(slices.Clone(set), func(name string) bool { return !pattern.MatchString(name) }), ", ")
		switch {
		case asking == "":
		case a.tag == "":
			lines = append(lines, fmt.Sprintf("%s: only for %s, with Kubespray", asking, a.what))
		default:
			lines = append(lines, fmt.Sprintf("%s: for %s, run Kubespray with --tags %s", asking, a.what, a.tag))
		}
	}
	return append(lines, "kuberefit never changes these: "+strings.Join(always, "; "))
}
