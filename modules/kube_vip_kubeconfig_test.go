package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKubeVIPKubeconfig(t *testing.T) {
	dir := t.TempDir()
	manifest := filepath.Join(dir, "kube-vip.yml")
	run := func(version any, checkMode bool) map[string]any {
		return runModule(t, "kube_vip_kubeconfig", map[string]any{
			"first_control_plane": "True", "version": version, "manifest": manifest,
			"kube_config_dir": dir, "kubelet_config": filepath.Join(dir, "kubelet"), "_ansible_check_mode": checkMode,
		})
	}
	assert.Contains(t, run(1.3, false)["msg"], "option version: a version must be a quoted string")
	assert.Contains(t, run("1.34.3", false)["msg"], "no such file")
	assert.Len(t, run("1.34.3", true)["warnings"], 1)

	require.NoError(t, os.WriteFile(manifest, []byte(`kind: Pod
spec:
  containers: [{volumeMounts: [{name: kubeconfig, mountPath: /etc/kubernetes/admin.conf}]}]
  volumes: [{name: kubeconfig, hostPath: {path: /etc/kubernetes/admin.conf}}]
`), 0o600))
	preview := run("1.34.3", true)
	assert.Equal(t, true, preview["changed"])
	assert.Equal(t, "super-admin.conf", preview["admin_conf"])
	assert.Equal(t, dir+"/super-admin.conf", preview["path"])
	assert.Equal(t, map[string]any{"kube_vip_admin_conf": "super-admin.conf"}, preview["ansible_facts"])
	assert.Equal(t, []any{map[string]any{
		"before_header": manifest, "before": "hostPath:\n  path: /etc/kubernetes/admin.conf\n",
		"after_header": manifest, "after": "hostPath:\n  path: " + dir + "/super-admin.conf\n",
	}}, preview["diff"])

	assert.Equal(t, preview, run("1.34.3", false))
	assert.Equal(t, false, run("1.34.3", false)["changed"])
}
