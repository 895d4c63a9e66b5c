package inventory

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// These hold variables to what they mean in Kubespray's releases.

const amounts = `{system_reserved: false, system_memory_reserved: 8Gi, kube_memory_reserved: 1Gi, kube_master_memory_reserved: 2Gi, eviction_hard: {memory.available: 1Gi},
  eviction_hard_control_plane: {memory.available: 2Gi}, kubelet_node_custom_flags: [--a=b], kubelet_node_config_extra_args: {maxPods: 9}, group_names: [kube_node]}`

func TestReservedAmountsFollowTheRelease(t *testing.T) {
	state := func(site *fakeSite) string {
		site.run(variables(t, amounts))
		return fmt.Sprint(site.get(at(Kubelet, "kubeReserved.memory")), " ", site.get(at(Kubelet, "systemReserved.memory")), " ", site.get(at(Kubelet, "evictionHard")),
			" ", site.get(kubeletFlag("a")), " ", site.get(at(Kubelet, "maxPods")))
	}
	assert.Equal(t, "2Gi <nil> map[memory.available:2Gi] [b] 9", state(newSite(t, true).older()))
	assert.Equal(t, "1Gi <nil> map[memory.available:1Gi] [b] 9", state(newSite(t, true).older().worker()))
	assert.Equal(t, "1Gi 8Gi map[memory.available:1Gi] <nil> 110", state(newSite(t, true)))
	assert.Equal(t, "2Gi 8Gi map[memory.available:2Gi] [b] 9", state(newSite(t, false)))
	assert.Contains(t, fmt.Sprint(newSite(t, true).run(variables(t, amounts)).Findings), "kube_master_memory_reserved has no effect, since Kubespray has not read it since 2.27")

	site := newSite(t, true).older()
	site.put(at(Kubelet, "systemReservedCgroup"), "/system.slice")
	site.put(at(Kubelet, "systemReserved.memory"), "256Mi")
	assert.Empty(t, changed(site.run(variables(t, `{system_reserved: true, system_memory_reserved: 8Gi, eviction_hard: {memory.available: 1Gi}}`))))
}

func TestRepeatedFlags(t *testing.T) {
	const plugins = `{kube_apiserver_enable_admission_plugins: [NodeRestriction], kube_kubeadm_apiserver_extra_args: {enable-admission-plugins: DenyServiceExternalIPs}}`
	for _, c := range []struct {
		variables, flag string
		older           bool
		present, want   []any
	}{
		{plugins, "enable-admission-plugins", false, nil, []any{"NodeRestriction,DenyServiceExternalIPs"}},
		{plugins, "enable-admission-plugins", false, []any{"NodeRestriction", "DenyServiceExternalIPs"}, []any{"NodeRestriction", "DenyServiceExternalIPs"}},
		{plugins, "enable-admission-plugins", true, []any{"DenyServiceExternalIPs"}, []any{"DenyServiceExternalIPs"}},
		{plugins, "enable-admission-plugins", true, []any{"NodeRestriction"}, []any{"NodeRestriction,DenyServiceExternalIPs"}},
		{`{kube_kubeadm_apiserver_extra_args: {authorization-mode: Webhook}}`, "authorization-mode", false, []any{"Node,RBAC"}, []any{"Node,RBAC,Webhook"}},
		{`{kube_kubeadm_apiserver_extra_args: {authorization-mode: "Webhook,Node,RBAC"}}`, "authorization-mode", false, []any{"Node,RBAC"}, []any{"Webhook,Node,RBAC"}},
		{`{kube_api_runtime_config: [a=true, b=true], kube_kubeadm_apiserver_extra_args: {runtime-config: a=false}}`, "runtime-config", false, nil, []any{"b=true,a=false"}},
		{`{kube_feature_gates: [A=true], kube_kubeadm_apiserver_extra_args: {feature-gates: B=false}}`, gatesFlag, false, nil, []any{"A=true,B=false"}},
		{`{kube_feature_gates: [A=true], kube_kubeadm_apiserver_extra_args: {feature-gates: B=false}}`, gatesFlag, false, []any{"B=false", "A=true"}, []any{"B=false", "A=true"}},
		{`{kube_feature_gates: [A=true], kube_kubeadm_apiserver_extra_args: {feature-gates: B=false}}`, gatesFlag, true, []any{"A=true"}, []any{"A=true"}},
		{`{kube_profiling: false, kube_kubeadm_apiserver_extra_args: {profiling: false}}`, "profiling", false, []any{"False", "False"}, []any{"False", "False"}},
		{`{kube_kubeadm_apiserver_extra_args: {event-ttl: 2h}}`, "event-ttl", false, []any{"2h", "1h0m0s"}, []any{"2h", "1h0m0s"}},
		// kubeadm sorts the two, which would put Kubespray's last.
		{`{kube_kubeadm_apiserver_extra_args: {event-ttl: 168h}}`, "event-ttl", false, []any{"168h", "1h0m0s"}, []any{"168h"}},
	} {
		site := newSite(t, true)
		if c.older {
			site.older()
		}
		if c.present != nil {
			site.put(apiFlag(c.flag), c.present)
		}
		site.run(variables(t, c.variables))
		assert.Equal(t, c.want, site.get(apiFlag(c.flag)), "%s over %v", c.variables, c.present)
	}

	site := newSite(t, true).older().worker()
	site.run(variables(t, `{group_names: [kube_node], kubelet_custom_flags: [--node-labels=a=b], kubelet_node_custom_flags: [--node-labels=c=d]}`))
	assert.Equal(t, []any{"a=b", "c=d"}, site.get(kubeletFlag("node-labels")))
}

