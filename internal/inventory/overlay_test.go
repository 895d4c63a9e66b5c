package inventory

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/pkg/config"
)

const stored = `apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
apiServer:
  extraArgs: [{name: profiling, value: "False"}, {name: request-timeout, value: 1m0s}]
`

func apply(t *testing.T, cluster, variables string) (string, error) {
	t.Helper()
	file, err := config.Parse("stored", []byte(cluster))
	require.NoError(t, err)
	var overlay Overlay
	require.NoError(t, json.Unmarshal([]byte(variables), &overlay))
	after := file[0].Clone()
	err = overlay.Apply(after)
	return fmt.Sprint(config.Diff(file[0], after)), err
}

func TestApply(t *testing.T) {
	for _, c := range []struct{ extra, variables, want string }{
		{"", `{"kube_apiserver_request_timeout": "60s", "kube_feature_gates": [], "tls_min_version": null, "etcd_extra_vars": {}}`, "[]"},
		{"", `{"etcd_quota_backend_bytes": 8589934592}`, "[etcd.local.extraArgs.quota-backend-bytes: (unset) -> 8589934592]"},
		{"", `{"kube_apiserver_request_timeout": "2m", "kube_kubeadm_apiserver_extra_args": {"request-timeout": "10s"}}`, "[apiServer.extraArgs.request-timeout: 1m0s -> 10s]"},
		{"", `{"kube_kubeadm_apiserver_extra_args": {"profiling": null, "x": ["$(a)", "{{ b }}"]}}`, "[apiServer.extraArgs.profiling: False -> (unset) apiServer.extraArgs.x: (unset) -> $(a), {{ b }}]"},
		{"", `{"kube_feature_gates": ["A=true", "B=false"], "kube_scheduler_feature_gates": ["C=true"], "kube_apiserver_feature_gates": []}`,
			"[apiServer.extraArgs.feature-gates: (unset) -> A=true,B=false controllerManager.extraArgs.feature-gates: (unset) -> A=true,B=false scheduler.extraArgs.feature-gates: (unset) -> C=true]"},
		{"etcd: {external: {endpoints: [x]}}", `{"etcd_log_level": "debug", "etcd_version": "3.6.5"}`, "[]"},
		{"etcd: {local: {imageTag: v3.5.21}}", `{"etcd_version": "3.5.26"}`, "[etcd.local.imageTag: v3.5.21 -> v3.5.26]"},
		{"etcd: {local: {imageTag: 3.5.21-1}}", `{"etcd_version": "v3.5.21"}`, "[]"},
		{"", `{"etcd_version": "v3.5.26"}`, "[etcd.local.imageTag: (unset) -> 3.5.26-0]"},
	} {
		changes, err := apply(t, stored+c.extra, c.variables)
		require.NoError(t, err)
		assert.Equal(t, c.want, changes, c.variables)
	}
}

func TestBadValuesNameTheirVariable(t *testing.T) {
	for variables, want := range map[string]string{
		`{"etcd_version": 3.5}`:                          "etcd_version must be a full version",
		`{"kube_feature_gates": {"A": true}}`:            "kube_feature_gates must be a value or a list",
		`{"kube_kubeadm_scheduler_extra_args": ["--v"]}`: "kube_kubeadm_scheduler_extra_args must map flag names to values",
		`{"kube_nonsense": 1}`:                           "kube_nonsense is not a variable",
	} {
		_, err := apply(t, stored, variables)
		assert.ErrorContains(t, err, want)
	}
}

func TestEveryVariableIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../docs/variables.md")
	require.NoError(t, err)
	for _, name := range slices.Concat(SettingNames(), OverlayNames()) {
		assert.True(t, bytes.Contains(manual, []byte("`"+name+"`")), "docs/variables.md lacks %s", name)
	}
}
