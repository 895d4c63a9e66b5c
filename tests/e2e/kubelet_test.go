//go:build lab

package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/tests/lab"
)

func (c cluster) restartKubelet(node string) {
	c.sh(node, "sleep 0.1; systemctl daemon-reload; systemctl restart kubelet")
	c.eventually("cp1", "kubectl get --raw /api/v1/nodes/"+node+"/proxy/healthz")
}

// breakKernelConfig fakes a kernel that fails kubeadm's SystemVerification.
func (c cluster) breakKernelConfig(node string) {
	c.sh(node, "zcat /proc/config.gz | grep -v CONFIG_NET_NS= | gzip >/run/config.gz; mount --bind /run/config.gz /proc/config.gz")
}

func TestKubeletOnKubespraysLayout(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubespray, ControlPlanes: 1, Workers: 1})

	c.step("what the kubelet cannot load is refused in the preview", func(t *testing.T, c cluster) {
		on := func(node string, value, otherwise string) string {
			return "{{ " + value + " if inventory_hostname == '" + node + "' else " + otherwise + " }}"
		}
		c.set(vars{
			"kubelet_shutdown_grace_period": on("w1", "60", "'60s'"), "eviction_hard": on("w1", "{'memory.available': 100}", "{'nodefs.available': '500Mi'}"),
			"kube_memory_reserved": "512MB", "kubelet_config_extra_args": on("cp1", "{'maxpods': 200}", "{}"), "system_memory_reserved": "4000Gi",
			"kubelet_custom_flags": []string{"--max-pods=abc", "--no-such-flag"},
		})
		before := c.fingerprint()
		failure := c.failingPlaybook("--check")
		t.Log(failure)
		for _, cause := range []string{
			"cannot read shutdownGracePeriod", "correct kubelet_shutdown_grace_period", "cannot read evictionHard", "correct eviction_hard",
			"correct kube_memory_reserved", "has no field maxpods; correct kubelet_config_extra_args", "MiB of memory, and the node has",
			"does not take the value of --max-pods; correct kubelet_custom_flags", "has no flag --no-such-flag; correct kubelet_custom_flags",
		} {
			assert.Contains(t, failure, cause)
		}
		assert.Equal(t, before, c.fingerprint())
	})

	c.step("words that do not change keep their text", func(t *testing.T, c cluster) {
		const path = "/etc/kubernetes/kubelet.env"
		c.sh("w1", `sed -i -e 's|^--kubeconfig=.*|&\n--pod-max-pids -1 \\|' -e "s|^ *\"\$|--provider-id=lab://it's\"|" `+path+`
			printf 'maxPods: 110\nnoSuchField: 1\n' >>/etc/kubernetes/kubelet-config.yaml`)
		c.restartKubelet("w1")
		before := c.sh("w1", "cat "+path)
		c.set(vars{"kubelet_custom_flags": []string{"--housekeeping-interval=20s"}, "kube_log_level": 3})
		c.playbook()
		want := strings.NewReplacer("--v=2", "--v=3", "--provider-id", "--housekeeping-interval=20s --provider-id").Replace(before)
		assert.Equal(t, want, c.sh("w1", "cat "+path))
		assert.Contains(t, c.flags("w1", lab.Kubelet), "--pod-max-pids\n-1\n")
		assert.Contains(t, c.flags("w1", lab.Kubelet), "--housekeeping-interval=20s\n--provider-id=lab://its\n")
		c.assertNothingToDo()
	})

	c.step("an old kernel is refused only where kubeadm runs", func(t *testing.T, c cluster) {
		// cp1 is left owing kubeadm's migrations for 1.33, whose kubeadm sees a 2.6 kernel. Later ones only warn of that.
		c.sh("cp1", `cd /usr/local/bin; mv kubeadm kubeadm.real; printf '#!/bin/sh\nexec setarch --uname-2.6 /usr/local/bin/kubeadm.real "$@"\n' >kubeadm; chmod 755 kubeadm
			echo '{"version": 1, "target": "v`+c.Spec.From+`"}' >/var/lib/kuberefit/upgrade.json`)
		c.set(vars{})
		assert.Regexp(t, `cp1: kubeadm v1.33.4 would stop on this node: .*2\.6\..* add SystemVerification to kubeadm_ignore_preflight_errors`, c.failingPlaybook("--check"))
		c.sh("cp1", "mv /usr/local/bin/kubeadm.real /usr/local/bin/kubeadm; rm /var/lib/kuberefit/upgrade.json")

		c.breakKernelConfig("w1")
		c.set(vars{"kube_version": c.Spec.To, "drain_nodes": false})
		_, steps := c.preview()
		assert.Contains(t, steps, "w1: replace-kubelet")
	})

	c.step("environment files are read as systemd reads them", func(t *testing.T, c cluster) {
		binary := filepath.Join(t.TempDir(), "envfile.test")
		build := exec.CommandContext(t.Context(), "go", "test", "-c", "-o", binary, "./internal/host/envfile")
		build.Dir = "../.."
		output, err := build.CombinedOutput()
		require.NoError(t, err, "%s", output)
		output, err = c.Hub(t.Context(), "ansible", "-i", c.Inventory(), "w1", "-m", "copy", "-a", "mode=0755 dest=/root/ src="+binary).CombinedOutput()
		require.NoError(t, err, "%s", output)
		assert.Contains(t, c.sh("w1", "KUBEREFIT_ON_LAB_NODE=1 /root/envfile.test -test.v -test.run TestAsSystemd 2>&1 | head -c 6000"), "--- PASS: TestAsSystemd")
	})
}

