package inventory

import (
	"cmp"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
)

func kubeletRows() []row {
	field := func(name string, as kind, dotted string) row { return variable(name, as, at(Kubelet, dotted)) }
	isWorker := func(b *builder) bool { return b.inGroup("kube_node") }
	return slices.Concat([]row{
		rule(clusterDNS, "Kubelet `clusterDNS`. On a Kubespray cluster, CoreDNS is at the third service address unless `skydns_server` says otherwise.",
			"dns_mode", "enable_nodelocaldns", "nodelocaldns_ip", "skydns_server", "skydns_server_secondary", "manual_dns_server").onEveryNode(),
		field("kubelet_max_pods", number, "maxPods").orImplying(110),
		field("kubelet_pod_pids_limit", number, "podPidsLimit").orImplying(-1),
		field("kubelet_status_update_frequency", text, "nodeStatusUpdateFrequency").or("10s"),
		field("kubelet_fail_swap_on", boolean, "failSwapOn").orImplying(true),
		rule(swapBehavior, "Kubelet `memorySwap.swapBehavior`, where `kubelet_fail_swap_on` is false. It is `LimitedSwap` by default where the kubelet can do that: with cgroup v2, and the feature gate `NodeSwap` before 1.30. Setting it also switches that gate on.", "kubelet_swap_behavior").onEveryNode(),
		field("kubelet_authentication_token_webhook", boolean, "authentication.webhook.enabled").or(true),
		field("kubelet_authorization_mode_webhook", either("Webhook", "AlwaysAllow"), "authorization.mode").or("Webhook"),
		field("kubelet_enforce_node_allocatable", words, "enforceNodeAllocatable"),
		field("kubelet_logfiles_max_nr", number, "containerLogMaxFiles").orImplying(5),
		field("kubelet_logfiles_max_size", text, "containerLogMaxSize").orImplying("10Mi"),
		field("kubelet_bind_address", text, "address").keptIfAdopted(),
		field("kube_read_only_port", number, "readOnlyPort").orImplying(0),
		field("kubelet_healthz_port", number, "healthzPort").or(10248),
		field("kubelet_healthz_bind_address", text, "healthzBindAddress").or("127.0.0.1"),
		field("kubelet_protect_kernel_defaults", boolean, "protectKernelDefaults").or(true).implying(false),
		field("kubelet_rotate_certificates", boolean, "rotateCertificates").or(true).implying(false),
		field("kubelet_rotate_server_certificates", boolean, "serverTLSBootstrap").implying(false),
		rule(trustKubelets, "API server `--kubelet-certificate-authority`. Something must approve the kubelets' requests.", "kubelet_rotate_server_certificates"),
		rule(resolverFile, "Kubelet `resolvConf`. On Ubuntu and Fedora, Kubespray overrules the variable with systemd-resolved's file, and that stays.", "kube_resolv_conf").onEveryNode(),
		field("kubelet_event_record_qps", number, "eventRecordQPS").or(50).omitting(0),
		field("kubelet_shutdown_grace_period", text, "shutdownGracePeriod").or("60s"),
		field("kubelet_shutdown_grace_period_critical_pods", text, "shutdownGracePeriodCriticalPods").or("20s"),
		field("kubelet_streaming_connection_idle_timeout", text, "streamingConnectionIdleTimeout"),
		field("kubelet_image_gc_high_threshold", number, "imageGCHighThresholdPercent"),
		field("kubelet_image_gc_low_threshold", number, "imageGCLowThresholdPercent"),
		field("kubelet_max_parallel_image_pulls", number, "maxParallelImagePulls").orImplying(1),
		field("kubelet_make_iptables_util_chains", boolean, "makeIPTablesUtilChains"),
		field("kubelet_seccomp_default", boolean, "seccompDefault"),
		field("kubelet_cpu_manager_policy", text, "cpuManagerPolicy"),
		field("kubelet_cpu_manager_policy_options", textMapping, "cpuManagerPolicyOptions"),
		field("kubelet_topology_manager_policy", text, "topologyManagerPolicy"),
		field("kubelet_topology_manager_scope", text, "topologyManagerScope"),
	}, onlyIf("Kubernetes 1.35 or later", func(b *builder) bool { return b.site.Version.Minor() >= 35 }).over(
		variable("kubelet_fail_cgroup_v1", boolean, at(Kubelet, "failCgroupV1"), at(SharedKubelet, "failCgroupV1")).orImplying(true),
	), switchedBy("kubelet_tracing", at(Kubelet, "tracing")).over(
		field("kubelet_tracing_endpoint", text, "tracing.endpoint").bringing("[::]:4317"),
		field("kubelet_tracing_sampling_rate_per_million", number, "tracing.samplingRatePerMillion").bringing(100),
	), reservedRows(), []row{
		variable("kube_log_level", number, kubeletFlag("v")).or(2),
		variable("kubelet_address", list, kubeletFlag("node-ip")).keptIfAdopted(),
		rule(ownCgroups, "Kubelet `kubeletCgroups` and `--runtime-cgroups`. As in Kubespray, the variables that end in `_cgroupfs` hold with that cgroup driver.",
			"kubelet_kubelet_cgroups", "kubelet_runtime_cgroups", "kubelet_kubelet_cgroups_cgroupfs", "kubelet_runtime_cgroups_cgroupfs", "kubelet_config_extra_args_cgroupfs").onEveryNode(),
		rule(cloudProvider, "Kubelet `--cloud-provider`, for `external` or none.", "cloud_provider").onEveryNode(),
		variable("kubelet_config_extra_args", mapping, at(Kubelet, "")).eachKey(),
		variable("kubelet_custom_flags", commandLine, at(KubeletFlags, "flags")).eachFlag(),
		onlyOlder("a host in kube_node", isWorker, "kubelet_config_extra_args", variable("kubelet_node_config_extra_args", mapping, at(Kubelet, "")).eachKey()),
		onlyOlder("a host in kube_node", isWorker, "kubelet_custom_flags", variable("kubelet_node_custom_flags", commandLine, at(KubeletFlags, "flags")).eachFlag()),
		rule(dockerGate, "With `docker` or cri-dockerd's socket, from Kubernetes 1.36, the kubelet's feature gate `"+webSocketsGate+": false`.", "container_manager").onEveryNode(),
	})
}