func TestAnExtraFieldThatKubesprayOverruledStaysWithoutEffect(t *testing.T) {
	site, extra := newSite(t, true), `{kubelet_config_extra_args: {maxParallelImagePulls: 5, shutdownGracePeriod: 2m}}`
	site.put(at(Kubelet, "maxParallelImagePulls"), 1)
	site.put(at(Kubelet, "shutdownGracePeriod"), "60s")
	site.addFile("etc/kubernetes/kubelet-config.yaml", "maxParallelImagePulls: 5\nshutdownGracePeriod: 60s\nmaxParallelImagePulls: 1\n")
	assert.Contains(t, site.run(variables(t, extra)).Findings[0].Message, "kubelet_config_extra_args.maxParallelImagePulls has no effect")
	site.addFile("etc/kubernetes/kubelet-config.yaml", "maxParallelImagePulls: 1\n")
	assert.Empty(t, changed(site.run(variables(t, extra))))
	assert.Equal(t, "1 2m", fmt.Sprint(site.get(at(Kubelet, "maxParallelImagePulls")), " ", site.get(at(Kubelet, "shutdownGracePeriod"))))
}

func TestFeatureGatesKeepThoseThatNoListNamed(t *testing.T) {
	for _, kubespray := range []bool{true, false} {
		site := newSite(t, kubespray)
		site.put(apiFlag(gatesFlag), []any{"Z=true"})
		site.put(at(Kubelet, "featureGates.Z"), true)
		assert.Equal(t, []string{"featureGates.Z"}, site.run(variables(t, `{kube_feature_gates: [A=true, B=false], kube_oidc_auth: false, authorization_modes: [Node, RBAC], kube_profiling: false,
  kube_api_anonymous_auth: true, kube_apiserver_request_timeout: 1m}`)).Unexplained)
		site.run(variables(t, `{kube_feature_gates: [B=false]}`))
		assert.Equal(t, []any{"Z=true,B=false"}, site.get(apiFlag(gatesFlag)))
		assert.Equal(t, map[string]any{"B": false, "Z": true}, site.get(at(Kubelet, "featureGates")))
		site.run(variables(t, `{refit_prune: [featureGates.Z]}`))
		assert.Nil(t, site.get(apiFlag(gatesFlag)))
		assert.Nil(t, site.get(at(Kubelet, "featureGates")))
	}
}

func TestARecordOfWholeListsOfGatesStillHolds(t *testing.T) {
	site := newSite(t, true)
	site.put(apiFlag(gatesFlag), []any{"B=true,A=true"})
	site.put(at(Kubelet, "featureGates"), map[string]any{"A": true, "B": true})
	delete(site.Documents, SharedKubelet)
	require.NoError(t, json.Unmarshal([]byte(`{"kubeadm-config": [{"path": [".apiServer", ".extraArgs", "-feature-gates"], "variable": "kube_apiserver_feature_gates"}],
		"kubelet": [{"path": [".featureGates"], "variable": "kubelet_feature_gates"}]}`), &site.Record))
	assert.Empty(t, changed(site.run(variables(t, `{kube_apiserver_feature_gates: [B=true, A=true], kubelet_feature_gates: [B=true, A=true]}`))))
	site.run(variables(t, `{kube_apiserver_feature_gates: [A=true]}`))
	assert.Equal(t, []any{"A=true"}, site.get(apiFlag(gatesFlag)))
	assert.Nil(t, site.get(at(Kubelet, "featureGates")))
}

