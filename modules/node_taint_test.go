package main

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/kuberefit/kuberefit/internal/kubetest"
)

func TestNodeTaint(t *testing.T) {
	server, name := kubetest.Start(t), "tainted-"+rand.String(8)
	require.NoError(t, server.Client.Create(t.Context(), "/api/v1/nodes", map[string]any{"metadata": map[string]any{"name": name}}, nil))
	run := func(options map[string]any) map[string]any {
		all := map[string]any{"name": name, "kubeconfig": server.Kubeconfig}
		maps.Copy(all, options)
		return runModule(t, "node_taint", all)
	}
	taints := []any{"a=b:NoSchedule", map[string]any{"key": "gpus", "value": 8, "effect": "NoExecute"}, "node.kubernetes.io/not-ready-"}

	preview := run(map[string]any{"taints": taints, "control_plane": "yes", "_ansible_check_mode": true})
	assert.Equal(t, true, preview["changed"])
	assert.Equal(t, []any{map[string]any{
		"before_header": "taints of node " + name, "before": "node.kubernetes.io/not-ready:NoSchedule\n",
		"after_header": "taints of node " + name, "after": "node-role.kubernetes.io/control-plane:NoSchedule\na=b:NoSchedule\ngpus=8:NoExecute\n",
	}}, preview["diff"])
	assert.Equal(t, preview, run(map[string]any{"taints": taints, "control_plane": "yes"}))

	again := run(map[string]any{"taints": preview["taints"]})
	assert.Equal(t, map[string]any{"changed": false, "failed": false, "msg": name + ": the taints are as requested", "taints": preview["taints"]}, again)

	adopted := run(map[string]any{"taints": preview["taints"], "prune": true})
	assert.Equal(t, name+": record which taints may be pruned", adopted["msg"])

	removed := run(map[string]any{"taints": []any{"a", map[string]any{"key": "gpus"}}, "state": "absent", "control_plane": false})
	assert.Equal(t, true, removed["changed"])
	assert.Equal(t, []any{}, removed["taints"])
}

func TestNodeTaintRefusesBadInput(t *testing.T) {
	for want, options := range map[string]map[string]any{
		"option name is required":       {"name": ""},
		`taint "a=b": the effect must`:  {"taints": "a=b"},
		`taint "a": the effect must`:    {"taints": map[string]any{"key": "a"}},
		"option taints[0]: a taint is":  {"taints": map[string]any{"key": "a", "efect": "NoSchedule"}},
		"contradict each other":         {"taints": "a:NoSchedule,a-"},
		"prune needs state=present":     {"state": "absent", "prune": true},
		"read kubeconfig /absent/admin": {},
	} {
		all := map[string]any{"name": "w1", "kubeconfig": "/absent/admin.conf"}
		maps.Copy(all, options)
		answer := runModule(t, "node_taint", all)
		assert.Equal(t, true, answer["failed"])
		assert.Contains(t, answer["msg"], want)
	}
}
