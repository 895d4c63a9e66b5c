//go:build lab

package e2e

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/tests/lab"
)

func TestComponentsJudgeTheirSettings(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubespray, ControlPlanes: 1})
	// No case depends on another, so all of them run.
	each := func(name string, run func(t *testing.T, c cluster)) {
		t.Run(name, func(t *testing.T) { run(t, cluster{c.Cluster, t}) })
	}
	refuses := func(c cluster, variables vars, wants ...string) {
		c.t.Helper()
		c.set(variables)
		refusal := c.failingPlaybook("--check")
		c.t.Log(refusal)
		for _, want := range wants {
			assert.Regexp(c.t, want, refusal)
		}
		assert.NotContains(c.t, refusal, "sesame")
	}
	const manifests = "/etc/kubernetes/manifests/"

	each("every component objects at once, and nothing is written", func(t *testing.T, c cluster) {
		before := c.fingerprint()
		refuses(c, vars{
			"kubernetes_audit": true, "audit_policy_custom_rules": "- level: Metdata", "etcd_election_timeout": 1000, "etcd_heartbeat_interval": 500,
			"kube_controller_manager_leader_elect_renew_deadline": "20s", "kube_scheduler_config_extra_opts": vars{"percentageOfNodes": 5}, "kube_proxy_sync_period": 45,
		},
			`Metdata[^;]*; correct audit_policy_custom_rules \[flags\]`, `5 times[^;]*; correct etcd_election_timeout or etcd_heartbeat_interval \[`,
			`renewDeadline; correct kube_controller_manager_leader_elect_renew_deadline \[`, `percentageOfNodes[^;]*; correct kube_scheduler_config_extra_opts \[`,
			`kube-proxy v[^;]*missing unit[^;]*; correct kube_proxy_sync_period \[`)
		assert.Equal(t, before, c.fingerprint())
		c.sh("cp1", "test ! -e /var/log/kubernetes/audit")
	})

	each("OIDC and admission", func(_ *testing.T, c cluster) {
		oidc := func(url, authority string) vars {
			return vars{"kube_oidc_auth": true, "kube_oidc_client_id": "k8s", "kube_oidc_url": url, "kube_oidc_ca_file": authority}
		}
		refuses(c, oidc("http://issuer.example", "/etc/kubernetes/ssl/ca.crt"), `must be https; correct kube_oidc_url \[`)
		refuses(c, oidc("https://issuer.example", "/etc/kubernetes/ssl/oidc.pem"), `is not on the node; correct kube_oidc_ca_file \[`)
		refuses(c, vars{"kube_apiserver_enable_admission_plugins": []string{"EventRateLimit"}}, `limits[^;]*; correct kube_apiserver_enable_admission_plugins \[`)
		refuses(c, vars{
			"kube_apiserver_enable_admission_plugins": []string{"PodSecurity"}, "kube_apiserver_admission_control_config_file": true,
			"kube_pod_security_use_default": true, "kube_pod_security_default_enforce": "strict",
		}, `must be one of[^;]*; correct [^;]*kube_pod_security_default_enforce`)
	})

	each("only a file changes, or only kube-proxy", func(_ *testing.T, c cluster) {
		refuses(c, vars{"kube_scheduler_leader_elect_lease_duration": "5s"}, `kube-scheduler v[^;]*; correct kube_scheduler_leader_elect_lease_duration \[`)
		refuses(c, vars{"kube_proxy_mode": "ipsv"}, `kube-proxy v[^;]*; correct kube_proxy_mode \[`)
	})

	each("patches", func(t *testing.T, c cluster) {
		container := func(fields vars) []vars {
			return []vars{{"target": "kube-apiserver", "patch": vars{"spec": vars{"containers": []vars{fields}}}}}
		}
		refuses(c, vars{"kube_version": c.Spec.To, "kubeadm_patches": container(vars{"name": "kube-apiserver", "image": "registry.k8s.io/kube-apiserver:v" + c.Spec.From})},
			`the patch /etc/kubernetes/patches/kube-apiserver0\+strategic.yaml pins kube-apiserver .*\[kubeadm_patches\]`)
		refuses(c, vars{"kubeadm_patches": container(vars{"workingDir": "sesame"})}, `patches/kube-apiserver0\+strategic.yaml cannot be applied`)

		c.set(vars{})
		c.sh("cp1", `mkdir /root/patches; echo 'spec: {containers: [{name: kube-scheduler, image: "registry.k8s.io/kube-scheduler:v`+c.Spec.From+`"}]}' >/root/patches/kube-scheduler.yaml`)
		result, text := c.module("cp1", "kubeadm_upgrade", vars{"version": c.Spec.To, "patches_dir": "/root/patches"}, "--check")
		assert.Contains(t, result.Msg, "the patch /root/patches/kube-scheduler.yaml pins kube-scheduler", text)
	})

	each("good settings pass, at both versions", func(t *testing.T, c cluster) {
		good := vars{
			"kubernetes_audit": true, "kube_encrypt_secret_data": true, "kube_encrypt_token": "0123456789abcdef0123456789abcdef", "kube_apiserver_tracing": true,
			"kube_oidc_auth": true, "kube_oidc_client_id": "k8s", "kube_oidc_url": "https://issuer.example", "kube_oidc_ca_cert": c.sh("cp1", "base64 /etc/kubernetes/ssl/ca.crt"),
			"kube_apiserver_enable_admission_plugins": []string{"PodSecurity", "EventRateLimit"}, "kube_apiserver_admission_control_config_file": true, "kube_pod_security_use_default": true,
			"kube_apiserver_admission_event_rate_limits": vars{"all": vars{"type": "Server", "qps": 50, "burst": 100}},
			"kube_webhook_token_auth":                    true, "kube_webhook_token_auth_url": "https://webhook.example", "kube_apiserver_use_authorization_config_file": true,
			"etcd_election_timeout": 4000, "kube_controller_manager_leader_elect_renew_deadline": "12s", "kube_scheduler_leader_elect_lease_duration": "20s", "kube_proxy_sync_period": "45s",
			"refit_waive": "endpoint",
		}
		for _, release := range []string{c.Spec.From, c.Spec.To} {
			good["kube_version"] = release
			c.set(good)
			run, steps := c.preview("-e", "drain_nodes=false")
			assert.Subset(t, steps, []string{"cp1: restart etcd", "cp1: restart kube-apiserver", "cp1: restart kube-scheduler"})
			assert.Empty(t, regexp.MustCompile(`unverified: the settings.*`).FindString(run.text))
		}
	})

	each("a manifest in another spelling", func(t *testing.T, c cluster) {
		c.set(vars{})
		hash := c.kubectl(`get pod -n kube-system kube-scheduler-cp1 -o 'jsonpath={.metadata.annotations.kubernetes\.io/config\.hash}'`)
		c.sh("cp1", `cd `+manifests+`
			sed -e 's/^  hostNetwork: true/&\n  dnsPolicy: ClusterFirst\n  restartPolicy: Always\n&/' -e 's/cpu: 100m/cpu: 0.1/' -e 's/$/\r/' kube-scheduler.yaml >.new
			rm kube-scheduler.yaml; mv .new kube-scheduler.yml`)
		// The kubelet restarts the pod for the edit.
		c.sh("cp1", "for i in $(seq 90); do kubectl get pod -n kube-system kube-scheduler-cp1 -o yaml | grep -q 'config.hash: "+hash+"' || break; sleep 1; done")
		require.NoError(t, c.WaitHealthy(t.Context()))
		run, steps := c.preview()
		assert.Empty(t, steps, run.text)

		c.set(vars{"kube_scheduler_leader_elect_lease_duration": "20s"})
		assert.Contains(t, c.playbook().steps(), "cp1: restart kube-scheduler")
		assert.Equal(t, manifests+"kube-scheduler.yaml", c.sh("cp1", "ls "+manifests+"kube-scheduler*"))

		c.sh("cp1", "sed -i s/ClusterFirst/Default/ "+manifests+"kube-scheduler.yaml")
		refuses(c, vars{"kube_scheduler_leader_elect_lease_duration": "20s"}, `spec.dnsPolicy.*\[hand-edit\]`)
	})
}
