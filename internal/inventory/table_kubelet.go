package inventory

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/merge"
)

func kubeletRows() []row {
	field := func(name string, as kind, dotted string) row { return variable(name, as, at(Kubelet, dotted)) }
	swapping := &gate{variable: "kubelet_fail_swap_on", when: "not kubelet_fail_swap_on", state: func(b *builder) state {
		return map[bool]state{true: on, false: moot}[b.isOff("kubelet_fail_swap_on")]
	}}
	onControlPlane := onlyIf("a control-plane node", func(b *builder) bool { return b.site.Address != "" })
	onWorker := onlyIf("a host in kube_node", func(b *builder) bool { return b.inGroup("kube_node") })
	return slices.Concat([]row{
		rule(clusterDNS, "Kubelet `clusterDNS`. On Kubespray's layout CoreDNS is at the third service address unless `skydns_server` says otherwise.",
			"dns_mode", "enable_nodelocaldns", "nodelocaldns_ip", "skydns_server", "skydns_server_secondary", "manual_dns_server"),
		variable("kubelet_feature_gates", gates, at(Kubelet, "featureGates"), at(SharedKubelet, "featureGates")),
		field("kubelet_max_pods", number, "maxPods").orImplying(110),
		field("kubelet_pod_pids_limit", number, "podPidsLimit").orImplying(-1),
		field("kubelet_status_update_frequency", text, "nodeStatusUpdateFrequency").or("10s"),
		field("kubelet_fail_swap_on", boolean, "failSwapOn").orImplying(true),
		field("kubelet_authentication_token_webhook", boolean, "authentication.webhook.enabled").or(true),
		field("kubelet_authorization_mode_webhook", either("Webhook", "AlwaysAllow"), "authorization.mode").or("Webhook"),
		field("kubelet_enforce_node_allocatable", list, "enforceNodeAllocatable"),
		field("kubelet_logfiles_max_nr", number, "containerLogMaxFiles").orImplying(5),
		field("kubelet_logfiles_max_size", text, "containerLogMaxSize").orImplying("10Mi"),
		field("kubelet_bind_address", text, "address").keptIfAdopted(),
		field("kube_read_only_port", number, "readOnlyPort").orImplying(0),
		field("kubelet_healthz_port", number, "healthzPort").or(10248),
		field("kubelet_healthz_bind_address", text, "healthzBindAddress").or("127.0.0.1"),
		field("kubelet_kubelet_cgroups", text, "kubeletCgroups").keptIfAdopted(),
		field("kubelet_protect_kernel_defaults", boolean, "protectKernelDefaults").or(true).implying(false),
		field("kubelet_rotate_certificates", boolean, "rotateCertificates").or(true).implying(false),
		field("kubelet_rotate_server_certificates", boolean, "serverTLSBootstrap").implying(false),
		rule(trustKubelets, "API server `--kubelet-certificate-authority`. Something must approve the kubelets' requests.", "kubelet_rotate_server_certificates"),
		field("eviction_hard", mapping, "evictionHard"),
		field("kube_resolv_conf", text, "resolvConf").keptIfAdopted(),
		field("kubelet_event_record_qps", number, "eventRecordQPS").or(50),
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
	), swapping.over(
		field("kubelet_swap_behavior", text, "memorySwap.swapBehavior").bringing("LimitedSwap"),
	), switchedBy("kubelet_tracing", at(Kubelet, "tracing")).over(
		field("kubelet_tracing_endpoint", text, "tracing.endpoint").bringing("[::]:4317"),
		field("kubelet_tracing_sampling_rate_per_million", number, "tracing.samplingRatePerMillion").bringing(100),
	), reservedRows("kube", "100m", "256Mi", onControlPlane), reservedRows("system", "500m", "512Mi", onControlPlane), onControlPlane.over(
		field("eviction_hard_control_plane", mapping, "evictionHard").keptIfAdopted(),
	), []row{
		variable("kube_log_level", number, kubeletFlag("v")).or(2),
		variable("kubelet_address", list, kubeletFlag("node-ip")).keptIfAdopted(),
		variable("kubelet_runtime_cgroups", text, kubeletFlag("runtime-cgroups")).keptIfAdopted(),
		rule(cloudProvider, "Kubelet `--cloud-provider`, for `external` or none.", "cloud_provider"),
		variable("kubelet_config_extra_args", mapping, at(Kubelet, "")).eachKey(),
		variable("kubelet_custom_flags", commandLine, at(KubeletFlags, "flags")).eachFlag(),
	}, onWorker.over(
		variable("kubelet_node_config_extra_args", mapping, at(Kubelet, "")).eachKey(),
		variable("kubelet_node_custom_flags", commandLine, at(KubeletFlags, "flags")).eachFlag(),
	))
}

func reservedRows(scope, cpu, memory string, onControlPlane *gate) []row {
	cgroup := at(Kubelet, scope+"ReservedCgroup")
	rows := switchedBy(scope+"_reserved", cgroup).over(
		variable(scope+"_reserved_cgroups_for_service_slice", spelled(func(slice string) string { return "/" + slice }), cgroup).bringing("/"+scope+".slice"),
		variable(scope+"_reserved_cgroups", text, cgroup),
	)
	for _, amount := range [][2]string{{"cpu", cpu}, {"memory", memory}, {"ephemeral-storage", "500Mi"}, {"pid", "1000"}} {
		p, suffix := at(Kubelet, scope+"Reserved").key(amount[0]), strings.ReplaceAll(amount[0], "-", "_")+"_reserved"
		rows = append(rows, variable(scope+"_"+suffix, text, p).or(amount[1]))
		rows = append(rows, onControlPlane.over(variable(scope+"_master_"+suffix, text, p).or(amount[1]))...)
	}
	return rows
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
	case provider == "" && b.isSet("cloud_provider"):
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
