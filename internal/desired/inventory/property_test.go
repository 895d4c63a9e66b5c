package inventory

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
)

// examples are for the variables whose values have a shape. N is replaced by a random digit.
const examples = `
audit_policy_custom_rules: "- {level: Metadata, users: [uN]}"
audit_policy_file: /etc/auditN/policy.yaml
audit_webhook_config_file: /etc/kubernetes/audit-policy/hookN.yaml
audit_log_path: /var/log/auditN/log
audit_log_hostpath: /srv/logN
audit_webhook_server_url: https://audit/N
kube_webhook_token_auth_url: https://token/N
kube_webhook_authorization_url: https://access/N
kube_oidc_url: https://issuer/N
kube_oidc_client_id: clientN
kube_oidc_ca_file: /etc/kubernetes/ssl/oidcN.pem
kube_oidc_ca_cert: YWJN
kube_apiserver_enable_admission_plugins: [PodSecurity, ResourceQuota, EventRateLimit, PodNodeSelector, OtherN]
kube_apiserver_admission_event_rate_limits: {one: {type: Server, qps: N, burst: 9, cache_size: 5}}
kube_apiserver_authentication_config_jwt: [{issuer: {url: "https://N"}}]
kube_apiserver_authentication_config_anonymous: {enabled: true, conditions: [{path: /N}]}
kube_apiserver_authorization_config_authorizers: [{type: RBAC, name: rN}]
kube_kubeadm_apiserver_extra_args: {request-timeout: Ns, audit-log-maxage: N, twice: [a, N], profiling: null}
kubelet_config_extra_args: {kubeReserved: {memory: NMi}, maxPods: N}
kubelet_custom_flags: [--v=N --a, --b N]
kubelet_node_custom_flags: [--c=N]
apiserver_extra_volumes: [{name: vN, hostPath: /a, mountPath: /b}]
controller_manager_extra_volumes: [{name: v, hostPath: /N, mountPath: /b, writable: true}]
scheduler_extra_volumes: [{name: v, hostPath: /N, mountPath: /b}]
kubeadm_patches: [{target: etcd, patch: {metadata: {labels: {a: "N"}}}}, {target: kubeletconfiguration, type: merge, patch: {logging: {verbosity: N}}}]
supplementary_addresses_in_ssl_keys: [nameN.test, 192.0.2.N]
dns_mode: coredns_dual
kube_feature_gates: [GateN=true, Shared=false]
kube_kubeadm_controller_extra_args: {feature-gates: ExtraN=true, tls-cipher-suites: ExtraN}
kube_resolv_conf: /etc/resolvN.conf
kubelet_swap_behavior: BehaviorN
kubelet_kubelet_cgroups: /kubeletN
kubelet_runtime_cgroups: /runtimeN
skydns_server: 10.233.0.1N
nodelocaldns_ip: 169.254.25.1N
kube_network_node_prefix: 1N
kube_vip_address: 192.0.2.10N
kube_vip_version: 0.N.1
`

func exampleOf(t *testing.T, r row, name string, random *rand.Rand) any {
	digit := fmt.Sprint(1 + random.IntN(9))
	if value, has := variables(t, strings.NewReplacer("PodN", "PodN", "N", digit).Replace(examples))[name]; has {
		return value
	}
	if r.gate != nil && name == r.gate.variable || name == structuredAuthentication || name == structuredAuthorization || name == "kube_token_auth" {
		return random.IntN(4) > 0
	}
	if r.kind == nil {
		return nil
	}
	for _, candidate := range []any{"v" + digit, "77" + digit, "yes", "Gate" + digit + "=true", map[string]any{"key": digit}, []any{map[string]any{"key": digit}}} {
		if _, err := r.kind(candidate); err == nil {
			return candidate
		}
	}
	return nil
}

