package inventory

import (
	"maps"
	"strings"
)

// kubespraysOwn are defaults that the table does not hold, or not in the type that Kubespray gives them.
var kubespraysOwn = map[string]any{
	"ansible_system": "Linux", "containerd_static_binary": false, "local_release_dir": "/tmp/releases", "dl_k8s_io_url": "https://dl.k8s.io", "github_url": "https://github.com", "storage_googleapis_url": "https://storage.googleapis.com",
	"kube_image_repo": "registry.k8s.io", "kubeadm_image_repo": "registry.k8s.io", "gcr_image_repo": "gcr.io", "github_image_repo": "ghcr.io", "quay_image_repo": "quay.io", "docker_image_repo": "docker.io",
	"kube_service_addresses": "10.233.0.0/18", "kube_service_subnets": "10.233.0.0/18", "kube_pods_subnet": "10.233.64.0/18", "kube_pods_subnets": "10.233.64.0/18",
	"kube_service_addresses_ipv6": "fd85:ee78:d8a6:8607::1000/116", "kube_pods_subnet_ipv6": "fd85:ee78:d8a6:8607::1:0000/112",
	"kube_network_node_prefix": 24, "kube_network_plugin": "calico", "kube_proxy_mode": "ipvs", "ipv4_stack": true, "ipv6_stack": false, "enable_dual_stack_networks": false,
	"dns_mode": "coredns", "enable_nodelocaldns": true, "nodelocaldns_ip": "169.254.25.10", "kube_resolv_conf": "/etc/resolv.conf",
	"etcd_deployment_type": "host", "etcd_data_dir": "/var/lib/etcd", "etcd_config_dir": "/etc/ssl/etcd", "etcd_cert_dir": "/etc/ssl/etcd/ssl",
	"kube_config_dir": configDir, "kube_manifest_dir": configDir + "/manifests",
	"kube_token_dir": configDir + "/tokens", "kubeadm_patches_dir": configDir + "/patches", "kube_owner": "kube", "kube_cert_group": "kube-cert",
	"audit_policy_hostpath": auditDir, "audit_policy_mountpath": auditDir, "audit_log_hostpath": "/var/log/kubernetes/audit", "audit_log_mountpath": "/var/log/audit",
	"authorization_modes": []string{"Node", "RBAC"}, "kube_encryption_resources": []string{"secrets"}, "kube_encrypt_secret_data": false, "cloud_provider": "",
	"kubelet_authorization_mode_webhook": true, "kubelet_rotate_server_certificates": false, "kube_vip_metrics_port": 2112,
	"kube_reserved_cgroups_for_service_slice": "kube.slice", "system_reserved_cgroups_for_service_slice": "system.slice",
	"kubeadm_init_phases_skip_default": []string{"addon/coredns"},
}

var emptyLists = strings.Fields(`kube_feature_gates kube_apiserver_feature_gates kube_controller_feature_gates kube_scheduler_feature_gates kubelet_feature_gates
	kube_proxy_feature_gates kube_apiserver_enable_admission_plugins kube_apiserver_disable_admission_plugins kube_api_runtime_config supplementary_addresses_in_ssl_keys
	kubelet_custom_flags kubeadm_upgrade_node_phases_skip_default kubeadm_join_phases_skip_default`)

// Definitions returns values for the names that Kubespray's roles define, since an inventory may refer to any of them.
// Those that a node shows go before them.
func Definitions() map[string]any {
	all := map[string]any{}
	for _, r := range table() {
		if r.gate != nil && r.gate.variable != "" {
			all[r.gate.variable] = false
		}
		if r.name != "" && r.def != nil && r.name != "audit_policy_custom_rules" {
			all[r.name] = r.def
		}
	}
	for _, name := range emptyLists {
		all[name] = []string{}
	}
	maps.Copy(all, kubespraysOwn)
	return all
}