func TestDockerGetsItsGateFrom136(t *testing.T) {
	site, inventory := newSite(t, true).worker(), variables(t, `{container_manager: docker, kube_feature_gates: [A=true, ExtendWebSocketsToKubelet=true]}`)
	site.Version = version.MustParse("1.36.1")
	site.run(inventory)
	assert.Equal(t, map[string]any{"A": true, webSocketsGate: false}, site.get(at(Kubelet, "featureGates")))

	site = newSite(t, false).worker()
	site.Version, site.RuntimeSocket = version.MustParse("1.35.0"), "unix:///var/run/cri-dockerd.sock"
	assert.Empty(t, changed(site.run(Overlay{})))
	site.Version = version.MustParse("1.36.1")
	site.run(Overlay{})
	assert.Equal(t, map[string]any{webSocketsGate: false}, site.get(at(Kubelet, "featureGates")))
}

func TestAdmissionFilesAreOnlyForPluginsWithSettings(t *testing.T) {
	const dir, plugins = "etc/kubernetes/admission-controls/", `kube_apiserver_admission_control_config_file: true, kube_apiserver_enable_admission_plugins: [EventRateLimit, ResourceQuota, PodNodeSelector, PodSecurity],
  kube_apiserver_admission_event_rate_limits: {b: {type: User, qps: 1, burst: 2}, a: {type: Server, qps: 1, burst: 2}}`
	const selector = "kube_apiserver_admission_plugins_podnodeselector_default_node_selector: a=b"
	built := func() *fakeSite {
		site := newSite(t, true).older()
		site.put(apiFlag("enable-admission-plugins"), []any{"EventRateLimit,ResourceQuota,PodNodeSelector,PodSecurity"})
		site.put(sideFileFlags[admission], []any{"/etc/kubernetes/admission-controls.yaml"})
		site.put(apiVolumes.item("admission-control-configs"), volume("admission-control-configs", "/"+dir, configDir, false, ""))
		site.addFile(dir+"admission-controls.yaml", "plugins: [{name: EventRateLimit, path: /etc/kubernetes/eventratelimit.yaml}, {name: PodSecurity, path: /etc/kubernetes/podsecurity.yaml}]")
		site.addFile(dir+"eventratelimit.yaml", "limits: [{type: User, qps: 1, burst: 2}, {type: Server, qps: 1, burst: 2}]")
		site.addFile(dir+"podsecurity.yaml", "# Nothing.")
		return site
	}
	assert.Empty(t, changed(built().run(variables(t, "{"+plugins+"}"))))

	site := built()
	site.run(variables(t, "{"+plugins+", "+selector+"}"))
	assert.Contains(t, site.file("admission-controls/admission-controls.yaml"), "PodNodeSelector")
	assert.NotContains(t, site.file("admission-controls/admission-controls.yaml"), "ResourceQuota")

	site = built()
	site.addFile(dir+"podnodeselector.yaml", "podNodeSelectorPluginConfig: {clusterDefaultNodeSelector: a=b}")
	outcome := site.run(variables(t, "{"+plugins+", "+selector+"}"))
	assert.Empty(t, changed(outcome), "Kubespray wrote the file and never listed it")
	assert.Contains(t, outcome.Findings[0].Message, configuredPlugins)
	assert.NotEmpty(t, changed(site.run(variables(t, "{"+plugins+", "+selector+", "+configuredPlugins+": [PodNodeSelector]}"))))
}