func TestKubeletOnKubeadmsLayout(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubeadm, ControlPlanes: 1, Workers: 1})
	settings := vars{"kubelet_max_pods": 80}
	upgrade := with(settings, vars{"kube_version": c.Spec.To, "drain_nodes": false})
	files := func(node string) string {
		return c.sh(node, "cd /var/lib/kubelet; cat config.yaml kubeadm-flags.env; stat -c %y config.yaml kubeadm-flags.env")
	}

	c.step("a variable takes effect over a flag and a drop-in", func(t *testing.T, c cluster) {
		c.sh("w1", `sed -i 's|ARGS="|&--fail-swap-on=false --max-pods=50 |' /var/lib/kubelet/kubeadm-flags.env
			printf 'Filename\tType\tSize\tUsed\tPriority\n/swap\tfile\t1024\t0\t-2\n' >/run/swaps; mount --bind /run/swaps /proc/swaps`)
		c.sh("cp1", `mkdir /etc/kubernetes/kubelet.d; echo KUBELET_EXTRA_ARGS=--config-dir=/etc/kubernetes/kubelet.d >/etc/default/kubelet
			printf 'apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nmaxPods: 60\npodsPerCore: 99\n' >/etc/kubernetes/kubelet.d/10-pods.conf`)
		c.restartKubelet("w1")
		c.restartKubelet("cp1")
		c.set(settings)
		run := c.playbook("--diff")
		assert.Contains(t, run.text, "--max-pods: 50 -> (unset) [kubelet_max_pods]")
		for _, node := range []string{"cp1", "w1"} {
			assert.Contains(t, c.kubeletSettings(node), `"maxPods":80`, node)
		}
		assert.Contains(t, c.kubeletSettings("cp1"), `"podsPerCore":99`)
		c.assertNothingToDo()
	})

	c.step("kubeadm's check of a node is made in the preview", func(t *testing.T, c cluster) {
		c.breakKernelConfig("cp1")
		c.breakKernelConfig("w1")
		c.set(upgrade)
		before := c.fingerprint()
		assert.Contains(t, c.failingPlaybook("--check"), "cp1, w1: kubeadm v1.34.3 would stop on this node: unexpected kernel config: CONFIG_NET_NS")
		assert.Equal(t, before, c.fingerprint())
		upgrade["kubeadm_ignore_preflight_errors"] = []string{"SystemVerification"}
	})

	c.step("a rollback restores the files from before kubeadm ran", func(t *testing.T, c cluster) {
		c.kubectl(`-n kube-system get configmap kubelet-config -o yaml | sed 's|^    kind: KubeletConfiguration|&\n    featureGates: {GoneGate: true}\n    registryBurst: 77|' | kubectl replace -f -`)
		before := files("w1")
		c.set(with(upgrade, vars{"kubelet_image_gc_high_threshold": "{{ 200 if inventory_hostname == 'w1' else 100 }}", "refit_waive": []string{"flags"}}))
		assert.Contains(t, c.failingPlaybook(), "The node runs kubelet v1.33.4 again and is Ready")
		assert.Equal(t, before, files("w1"))
	})

	c.step("the kubelet gets the file that was planned", func(t *testing.T, c cluster) {
		c.set(with(upgrade, vars{"kubelet_image_gc_high_threshold": 100}))
		assert.Contains(t, c.playbook("--diff").text, "[as kubeadm 1.34 does]")
		for _, node := range []string{"cp1", "w1"} {
			assert.Equal(t, "v"+c.Spec.To, c.kubectl("get node "+node+" -o 'jsonpath={.status.nodeInfo.kubeletVersion}'"))
			assert.Contains(t, c.kubeletSettings(node), `"maxPods":80`, node)
			assert.NotRegexp(t, "GoneGate|registryBurst|--container-runtime-endpoint", files(node), node)
			assert.Contains(t, files(node), "containerRuntimeEndpoint: unix://", node)
			assert.Contains(t, c.sh(node, "cat /var/lib/kubelet/instance-config.yaml"), "unix://", node)
		}
		c.assertNothingToDo()
	})
}
