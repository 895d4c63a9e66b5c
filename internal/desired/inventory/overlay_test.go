package inventory

import (
	"encoding/base64"
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

func TestValuesReachTheirPlaces(t *testing.T) {
	for _, c := range []struct {
		variables string
		place     place
		want      any
	}{
		{`{kube_apiserver_request_timeout: 60s}`, apiFlag("request-timeout"), []any{"1m0s"}},
		{`{kube_apiserver_request_timeout: 2m, kube_kubeadm_apiserver_extra_args: {--request-timeout: 10s}}`, apiFlag("request-timeout"), []any{"10s"}},
		{`{kube_kubeadm_apiserver_extra_args: {profiling: null}}`, apiFlag("profiling"), nil},
		{`{kube_kubeadm_apiserver_extra_args: {x: ["$(a)", "{{ b }}"]}}`, apiFlag("x"), []any{"$(a)", "{{ b }}"}},
		{`{etcd_quota_backend_bytes: 8589934592}`, etcdFlag("quota-backend-bytes"), []any{"8589934592"}},
		{`{kube_profiling: "yes"}`, apiFlag("profiling"), []any{"true"}},
		{`{kube_feature_gates: [A=true], kube_scheduler_feature_gates: [B=false]}`, schedulerFlag("feature-gates"), []any{"B=false"}},
		{`{kube_feature_gates: [A=true], kubelet_feature_gates: []}`, at(Kubelet, "featureGates"), map[string]any{"A": true}},
		{`{kubelet_max_pods: "200"}`, at(Kubelet, "maxPods"), 200.0},
		{`{kube_cpu_reserved: 1, kubelet_config_extra_args: {kubeReserved: {pid: "5"}}}`, at(Kubelet, "kubeReserved"), map[string]any{"pid": "5"}},
		{`{kube_cpu_reserved: 1, kube_master_cpu_reserved: 2}`, at(Kubelet, "kubeReserved.cpu"), "1"},
		{`{kubelet_enforce_node_allocatable: '""'}`, at(Kubelet, "enforceNodeAllocatable"), nil},
		{`{kubelet_custom_flags: ["--a='x<1' --b y z"]}`, kubeletFlag("a"), []any{"x<1"}},
		{`{kubelet_custom_flags: ["--a='x<1' --b y z"]}`, kubeletFlag("b"), []any{"y z"}},
		{`{kube_proxy_nodeport_addresses: "[10.0.0.0/8]"}`, at(Proxy, "nodePortAddresses"), []any{"10.0.0.0/8"}},
		{`{kube_proxy_nodeport_addresses: "[::1/128]"}`, at(Proxy, "nodePortAddresses"), []any{"::1/128"}},
		{`{kube_proxy_nodeport_addresses: "[]"}`, at(Proxy, "nodePortAddresses"), []any{}},
		{`{etcd_version: 3.5.26}`, at(Cluster, "etcd.local.imageTag"), "v3.5.26"},
		{`{dns_mode: coredns_dual}`, at(Kubelet, "clusterDNS"), []any{"10.233.0.3", "10.233.0.4"}},
		{`{dns_mode: coredns, enable_nodelocaldns: "True"}`, at(SharedKubelet, "clusterDNS"), []any{"169.254.25.10"}},
		{`{kube_network_plugin: calico, calico_ipam_host_local: false, kube_network_node_prefix: 25}`, controllerFlag("node-cidr-mask-size-ipv4"), nil},
		{`{kube_network_plugin: flannel, kube_network_node_prefix: 25}`, controllerFlag("node-cidr-mask-size-ipv4"), []any{"25"}},
		{`{kube_apiserver_use_authentication_config_file: true, kube_api_anonymous_auth: true}`, apiFlag("anonymous-auth"), nil},
		{`{kube_vip_enabled: true, kube_vip_version: 0.8.9}`, vipEnv("vip_cidr"), []any{"32"}},
		{`{kube_vip_enabled: true, kube_vip_lb_fwdmethod: masquerade}`, vipContainer.key("image"), "ghcr.io/kube-vip/kube-vip-iptables:v1.0.3"},
	} {
		site := newSite(t, true)
		site.run(variables(t, c.variables))
		assert.Equal(t, c.want, site.get(c.place), c.variables)
	}
}

func TestBadValuesNameTheirVariable(t *testing.T) {
	for text, want := range map[string]string{
		`{etcd_version: 3.5}`:                           "etcd_version must be a full version",
		`{kube_feature_gates: [A]}`:                     "kube_feature_gates must list items such as Name=true",
		`{kube_kubeadm_scheduler_extra_args: [--v]}`:    "kube_kubeadm_scheduler_extra_args must be a mapping",
		`{kubelet_max_pods: many}`:                      "kubelet_max_pods must be a number",
		`{kubernetes_audit: perhaps}`:                   "kubernetes_audit must be true or false",
		`{supplementary_addresses_in_ssl_keys: [A_b]}`:  "neither an IP address nor",
		`{apiserver_extra_volumes: [{name: a}]}`:        "apiserver_extra_volumes[0] needs",
		`{kubeadm_patches: [{target: api, patch: {}}]}`: "kubeadm_patches[0] needs",
		`{kube_oidc_auth: true}`:                        "kube_oidc_url must be set",
		`{kube_webhook_token_auth: true}`:               "kube_webhook_token_auth_url must be set",
		`{node_taints: ["a:Never"]}`:                    "node_taints: ",
		`{node_labels: {a: "b c"}}`:                     "node_labels has a=b c",
		`{kube_nonsense: 1}`:                            "kube_nonsense is not a variable",
	} {
		_, err := variables(t, text).Apply(newSite(t, true).Site, nil)
		assert.ErrorContains(t, err, want)
	}
}

func TestWhatCannotChangeIsRefused(t *testing.T) {
	for text, refused := range map[string]string{
		`{kube_service_addresses: 10.96.0.0/12}`:              "kube_service_addresses",
		`{kube_pods_subnet: 10.244.0.0/16}`:                   "kube_pods_subnet",
		`{enable_dual_stack_networks: true}`:                  "enable_dual_stack_networks",
		`{ipv6_stack: true}`:                                  "ipv6_stack",
		`{dns_domain: other}`:                                 "dns_domain",
		`{cluster_name: other}`:                               "cluster_name",
		`{etcd_data_dir: /data}`:                              "etcd_data_dir",
		`{etcd_deployment_type: host}`:                        "etcd_deployment_type",
		`{loadbalancer_apiserver: {address: 192.0.2.99}}`:     "loadbalancer_apiserver.address",
		`{kube_apiserver_port: 443}`:                          "kube_apiserver_port",
		`{kube_override_hostname: other}`:                     "kube_override_hostname",
		`{cluster_name: other, dns_domain: cluster.local}`:    "",
		`{kube_pods_subnet_ipv6: "fd00::/64", ipv4_stack: y}`: "",
		`{etcd_data_dir: /var/lib/etcd/, ip: 192.0.2.12}`:     "",
	} {
		outcome := newSite(t, true).run(variables(t, text))
		if refused == "" {
			assert.Empty(t, outcome.Findings, text)
			continue
		}
		require.NotEmpty(t, outcome.Findings, text)
		assert.True(t, outcome.Findings[0].Blocking && outcome.Findings[0].Check == plan.ImmutableCheck, text)
		assert.Regexp(t, "^"+refused+" is ", outcome.Findings[0].Message)
	}
}

func TestAdoptedValuesReturnToKubespraysDefault(t *testing.T) {
	site := newSite(t, true)
	site.put(apiFlag("event-ttl"), []any{"2h"})
	site.put(apiFlag("request-timeout"), []any{"45s", "10s"})
	site.put(apiFlag("v"), []any{"4"})
	site.put(at(Kubelet, "maxPods"), 250)
	outcome := site.run(variables(t, `{event_ttl_duration: 2h, kubelet_max_pods: 250, kube_kubeadm_apiserver_extra_args: {request-timeout: 10s, v: 4}}`))
	assert.Len(t, changed(outcome), 1, "only the duplicate goes")
	site.run(Overlay{})
	assert.Equal(t, "[1h0m0s] [45s] <nil> 110", fmt.Sprint(site.get(apiFlag("event-ttl")), site.get(apiFlag("request-timeout")), site.get(apiFlag("v")), site.get(at(Kubelet, "maxPods"))))
}

func TestAFeatureKeepsItsOwnPaths(t *testing.T) {
	site := newSite(t, false)
	site.put(apiFlag("audit-policy-file"), []any{"/in/policy.yaml"})
	site.put(apiFlag("audit-log-path"), []any{"/in/log"})
	site.put(apiVolumes.item("mine"), volume("mine", "/etc/kubernetes/mine", "/in", false, ""))
	site.files["etc/kubernetes/mine/policy.yaml"] = &fstest.MapFile{Data: []byte("kind: Policy\nrules: [{level: None}]")}
	assert.Empty(t, changed(site.run(Overlay{"kubernetes_audit": true})))
	assert.Len(t, changed(site.run(Overlay{"kubernetes_audit": true, "audit_policy_custom_rules": "- level: Request"})), 1)
	assert.Contains(t, site.file("mine/policy.yaml"), "level: Request")
	site.run(Overlay{})
	assert.Contains(t, site.file("mine/policy.yaml"), "level: None")
}

func TestEncryptionOnlyGrows(t *testing.T) {
	site, twin := newSite(t, true), newSite(t, true)
	outcome := site.run(Overlay{encryptionSwitch: true})
	assert.Equal(t, outcome.KeyDigest, twin.run(Overlay{encryptionSwitch: true}).KeyDigest, "every node derives the same key")
	secret := merge.At("resources").First().Key("providers").First().Join(merge.At("secretbox.keys")).First().Key("secret")
	key := secret.Get(site.state()["etc/kubernetes/ssl/secrets_encryption.yaml"])
	decoded, err := base64.StdEncoding.DecodeString(key.(string))
	require.NoError(t, err)
	assert.Regexp(t, `^[!-~]{32}$`, string(decoded))

	outcome = site.run(variables(t, `{kube_encrypt_secret_data: true, kube_encrypt_token: a-key-of-sixteen, kube_encryption_algorithm: aescbc, kube_encryption_resources: [configmaps]}`))
	assert.NotEqual(t, twin.run(Overlay{encryptionSwitch: true}).KeyDigest, outcome.KeyDigest)
	assert.Contains(t, site.file("ssl/secrets_encryption.yaml"), "providers:\n  - aescbc:")
	assert.NotContains(t, fmt.Sprint(outcome.Wants), key, "the node's keys stay on the node")
	assert.Contains(t, site.run(Overlay{encryptionSwitch: false}).Findings[0].Message, "encryption stays on")
	assert.Empty(t, changed(site.run(Overlay{"refit_prune": "all"})))
	assert.Contains(t, site.file("ssl/secrets_encryption.yaml"), key)
	assert.Contains(t, site.file("ssl/secrets_encryption.yaml"), "- secrets\n  - configmaps")
	assert.NotNil(t, site.get(sideFileFlags[encryption]))
}

func TestBothShapesOfPatches(t *testing.T) {
	site := newSite(t, true)
	site.files["etc/kubernetes/patches/etcd7+merge.yaml"] = &fstest.MapFile{Data: []byte("a: b")}
	assert.Empty(t, site.run(variables(t, `{kubeadm_patches: {enabled: false}, kubeadm_patches_dir: /etc/kubernetes/patches}`)).PatchesDir)
	assert.Equal(t, "/etc/kubernetes/patches", site.run(variables(t, `{kubeadm_patches: {enabled: "true", files: {etcd+json.json: "[]"}}}`)).PatchesDir)
	assert.Equal(t, "[]", site.file("patches/etcd+json.json"))
	site.run(variables(t, `{kubeadm_patches: [{target: etcd, patch: {c: d}}]}`))
	assert.Equal(t, "c: d\n", site.file("patches/etcd0+strategic.yaml"))
	assert.Len(t, site.files, 2, "the key and that patch")
}

func TestAHostsOwnValueLeavesTheStoredOneAlone(t *testing.T) {
	site := newSite(t, true)
	site.put(apiFlag("bind-address"), []any{"192.0.2.11"})
	outcome := site.run(Overlay{"kube_apiserver_bind_address": "192.0.2.12"})
	assert.Empty(t, changed(outcome))
	assert.Equal(t, []any{"192.0.2.12"}, outcome.Own[0].Value)
	site.put(apiFlag("bind-address"), []any{"::"})
	assert.NotEmpty(t, changed(site.run(Overlay{"kube_apiserver_bind_address": "192.0.2.12"})))
}

func TestAnUnresolvedVariableUndoesNothing(t *testing.T) {
	site := newSite(t, true)
	site.run(Overlay{"kubelet_max_pods": 50})
	outcome, err := Overlay{}.Apply(site.Site, Unresolved{"kubelet_max_pods": "no such filter"})
	require.NoError(t, err)
	assert.Empty(t, changed(outcome))
	assert.Equal(t, site.Record, viaJSON(t, outcome.Record(site.Record)))
	assert.True(t, outcome.Findings[0].Blocking)
}

func TestUnexplainedFlagsAreListedAndPruned(t *testing.T) {
	site := newSite(t, true)
	site.put(apiFlag("v"), []any{"4"})
	assert.Equal(t, []string{"apiServer.extraArgs.v"}, site.run(Overlay{}).Unexplained)
	site.run(Overlay{"refit_prune": []any{"apiServer.extraArgs.v"}})
	assert.Nil(t, site.get(apiFlag("v")))
	assert.NotNil(t, site.get(apiFlag("profiling")))
}

func TestTags(t *testing.T) {
	assert.Empty(t, Steering{Tags: []string{"all"}}.SkippedPasses())
	assert.Equal(t, []plan.Pass{plan.KubeletsPass}, Steering{Tags: []string{"master"}}.SkippedPasses())
	assert.Equal(t, []plan.Pass{plan.KubeletsPass}, Steering{Tags: []string{"all"}, SkipTags: []string{"node"}}.SkippedPasses())
	assert.Equal(t, []plan.Pass{plan.AddonsPass, plan.ControlPlanePass, plan.KubeletsPass}, Steering{Tags: []string{"download"}}.SkippedPasses())
}

func TestNodeRestrictionGoesOnlyWhenItIsDisabled(t *testing.T) {
	for text, want := range map[string]string{
		"{kube_apiserver_enable_admission_plugins: [AlwaysPullImages]}":                                                              "NodeRestriction,AlwaysPullImages",
		"{kube_kubeadm_apiserver_extra_args: {enable-admission-plugins: AlwaysPullImages}}":                                          "NodeRestriction,AlwaysPullImages",
		"{kube_apiserver_enable_admission_plugins: [AlwaysPullImages, NodeRestriction]}":                                             "AlwaysPullImages,NodeRestriction",
		"{kube_apiserver_enable_admission_plugins: [AlwaysPullImages], kube_apiserver_disable_admission_plugins: [NodeRestriction]}": "AlwaysPullImages",
	} {
		site := newSite(t, true)
		site.run(variables(t, text))
		assert.Equal(t, []any{want}, site.get(apiFlag("enable-admission-plugins")), text)
		assert.Empty(t, changed(site.run(variables(t, text))), text)
	}
}