func TestAVariableThatCannotBeEvaluatedMattersOnlyWhereItIsUsed(t *testing.T) {
	for _, c := range []struct {
		name, others                       string
		controlPlane, worker, whenUpgraded bool
	}{
		{"kube_vip_interface", `{kube_vip_enabled: true}`, true, false, false},
		{"kube_vip_interface", `{kube_vip_enabled: false}`, false, false, false},
		{"kube_oidc_client_id", `{}`, false, false, false},
		{"supplementary_addresses_in_ssl_keys", `{}`, true, false, false},
		{"kubeadm_patches", `{}`, true, false, false},
		{"kubeadm_init_phases_skip", `{}`, true, false, false},
		{"kube_feature_gates", `{}`, true, true, true},
		{"node_labels", `{}`, true, true, true},
		{"kube_version", `{}`, true, true, true},
		{"drain_nodes", `{}`, true, true, true},
		{"kubelet_download_url", `{}`, false, false, true},
		{"kubelet_binary_checksum", `{}`, false, false, false},
		{"kube_override_hostname", `{}`, false, false, false},
	} {
		refused := func(site *fakeSite) bool {
			outcome, err := variables(t, c.others).Apply(site.Site, Unresolved{c.name: "'x' is undefined"})
			require.NoError(t, err)
			assert.Equal(t, len(outcome.Findings) > 0 && outcome.Findings[0].Blocking, outcome.LabelsAndTaints.Incomplete)
			return outcome.LabelsAndTaints.Incomplete
		}
		upgraded := newSite(t, true).worker()
		upgraded.Downloads = true
		assert.Equal(t, []bool{c.controlPlane, c.worker, c.whenUpgraded}, []bool{refused(newSite(t, true)), refused(newSite(t, true).worker()), refused(upgraded)}, c.name)
	}
}

func TestTheOlderEtcdSwitchOverrulesTheType(t *testing.T) {
	outcome := newSite(t, true).run(variables(t, `{etcd_kubeadm_enabled: true, etcd_deployment_type: host}`))
	assert.Empty(t, outcome.Findings)
	assert.Empty(t, changed(outcome))
}

func TestDeletingEtcdVersionHandsEtcdBackToKubeadm(t *testing.T) {
	tag := at(Cluster, "etcd.local.imageTag")
	for kubespray, want := range map[bool]any{false: nil, true: "v3.5.32"} {
		site := newSite(t, kubespray)
		site.run(Overlay{"etcd_version": "3.5.32"})
		assert.Equal(t, "v3.5.32", site.get(tag))
		site.run(Overlay{})
		assert.Equal(t, want, site.get(tag))
	}
}

func TestKubeVIPImage(t *testing.T) {
	const plain = "ghcr.io/kube-vip/kube-vip:v0.8.0"
	for given, want := range map[string]string{
		`kube_vip_version: 0.8.0`:                               plain,
		`github_image_repo: ghcr.io`:                            plain,
		`kube_vip_version: 1.0.3`:                               "ghcr.io/kube-vip/kube-vip-iptables:v1.0.3",
		`github_image_repo: mirror.example`:                     "mirror.example/kube-vip/kube-vip:v0.8.0",
		`github_image_repo: m.example, kube_vip_version: 1.0.3`: "m.example/kube-vip/kube-vip-iptables:v1.0.3",
		`github_image_repo: a, kube_vip_image_repo: b/vip`:      "b/vip:v0.8.0",
	} {
		site := newSite(t, true)
		site.run(variables(t, `{kube_vip_enabled: true, kube_vip_version: 0.8.0}`))
		site.put(vipEnv("lb_fwdmethod"), []any{"masquerade"})
		site.run(variables(t, `{kube_vip_enabled: true, kube_vip_lb_fwdmethod: masquerade, `+given+`}`))
		assert.Equal(t, want, site.get(vipContainer.key("image")), given)
	}
}

func TestSwapGetsOnlyABehaviorThatTheKubeletCanStartWith(t *testing.T) {
	for _, c := range []struct {
		version, more string
		cgroupV2      bool
		want          string
	}{
		{"1.28.6", "", true, "<nil> <nil>"},
		{"1.28.6", "kubelet_feature_gates: [NodeSwap=true]", true, "LimitedSwap true"},
		{"1.28.6", "kubelet_swap_behavior: LimitedSwap", true, "LimitedSwap true"},
		{"1.33.4", "", true, "LimitedSwap <nil>"},
		{"1.33.4", "kubelet_feature_gates: [NodeSwap=false]", true, "<nil> false"},
		{"1.33.4", "", false, "<nil> <nil>"},
	} {
		site := newSite(t, true).worker()
		if site.Version = version.MustParse(c.version); c.cgroupV2 {
			site.addFile("sys/fs/cgroup/cgroup.controllers", "cpu")
		}
		site.run(variables(t, "{kubelet_fail_swap_on: false, "+c.more+"}"))
		assert.Equal(t, c.want, fmt.Sprint(site.get(at(Kubelet, "memorySwap.swapBehavior")), " ", site.get(at(Kubelet, "featureGates.NodeSwap"))), c)
	}
}

