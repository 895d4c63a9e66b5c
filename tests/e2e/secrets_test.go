//go:build lab

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/tests/lab"
)

func TestSecretsAndUsersFiles(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubespray, ControlPlanes: 1})
	const marker, manifests = "zq7marker", "/etc/kubernetes/manifests"
	modules := map[string]vars{"kubeadm_upgrade": {"config": configFile}, "kubeadm_phase": {"config": configFile, "phase": "control-plane all"}}
	c.sh("cp1", "cp "+configFile+" /root/good.yaml")
	// Each case starts from the good file.
	with := func(c cluster, script string) { c.sh("cp1", "sed '"+script+"' /root/good.yaml >"+configFile) }

	c.step("a module's preview shows settings and no secret", func(t *testing.T, c cluster) {
		with(c, `s/^scheduler:$/&\n  extraEnvs: [{name: https_proxy, value: "me:`+marker+`@proxy:3128"}, {name: DB_PASS, value: `+marker+`}, {name: GOMAXPROCS, value: "3"}]/`)
		result, text := c.module("cp1", "kubeadm_upgrade", modules["kubeadm_upgrade"], "--check")
		require.True(t, result.Changed && !result.Failed, text)
		assert.Contains(t, text, "+env.GOMAXPROCS: 3")
		assert.Contains(t, text, "+env.https_proxy: ********@proxy:3128")
		assert.NotContains(t, text, marker)
	})

	c.step("a mistyped field is refused, and a key that stands twice is not", func(t *testing.T, c cluster) {
		with(c, "s/^  extraArgs:/  extraargs:/")
		for name, options := range modules {
			result, text := c.module("cp1", name, options)
			assert.True(t, result.Failed && !result.Changed, text)
			assert.Contains(t, result.Msg, "apiServer.extraargs")
		}
		with(c, `s/^kubernetesVersion:.*/kubernetesVersion: v1.0.0\n&/`)
		result, text := c.module("cp1", "kubeadm_upgrade", modules["kubeadm_upgrade"])
		assert.False(t, result.Failed || result.Changed, text)
		assert.Contains(t, text, "kubernetesVersion replaces that of line")
	})

	c.step("the playbook's preview and plan files show no secret", func(t *testing.T, c cluster) {
		with(c, "")
		env := []vars{{"name": "LOGIN", "value": marker}}
		c.set(vars{
			"kubernetes_audit_webhook": true, "audit_webhook_server_url": "https://audit.example/in?api_key=" + marker, "refit_waive": "endpoint",
			"kube_encrypt_secret_data": true, "kube_encrypt_token": marker + "01234567890123456789012",
			"kubeadm_patches": []vars{{"target": "kube-scheduler", "patch": vars{"spec": vars{"containers": []vars{{"name": "kube-scheduler", "env": env}}}}}},
		})
		defer c.set(vars{})
		dir := t.TempDir()
		text := c.playbook("--check", "--diff", "-e", "refit_plan_file="+dir+"/plan.json", "-e", "refit_plan_markdown_file="+dir+"/plan.md").text
		assert.NotContains(t, text, marker)
		for _, name := range []string{"plan.json", "plan.md"} {
			plan, err := os.ReadFile(filepath.Join(dir, name))
			require.NoError(t, err)
			assert.Contains(t, string(plan), "https://audit.example/in?")
			assert.Contains(t, string(plan), "env.LOGIN")
			assert.NotContains(t, string(plan), marker)
		}
	})

	c.step("a full directory stops nothing", func(t *testing.T, c cluster) {
		with(c, "s/30000-32767/"+portRange+"/")
		c.sh("cp1", `cp -a `+manifests+` /root/manifests; mkdir /root/small; mount -t tmpfs -o size=64k tmpfs /root/small; cp -a /root/manifests/. /root/small
			cat /dev/zero >/root/small/.filler || true; mount --bind /root/small `+manifests)
		defer c.sh("cp1", "umount -l "+manifests+" /root/small")
		report := c.watch(func() {
			for name, options := range modules {
				result, text := c.module("cp1", name, options)
				assert.True(t, result.Failed && !result.Changed, text)
				assert.Empty(t, result.Restarted)
				assert.Contains(t, result.Msg, "no space left on device")
			}
		})
		assert.Zero(t, report.Starts("cp1", lab.APIServer))
	})

	c.step("a manifest keeps its attributes", func(t *testing.T, c cluster) {
		const manifest = `"` + manifests + `/kube-scheduler.yaml"`
		c.sh("cp1", `python3 -c 'import os; os.setxattr(`+manifest+`, "user.note", b"kept")'`)
		with(c, `s/^scheduler:$/&\n  extraEnvs: [{name: GOMAXPROCS, value: "3"}]/`)
		result, text := c.module("cp1", "kubeadm_phase", modules["kubeadm_phase"])
		require.Equal(t, []string{"kube-scheduler"}, result.Restarted, text)
		assert.Equal(t, "b'kept'", c.sh("cp1", `python3 -c 'import os; print(os.getxattr(`+manifest+`, "user.note"))'`))
	})

	c.step("a rollback is reported as a restart", func(t *testing.T, c cluster) {
		with(c, `s/^scheduler:$/&\n  extraEnvs: [{name: GOMAXPROCS, value: "3"}]/; s/name: node-monitor-period/name: no-such-flag/`)
		result, text := c.module("cp1", "kubeadm_phase", modules["kubeadm_phase"])
		assert.True(t, result.Failed && result.Changed, text)
		assert.Equal(t, []string{"kube-controller-manager"}, result.Restarted)
		assert.NotContains(t, text, "+--no-such-flag", "the diff is of what stayed")
	})
}
