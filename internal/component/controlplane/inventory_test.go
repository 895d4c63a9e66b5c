package controlplane

import (
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/kubeadm"
	"github.com/kuberefit/kuberefit/internal/kubetest"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/version"
)

func TestARestatedFlagIsNoChange(t *testing.T) {
	const (
		v3    = "apiVersion: kubeadm.k8s.io/v1beta3\nkind: ClusterConfiguration\nkubernetesVersion: v1.30.3\nscheduler:\n  extraArgs:\n    profiling: 'False'\n"
		v4    = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v1.33.4\nscheduler:\n  extraArgs:\n  - {name: profiling, value: 'False'}\n"
		again = "  - {name: profiling, value: 'false'}\n"
	)
	for _, texts := range [][2]string{{v3 + "    profiling: 'false'\n", v3}, {v4 + again, v4 + again}, {v4 + again, v4}} {
		file, err := config.Parse("file", []byte(texts[0]))
		require.NoError(t, err)
		stored, err := config.Parse("stored", []byte(texts[1]))
		require.NoError(t, err)
		target := version.MustParse(stored[0].Text("kubernetesVersion"))
		outcome, err := inventory.Overlay{"kube_kubeadm_scheduler_extra_args": map[string]any{"profiling": false}}.Apply(inventory.Site{
			Kubespray: true, Version: target, Documents: map[inventory.Doc]any{inventory.Cluster: overlay.Tree(stored[0])}, Files: fstest.MapFS{},
		}, nil)
		require.NoError(t, err)
		o := &overlay.Overlay{Outcome: outcome, KubesprayFile: file}
		wanted, err := o.Wanted(inventory.Cluster)
		require.NoError(t, err)
		assert.Empty(t, config.Diff(stored[0], wanted), texts[1])

		kept, err := keepInStep(o, wanted, target)
		require.NoError(t, err)
		assert.Empty(t, config.Diff(file[0], kept[0]), texts[0])
	}
}

func TestOnlyAVariablesUnknownFieldIsNamed(t *testing.T) {
	tool, err := kubeadm.Open(t.Context(), kubetest.Binary(t, "kubeadm", "1.30.3"))
	require.NoError(t, err)
	var warnings []string
	n := &Node{Tool: tool, Machine: &Machine{Options: Options{Warn: func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }}}}
	stored := map[string]any{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "longGone": true}
	merged := merge.Merge(stored, []merge.Want{
		{Path: merge.At("failCgroupV1"), Variable: "kubelet_fail_cgroup_v1", Value: false, Mode: merge.Set},
		{Path: merge.At("maxPods"), Variable: "kubelet_max_pods", Value: 9, Mode: merge.Set},
	}, nil, merge.Options{})
	require.NoError(t, n.WarnOfUnknownFields(t.Context(), &overlay.Overlay{Outcome: &inventory.Outcome{Documents: map[inventory.Doc]merge.Result{inventory.SharedKubelet: merged}}}))
	assert.Equal(t, []string{"kubelet_fail_cgroup_v1 has no effect: kubeadm v1.30.3 does not know the field failCgroupV1 of KubeletConfiguration"}, warnings)
}

func TestDriftHidesSecrets(t *testing.T) {
	assert.Equal(t, Drift{Flag: "oidc-client-secret", Inventory: "********", File: new("********")}, Drift{Flag: "oidc-client-secret", Inventory: "one", File: new("two")}.masked())
	assert.Equal(t, "https://********@etcd:2379", Drift{Flag: "etcd-servers", Manifest: "https://root:one@etcd:2379"}.masked().Manifest)
}
