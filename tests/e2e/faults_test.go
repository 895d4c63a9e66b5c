//go:build lab

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/tests/lab"
)

// refused expects a run to fail with all of these in its message, and to restart nothing.
func (c cluster) refused(variables vars, causes ...string) {
	c.t.Helper()
	c.set(variables)
	var failure string
	report := c.watch(func() { failure = c.failingPlaybook() })
	for _, cause := range causes {
		assert.Contains(c.t, failure, cause)
	}
	assert.Empty(c.t, report.Started)
}

// dropLock stands in for the wait for a dead run's lock, which one test sits out.
func (c cluster) dropLock() {
	c.eventually("cp3", "kubectl -n kube-system delete lease kuberefit --ignore-not-found")
}

func TestFaultsBeforeAChange(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubespray, Workers: 2})
	upgrade := vars{"kube_version": c.Spec.To}

	c.step("every finding comes at once", func(_ *testing.T, c cluster) {
		c.kubectl("create poddisruptionbudget dns -n kube-system --selector k8s-app=kube-dns --max-unavailable 0")
		c.kubectl("create poddisruptionbudget second --selector app=web --min-available 1")
		c.sh("cp2", "cp /etc/kubernetes/manifests/kube-scheduler.yaml /etc/kubernetes/manifests/.held; ln /etc/kubernetes/manifests/.held /etc/kubernetes/manifests/kube-scheduler.yaml.bak")
		c.sh("w2", "mkdir -p /var/lib/kuberefit; mount -t tmpfs -o size=100m,mode=700 none /var/lib/kuberefit")
		c.set(with(upgrade, vars{
			"kube_kubeadm_apiserver_extra_args": vars{"no-such-flag": 1, "event-ttl": "soon"}, "kube_scheduler_feature_gates": []string{"NoSuchGate=true"},
			"kube_api_anonymous_auth":                 false,
			"kube_apiserver_enable_admission_plugins": []string{"NodeRestriction", "PodSecurityPolicy"},
			"kubelet_custom_flags":                    []string{"--register-schedulable=true"}, "kubelet_feature_gates": []string{"NoKubeletGate=true"},
			"kubelet_binary_checksum": "{{ '" + strings.Repeat("0", 64) + "' if inventory_hostname == 'w1' else '' }}",
		}))
		failure := c.failingPlaybook("--check")
		for _, cause := range []string{
			"kube-apiserver v1.34.3 has no flag --no-such-flag", "does not take the value of --event-ttl", "kube-scheduler v1.34.3 has no feature gate NoSuchGate",
			"has no admission plugin PodSecurityPolicy", "cp1, cp2, cp3: kubelet v1.34.3 has no flag --register-schedulable", "has no feature gate NoKubeletGate",
			"w1: stage kubelet v1.34.3", "w2: /var/lib/kuberefit needs 1024 MiB", "kube-scheduler.yaml.bak is a second manifest",
			"the budget kube-system/dns can never allow an eviction", "is under the budgets second and web", "the kubelet's probes fail",
		} {
			assert.Contains(c.t, failure, cause)
		}
		c.kubectl("delete poddisruptionbudget second && kubectl -n kube-system delete poddisruptionbudget dns")
		c.sh("w2", "umount /var/lib/kuberefit")
		// The kubelet drops the pod along with either of its files, and takes it up again at its next look at the directory.
		c.sh("cp2", "cd /etc/kubernetes/manifests; rm .held kube-scheduler.yaml.bak; sleep 5; touch kube-scheduler.yaml")
		require.NoError(c.t, c.WaitHealthy(c.t.Context()))
	})

	c.step("a missing image", func(_ *testing.T, c cluster) {
		c.refused(vars{"kube_image_repo": "registry.lab.test/none"}, "pull registry.lab.test/none/kube-")
		c.dropLock()
	})

	c.step("a second run while one is under way", func(t *testing.T, c cluster) {
		c.set(vars{"kubelet_max_pods": 100})
		first := make(chan outcome)
		go func() { first <- c.tryPlaybook(t.Context(), upgradePlaybook) }()
		c.eventually("cp1", "kubectl -n kube-system get lease kuberefit")
		assert.Contains(t, c.failingPlaybook("--limit", "w2"), "another run holds the cluster's lock")
		run := <-first
		require.NoError(t, run.err, run.text)
		assert.Contains(t, c.try("-n kube-system get lease kuberefit"), "NotFound")
	})

	c.step("a dead etcd member", func(_ *testing.T, c cluster) {
		c.sh("cp3", "pkill -STOP -x etcd")
		defer c.sh("cp3", "pkill -CONT -x etcd || true")
		c.set(vars{"kubelet_max_pods": 100, "event_ttl_duration": "2h", "refit_timeout": "5s"})
		assert.Contains(c.t, c.failingPlaybook("--limit", "cp1"), "etcd member cp3 is not healthy")
	})

	c.step("a partition", func(t *testing.T, c cluster) {
		require.NoError(t, c.WaitHealthy(t.Context()))
		c.sh("cp1", "iptables -I INPUT -i eth0 -p tcp -j REJECT --reject-with tcp-reset")
		defer c.sh("cp1", "iptables -D INPUT 1")
		c.set(vars{"kubelet_max_pods": 100, "event_ttl_duration": "2h", "refit_timeout": "10s"})
		failure := c.failingPlaybook()
		for _, cause := range []string{"cp1: Ansible cannot reach it", "etcd member cp1 is not healthy", "cp1: the API server is not ready"} {
			assert.Contains(t, failure, cause)
		}
		assert.NotContains(t, c.flags("cp2", lab.APIServer), "--event-ttl=2h")
	})
}

