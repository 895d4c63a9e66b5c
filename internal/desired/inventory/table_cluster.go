package inventory

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/pkg/config"
)

var (
	inV1beta4 = onlyIf("Kubernetes 1.31 or later", func(b *builder) bool { return b.presentText(at(Cluster, "apiVersion")) == config.V1beta4 })
)

func withV(text string) string { return "v" + strings.TrimPrefix(text, "v") }

// registryOf drops an image's own name, which kubeadm adds by itself.
func registryOf(name string) func(string) string {
	return func(repository string) string { return strings.TrimSuffix(repository, "/"+name) }
}

func bothCommands(field string) []place {
	return []place{at(Upgrade, "apply."+field), at(Upgrade, "node."+field)}
}

func clusterRows() []row {
	return slices.Concat([]row{
		variable("cluster_name", text, at(Cluster, "clusterName")).or("cluster.local"),
		variable("kube_image_repo", text, at(Cluster, "imageRepository")).keptIfAdopted(),
		variable("kubeadm_image_repo", text, at(Cluster, "imageRepository")).keptIfAdopted(),
		variable("coredns_image_repo", spelled(registryOf("coredns")), at(Cluster, "dns.imageRepository")).keptIfAdopted(),
		variable("coredns_version", spelled(withV), at(Cluster, "dns.imageTag")).keptIfAdopted(),
		variable("coredns_image_tag", text, at(Cluster, "dns.imageTag")).keptIfAdopted(),
		variable("kubeadm_upgrade_auto_cert_renewal", boolean, bothCommands("certificateRenewal")...).orImplying(true),
		variable("kubeadm_ignore_preflight_errors", list, bothCommands("ignorePreflightErrors")...),
		variable("k8s_image_pull_policy", text, append(bothCommands("imagePullPolicy"), vipContainer.key("imagePullPolicy"))...).orImplying("IfNotPresent"),
		whereWritten(variable("k8s_image_pull_policy", text, at(Init, "nodeRegistration.imagePullPolicy")).or("IfNotPresent")),
	}, inV1beta4.over(
		variable("kubeadm_image_pull_serial", boolean, append(bothCommands("imagePullSerial"), at(Init, "nodeRegistration.imagePullSerial"))...).orImplying(true),
		variable("kube_asymmetric_encryption_algorithm", text, at(Cluster, "encryptionAlgorithm")).orImplying("RSA-2048"),
		variable("kube_cert_validity_period", text, at(Cluster, "certificateValidityPeriod")).orImplying("8760h"),
		variable("kube_ca_cert_validity_period", text, at(Cluster, "caCertificateValidityPeriod")).orImplying("87600h"),
	), []row{
		variable("kube_profiling", boolean, apiFlag("profiling"), controllerFlag("profiling")).or(false),
		onlyIf("a scheduler that Kubespray 2.21 did not set up", func(b *builder) bool {
			return !b.site.OlderKubespray() || b.present(schedulerFlag("profiling")) != nil
		}).over(variable("kube_profiling", boolean, schedulerFlag("profiling")).or(false))[0],
		variable("tls_min_version", text, append(allThree("tls-min-version"), at(Kubelet, "tlsMinVersion"))...),
		variable("tls_cipher_suites", list, append(allThree("tls-cipher-suites"), at(Kubelet, "tlsCipherSuites"))...),
	})
}

func apiServerRows() []row {
	return []row{
		variable("kube_apiserver_node_port_range", text, apiFlag("service-node-port-range")).orImplying("30000-32767"),
		variable("kube_apiserver_bind_address", text, apiFlag("bind-address")).or("::"),
		variable("kube_apiserver_request_timeout", text, apiFlag("request-timeout")).orImplying("1m0s"),
		variable("kube_apiserver_etcd_compaction_interval", text, apiFlag("etcd-compaction-interval")).orImplying("5m0s"),
		variable("kube_apiserver_pod_eviction_not_ready_timeout_seconds", number, apiFlag("default-not-ready-toleration-seconds")).orImplying(300),
		variable("kube_apiserver_pod_eviction_unreachable_timeout_seconds", number, apiFlag("default-unreachable-toleration-seconds")).orImplying(300),
		variable("kube_apiserver_storage_backend", text, apiFlag("storage-backend")).orImplying("etcd3"),
		variable("kube_apiserver_service_account_lookup", boolean, apiFlag("service-account-lookup")).orImplying(true).omitting(false).
			noting("Kubespray leaves the flag out for false, which the API server takes for true; such a cluster stays as it is."),
		whereWritten(variable("kube_apiserver_count", number, apiFlag("apiserver-count")).keptIfAdopted()),
		variable("kube_api_aggregator_routing", boolean, apiFlag("enable-aggregator-routing")).orImplying(false),
		variable("kube_api_runtime_config", list, apiFlag("runtime-config")),
		variable("kubelet_preferred_address_types", list, apiFlag("kubelet-preferred-address-types")).or("InternalDNS,InternalIP,Hostname,ExternalDNS,ExternalIP"),
		variable("event_ttl_duration", text, apiFlag("event-ttl")).orImplying("1h0m0s"),
	}
}