func swapBehavior(b *builder) {
	const name, onByDefault = "kubelet_swap_behavior", 30
	if !b.isOff("kubelet_fail_swap_on") {
		return
	}
	p, nodeSwap := at(Kubelet, "memorySwap.swapBehavior"), kubeletGates[0].key("NodeSwap")
	gateIsOn := cmp.Or(b.earlierWant(nodeSwap).Value, b.present(nodeSwap), any(b.site.Version.Minor() >= onByDefault)) == true
	_, noCgroupV2 := fs.Stat(b.site.Files, "sys/fs/cgroup/cgroup.controllers")
	if given := b.text(name); given != "" {
		if b.set(p, name, given); b.site.Version.Minor() < onByDefault {
			b.bring(switchedBy(name, p), nodeSwap, true, merge.Restore)
		}
	}
	if gateIsOn && noCgroupV2 == nil {
		b.want(p, merge.Want{Variable: "kubelet_fail_swap_on", Value: "LimitedSwap", Mode: merge.Fill})
	}
}

var resolvedByDefault = regexp.MustCompile(`(?m)^ID="?(ubuntu|fedora)"?$`)

func resolverFile(b *builder) {
	const resolved = "/run/systemd/resolve/resolv.conf"
	r := variable("kube_resolv_conf", text, at(Kubelet, "resolvConf")).keptIfAdopted().onEveryNode()
	system, _ := fs.ReadFile(b.site.Files, "etc/os-release") // Without one it is neither.
	overruled := b.site.Kubespray && resolvedByDefault.Match(system) && b.present(r.places[0]) == resolved
	if given := b.text(r.name); overruled && given != "" && given != resolved {
		b.warn("%s has no effect on Ubuntu and Fedora, where Kubespray uses %s; to replace that, set resolvConf in kubelet_config_extra_args", r.name, resolved)
		return
	}
	b.addRow(r)
}

func ownCgroups(b *builder) {
	suffix := ""
	if b.site.Kubespray && b.present(at(Kubelet, "cgroupDriver")) == "cgroupfs" {
		suffix = "_cgroupfs"
		b.addRow(variable("kubelet_config_extra_args_cgroupfs", mapping, at(Kubelet, "")).eachKey())
	}
	b.addRow(variable("kubelet_kubelet_cgroups"+suffix, text, at(Kubelet, "kubeletCgroups")).keptIfAdopted())
	b.addRow(variable("kubelet_runtime_cgroups"+suffix, text, kubeletFlag("runtime-cgroups")).keptIfAdopted())
}

// words is a list whose items may also stand apart by spaces, as up to Kubespray 2.21.
func words(value any) (any, error) {
	if spelled, isText := structure(value).(string); isText {
		value = strings.Join(strings.Fields(spelled), ",")
	}
	return list(value)
}

func textMapping(value any) (any, error) {
	value, err := mapping(value)
	fields, _ := value.(map[string]any)
	texts := map[string]any{}
	for key, field := range fields {
		texts[key] = merge.Text(field)
	}
	return texts, err
}

var (
	nextFlag  = regexp.MustCompile(`\s+--`)
	wholeFlag = regexp.MustCompile(`(?s)^--?([\w.-]+)(?:(=|\s+)(.*))?$`)
)

// commandLine turns a list of flags into a mapping. As in Kubespray, an item may hold several, and quotes around a whole value go.
func commandLine(value any) (any, error) {
	all, isList := structure(value).([]any)
	if !isList {
		all = []any{value}
	}
	flags := map[string]any{}
	for _, item := range all {
		for i, piece := range nextFlag.Split(strings.TrimSpace(merge.Text(item)), -1) {
			if i > 0 {
				piece = "--" + piece
			}
			match := wholeFlag.FindStringSubmatch(piece)
			if match == nil {
				return nil, fmt.Errorf("must list flags such as --name=value, not %q", piece)
			}
			text := match[3]
			if match[2] == "" {
				text = "true"
			} else if quote := text[:min(1, len(text))]; len(text) > 1 && (quote == `"` || quote == "'") && strings.Index(text[1:], quote) == len(text)-2 {
				text = text[1 : len(text)-1]
			}
			earlier, _ := flags[match[1]].([]any)
			flags[match[1]] = append(earlier, text)
		}
	}
	return flags, nil
}

func cloudProvider(b *builder) {
	switch flag, provider := kubeletFlag("cloud-provider"), b.text("cloud_provider"); {
	case provider == "external":
		b.set(flag, "cloud_provider", provider)
	case provider == "" && b.isSet("cloud_provider") && b.site.Kubespray:
		b.remove(flag, "cloud_provider")
	}
}

func trustKubelets(b *builder) {
	const name = "kubelet_rotate_server_certificates"
	switch flag := apiFlag("kubelet-certificate-authority"); b.stateOf(name) {
	case on:
		b.want(flag, merge.Want{Variable: name, Value: b.certDir() + "/ca.crt", Mode: merge.Fill})
	case off:
		b.remove(flag, name)
	}
}