func TestFaultsThatRollBack(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.KubesprayHostEtcd, Workers: 2})

	c.step("a bad kubelet configuration", func(t *testing.T, c cluster) {
		before := c.kubeletSettings("cp1")
		c.set(vars{"kubelet_image_gc_high_threshold": 200, "refit_waive": []string{"flags"}})
		failure := c.failingPlaybook()
		assert.Contains(t, failure, "imageGCHighThresholdPercent")
		assert.Contains(t, failure, "runs with its earlier settings again")
		assert.Equal(t, before, c.kubeletSettings("cp1"))
		assert.NotContains(t, c.sh("cp2", "cat /etc/kubernetes/kubelet-config.yaml"), "Percent: 200")
	})

	c.step("a bad kube-proxy configuration", func(t *testing.T, c cluster) {
		c.set(vars{"kube_proxy_mode": "nonsense", "refit_waive": []string{"flags"}})
		failure := c.failingPlaybook()
		assert.Contains(t, failure, "nonsense")
		assert.Contains(t, failure, "kube-proxy runs as it did before")
		assert.NotContains(t, c.kubectl("-n kube-system get configmap kube-proxy -o yaml"), "nonsense")
	})

	c.step("a failure on the second control-plane node only, with secrets about", func(t *testing.T, c cluster) {
		const tokens, key, password = "/etc/kubernetes/ssl/tokens.csv", "an-encryption-key-of-32-letters.", "a-bgp-password"
		c.sh("cp1", "touch "+tokens)
		c.set(vars{
			"kube_kubeadm_apiserver_extra_args": vars{"token-auth-file": tokens}, "kube_encrypt_secret_data": true, "kube_encrypt_token": key,
			"kube_vip_enabled": true, "kube_vip_bgp_enabled": true, "kube_vip_bgp_peerpass": password, "refit_waive": []string{"flags"},
		})
		run := c.tryPlaybook(t.Context(), upgradePlaybook, "-vvv", "--diff")
		require.Error(t, run.err)
		assert.Regexp(t, `(?s)kube-apiserver on cp2 keeps exiting.*tokens.csv: no such file.*is back and ready`, run.text)
		assert.NotContains(t, c.flags("cp2", lab.APIServer)+c.flags("cp3", lab.APIServer), tokens)

		c.sh("cp2", "touch "+tokens)
		c.sh("cp3", "touch "+tokens)
		text := run.text + c.playbook("-vvv", "--diff").text
		assert.Contains(t, c.flags("cp3", lab.APIServer), tokens)
		for _, secret := range []string{key, c.sh("cp1", "printf %s '"+key+"' | base64"), password, "PRIVATE KEY", c.sh("cp1", "sed -n 's/.*client-key-data: //p' /etc/kubernetes/admin.conf | cut -c100-140")} {
			assert.False(t, strings.Contains(text, secret), "the output has %.8s...", secret)
		}
	})
}