// chooser returns random inventories. The values are worked out beforehand, since parsing dominates otherwise.
func chooser(t *testing.T, random *rand.Rand, include func(row, string) bool) func() Overlay {
	values := map[string][]any{}
	for _, r := range table() {
		for _, name := range r.variables() {
			for range 3 {
				if value := exampleOf(t, r, name, random); value != nil && len(values[name]) < 3 && include(r, name) {
					values[name] = append(values[name], value)
				}
			}
		}
	}
	names := slices.Sorted(maps.Keys(values))
	return func() Overlay {
		overlay, share := Overlay{}, random.Float64()
		for _, name := range names {
			if random.Float64() < share || strings.HasSuffix(name, "_url") || name == "kube_oidc_client_id" || name == "kube_vip_address" {
				overlay[name] = values[name][random.IntN(len(values[name]))]
			}
		}
		return overlay
	}
}

func TestApplyingLeavesNothingToDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	next := chooser(t, random, func(row, string) bool { return true })
	for i := range 20 {
		site := newSite(t, i%2 == 0)
		if i%4 == 0 {
			site.older()
		}
		for range 4 {
			overlay := next()
			overlay[encryptionSwitch] = random.IntN(2) == 0
			site.run(overlay) // It checks that.
			recorded := site.Record
			site.run(overlay)
			require.Equal(t, recorded, site.Record, "a second run writes nothing")
		}
	}
}

func TestDeletingVariablesRestoresTheEarlierState(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	next := chooser(t, random, func(r row, name string) bool {
		return r.undo != merge.Never && (!strings.HasPrefix(name, "kube_vip_") || name == "kube_vip_address")
	})
	for i := range 40 {
		site := newSite(t, i%2 == 0)
		before := site.state()
		for range 1 + random.IntN(3) {
			site.run(next())
		}
		site.run(Overlay{})
		after := site.state()
		require.ElementsMatch(t, slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after)))
		for doc := range before {
			require.True(t, merge.Same(sorted(before[doc]), sorted(after[doc])), "round %d, %s:\n%v\n%v", i, doc, before[doc], after[doc])
		}
		require.Empty(t, site.Record)
	}
}

// sorted ignores the order of the API server's flags: one that comes back goes last.
func sorted(tree any) any {
	path := merge.At("apiServer.extraArgs")
	args, _ := path.Get(tree).([]any)
	if args == nil {
		return tree
	}
	return path.Set(tree, slices.SortedFunc(slices.Values(args), func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) }))
}

func TestEveryPlainVariableChangesSomething(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, r := range table() {
		if r.rule != nil || r.name == "" || r.name == "etcd_access_addresses" || r.name == "kubelet_fail_cgroup_v1" {
			continue
		}
		site := newSite(t, true)
		if r.gate != nil && strings.Contains(r.gate.when, olderOrPlain) {
			site.older()
		}
		site.put(apiFlag("apiserver-count"), []any{"3"})
		site.put(at(Proxy, "udpIdleTimeout"), "250ms")
		site.Documents[EtcdPeerCert] = map[string]any{}
		base := variables(t, strings.ReplaceAll(`{group_names: [kube_node], kubelet_fail_swap_on: false, kube_apiserver_enable_admission_plugins: [PodSecurity, ResourceQuota, EventRateLimit, PodNodeSelector],
			audit_webhook_server_url: u, kube_webhook_token_auth_url: u, kube_webhook_authorization_url: u, kube_oidc_url: u, kube_oidc_client_id: u, kube_vip_address: u}`, "\t", " "))
		for _, other := range table() {
			if other.gate != nil && other.gate.variable != "" && other.gate.variable != "kubelet_fail_swap_on" {
				base[other.gate.variable] = true
			}
		}
		site.run(base)
		base[r.name] = exampleOf(t, r, r.name, random)
		if r.name == "loadbalancer_apiserver" {
			base[r.name] = map[string]any{"address": "192.0.2.99"}
		}
		changes := changed(site.run(base))
		if _, err := boolean(base[r.name]); err == nil || len(changes) == 0 {
			base[r.name] = false
			maps.Copy(changes, changed(site.run(base)))
		}
		require.NotEmpty(t, changes, r.name)
	}
}