func controllerRows() []row {
	return []row{
		variable("kube_controller_manager_bind_address", text, controllerFlag("bind-address")).or("::"),
		variable("kube_controller_node_monitor_grace_period", text, controllerFlag("node-monitor-grace-period")).or("40s"),
		variable("kube_controller_node_monitor_period", text, controllerFlag("node-monitor-period")).orImplying("5s"),
		variable("kube_controller_terminated_pod_gc_threshold", number, controllerFlag("terminated-pod-gc-threshold")).orImplying(12500),
		variable("kube_controller_manager_leader_elect_lease_duration", text, controllerFlag("leader-elect-lease-duration")).orImplying("15s"),
		variable("kube_controller_manager_leader_elect_renew_deadline", text, controllerFlag("leader-elect-renew-deadline")).orImplying("10s"),
		variable("kubelet_flexvolumes_plugins_dir", text, controllerFlag("flex-volume-plugin-dir"), kubeletFlag("volume-plugin-dir")).keptIfAdopted(),
		rule(nodeRanges, "`--allocate-node-cidrs`, and the size of each node's range where it is on. Cilium's `cluster-pool` leaves the flag as it is, since Kubespray's releases differ.",
			"kube_network_node_prefix", "kube_network_node_prefix_ipv6", "kube_controller_manager_allocate_node_cidrs", "kube_network_plugin", "calico_ipam_host_local", "cilium_ipam_mode"),
	}
}

func nodeRanges(b *builder) {
	const ownSwitch = "kube_controller_manager_allocate_node_cidrs"
	flag, plugin := controllerFlag("allocate-node-cidrs"), b.text("kube_network_plugin")
	decider, state := ownSwitch, b.stateOf(ownSwitch)
	switch mode := b.text("cilium_ipam_mode"); {
	case state == off:
	case plugin == "calico" || plugin == "" && b.site.Kubespray:
		decider, state = "calico_ipam_host_local", b.stateOf("calico_ipam_host_local")
	case plugin == "cilium" && mode != "" && mode != "cluster-pool":
		decider, state = "cilium_ipam_mode", on
	case plugin == "cilium":
		state = unset
	}
	if state == off {
		b.want(flag, merge.Want{Variable: decider, Value: false, Mode: merge.Set, Undo: merge.KeepAdopted})
		return
	}
	if wasOff := merge.Same(b.presentText(flag), false); wasOff && state == on {
		b.remove(flag, decider)
	} else if wasOff {
		return
	}
	for _, subnet := range prefixes(b.presentText(at(Cluster, "networking.podSubnet"))) {
		size := variable("kube_network_node_prefix", number, controllerFlag("node-cidr-mask-size-ipv4")).orImplying(24)
		if subnet.Addr().Is6() {
			size = variable("kube_network_node_prefix_ipv6", number, controllerFlag("node-cidr-mask-size-ipv6")).or(120).implying(64)
		}
		// The controller manager refuses this older flag beside the others.
		if single := controllerFlag("node-cidr-mask-size"); b.present(single) != nil {
			size.places = []place{single}
		}
		b.addRow(size)
	}
}

func prefixes(commaSeparated string) []netip.Prefix {
	var all []netip.Prefix
	for text := range strings.SplitSeq(commaSeparated, ",") {
		if prefix, err := netip.ParsePrefix(strings.TrimSpace(text)); err == nil {
			all = append(all, prefix.Masked())
		}
	}
	return all
}

func extraRows() []row {
	return []row{
		variable("kube_kubeadm_apiserver_extra_args", mapping, argsOf(config.APIServerArgs)).eachFlag(),
		variable("kube_kubeadm_controller_extra_args", mapping, argsOf(config.ControllerManagerArgs)).eachFlag(),
		variable("kube_kubeadm_scheduler_extra_args", mapping, argsOf(config.SchedulerArgs)).eachFlag(),
		variable("ssl_ca_dirs", caVolumes, apiVolumes).eachVolume(),
		variable("apiserver_extra_volumes", items, apiVolumes).eachVolume(),
		variable("controller_manager_extra_volumes", items, at(Cluster, "controllerManager.extraVolumes")).eachVolume(),
		variable("scheduler_extra_volumes", items, at(Cluster, "scheduler.extraVolumes")).eachVolume(),
		rule(addPatches, "kubeadm's patches: a list of `target`, `type` and `patch`, or the older mapping of `enabled`, `source_dir` and `dest_dir`.", "kubeadm_patches", "kubeadm_patches_dir").onEveryNode(),
		read("Flags and feature gates that no variable set and that should be removed, as the plan spells them, or `all`.", pruneVariable),
	}
}

func caVolumes(value any) (any, error) {
	dirs, err := list(value)
	all, _ := dirs.([]any)
	for i, item := range all {
		dir := item.(string)
		all[i] = volume(strings.ReplaceAll(strings.TrimPrefix(dir, "/"), "/", "-"), dir, dir, true, "")
	}
	return all, err
}

func certificateRows() []row {
	served := []place{at(Cluster, "apiServer.certSANs"), at(APIServerCert, "names")}
	etcd := []place{at(Cluster, "etcd.local.serverCertSANs"), at(Cluster, "etcd.local.peerCertSANs"), at(EtcdServerCert, "names"), at(EtcdPeerCert, "names")}
	balancer := func(value any) (any, error) {
		fields, err := mapping(value)
		if err != nil {
			return nil, err
		}
		return subjectNames(merge.At("address").Get(fields))
	}
	// Kubespray's defaults hold these names too, and clients' kubeconfigs do.
	return slices.Concat([]row{
		variable("supplementary_addresses_in_ssl_keys", subjectNames, served...).eachMember(),
		variable("apiserver_sans", subjectNames, served...).eachMember().keptIfAdopted(),
		variable("kube_vip_address", subjectNames, served...).eachMember().keptIfAdopted(),
		variable("loadbalancer_apiserver", balancer, served...).eachMember().keptIfAdopted(),
		variable("apiserver_loadbalancer_domain_name", subjectNames, served...).eachMember().keptIfAdopted(),
	}, onlyIf("kubeadm's etcd", (*builder).stackedEtcd).over(
		variable("etcd_cert_alt_names", subjectNames, etcd...).eachMember().keptIfAdopted(),
		variable("etcd_cert_alt_ips", subjectNames, etcd...).eachMember(),
	))
}