func TestWhatKubesprayOverrulesOrOmitsStays(t *testing.T) {
	site := newSite(t, true)
	site.addFile("etc/os-release", "NAME=Ubuntu\nID=ubuntu\n")
	site.put(at(Kubelet, "resolvConf"), "/run/systemd/resolve/resolv.conf")
	site.put(at(Kubelet, "cgroupDriver"), "cgroupfs")
	inventory := variables(t, `{kube_resolv_conf: /etc/resolv.conf, kubelet_runtime_cgroups: /a, kubelet_event_record_qps: 0, kube_apiserver_service_account_lookup: false, kube_apiserver_count: 3}`)
	assert.Empty(t, changed(site.run(inventory)))

	site.Kubespray = false
	site.run(inventory)
	assert.Equal(t, []any{"/etc/resolv.conf", []any{"/a"}, 0.0, []any{"false"}},
		[]any{site.get(at(Kubelet, "resolvConf")), site.get(kubeletFlag("runtime-cgroups")), site.get(at(Kubelet, "eventRecordQPS")), site.get(apiFlag("service-account-lookup"))})
}

func TestValuesAreSpelledAsKubesprayDoes(t *testing.T) {
	var overlay Overlay
	require.NoError(t, json.Unmarshal([]byte(`{"node_labels": {"a": true, "b": null, "c": 1.0, "d": "true"}, "kube_cpu_reserved": 1.0,
		"kubelet_config_extra_args": {"memoryThrottlingFactor": 1.0, "maxPods": 9}, "kubelet_enforce_node_allocatable": "pods kube-reserved"}`), &overlay))
	site := newSite(t, true)
	assert.Equal(t, map[string]string{"a": "True", "b": "None", "c": "1.0", "d": "true"}, site.run(overlay).LabelsAndTaints.Labels)
	assert.Equal(t, map[string]string{"a": "true", "b": "", "c": "1.0", "d": "true"}, newSite(t, false).run(overlay).LabelsAndTaints.Labels)
	assert.Equal(t, "1.0", site.get(at(Kubelet, "kubeReserved.cpu")))
	assert.True(t, merge.Same(1.0, site.get(at(Kubelet, "memoryThrottlingFactor"))))
	assert.Equal(t, []any{"pods", "kube-reserved"}, site.get(at(Kubelet, "enforceNodeAllocatable")))
}

func TestWhatTheVersionCannotDoIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{podsecuritypolicy_enabled: true}`: "has no PodSecurityPolicy",
		`{kubeadm_version: v1.32.3}`:        "kubeadm_version is v1.32.3",
		`{cloud_provider: aws}`:             "has not included since 1.27",
		`{kube_vip_enabled: true, kube_vip_arp_enabled: true, kube_proxy_mode: ipvs}`:                              "kube_proxy_strict_arp",
		`{kube_vip_enabled: true, kube_vip_bgp_enabled: true, kube_vip_bgp_sourceip: a, kube_vip_bgp_sourceif: b}`: "takes only one",
	} {
		site := newSite(t, true)
		site.Downloads = true
		site.put(kubeletFlag("cloud-provider"), []any{"aws"})
		outcome, err := variables(t, text).Apply(site.Site, nil)
		require.NoError(t, err)
		require.Len(t, outcome.Findings, 1, text)
		assert.True(t, outcome.Findings[0].Blocking, text)
		assert.Contains(t, outcome.Findings[0].Message, want)
	}
}

func TestANetworkPluginCanReplaceKubeProxy(t *testing.T) {
	for replacement, want := range map[ProxyReplacement]bool{
		{ByCalico: true}: true, {NetworkPlugin: "cilium", ByCilium: "strict"}: true, {NetworkPlugin: "cilium", ByCilium: "true"}: true,
		{NetworkPlugin: "cilium", ByCilium: "partial", ByCalico: true}: false, {NetworkPlugin: "kube-router", ByKubeRouter: true}: true,
	} {
		assert.Equal(t, want, len(Settings{ProxyReplacement: replacement}.skipPhases()) > 0, replacement)
	}
}
