package controlplane

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/host/kubeadm"
	"github.com/kuberefit/kuberefit/internal/kubetest"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// patched returns the real kubeadm and a configuration that has these patches.
func patched(t *testing.T, release string, patches map[string]string) (*kubeadm.Tool, config.File) {
	tool, err := kubeadm.Open(t.Context(), kubetest.Binary(t, "kubeadm", kubetest.Version))
	require.NoError(t, err)
	dir := t.TempDir()
	for name, text := range patches {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	file, err := config.Parse("test", fmt.Appendf(nil, `
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 192.0.2.1}
nodeRegistration: {name: cp1, criSocket: "unix:///nonexistent"}
patches: {directory: %q}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: %s
etcd: {external: {endpoints: ["http://192.0.2.1:2379"]}}
`, dir, release))
	require.NoError(t, err)
	return tool, file
}

func TestAPatchThatCannotBeAppliedIsNamed(t *testing.T) {
	for _, each := range [][3]string{
		{"kube-apiserver1+strategic.yaml", "a: *sesame", "could not convert patch to JSON"},
		{"kube-apiserver1+strategic.yaml", "spec: {containers: [{env: [{name: A, value: sesame}]}]}", "does not contain declared merge key: name"},
		{"kube-apiserver1+strategic.yaml", "spec: {hostname: sesame, hostPID: 1}", "spec.hostPID of type bool"},
		{"kube-scheduler+json.yaml", "[{op: replace, path: /spec/nope/x, value: sesame}]", "doc is missing path: /spec/nope/x"},
		{"kube-scheduler+jsn.yaml", "a: sesame", "unknown or missing patch type"},
		{"kube-scheduler+merge.yaml", "spec: {containers: null}", "is not a v1 Pod with a container"},
		{"kube-scheduler.yaml", "spec: {containers: [{name: scheduler, tty: true}]}", "leaves a container of kube-scheduler without an image"},
	} {
		tool, file := patched(t, "v1.34.3", map[string]string{each[0]: each[1], "kube-apiserver0.yaml": "metadata: {labels: {a: sesame}}"})
		_, err := renderPatched(t.Context(), tool, file)
		require.ErrorContains(t, err, "/"+each[0]+" ")
		assert.ErrorContains(t, err, each[2])
		assert.NotContains(t, err.Error(), "sesame")
	}

	tool, file := patched(t, "v1.34.3", map[string]string{"kube-apiserver.yaml": "metadata: {labels: {a: b}}"})
	require.NoError(t, file.Find(config.Cluster).Set("wide", "networking", "serviceSubnet"))
	_, err := renderPatched(t.Context(), tool, file)
	require.ErrorContains(t, err, "serviceSubnet")
	assert.NotContains(t, err.Error(), "the patch")
}

func TestAPinnedImageStopsOnlyAnUpgrade(t *testing.T) {
	pin := func(component, image string) map[string]string {
		return map[string]string{
			component + "0+strategic.yaml": "metadata: {labels: {a: b}}",
			component + "1+strategic.yaml": fmt.Sprintf("spec: {containers: [{name: %s, image: %q}]}", component, image),
		}
	}
	for _, each := range []struct {
		component, image, running, stored string
		refused                           bool
	}{
		{"kube-apiserver", "mirror.example/api:v1.33.4", "v1.33.4", "v1.33.4", true},
		{"kube-scheduler", "mirror.example/scheduler:v1.34.1", "v1.34.1", "v1.34.3", true},
		{"kube-controller-manager", "mirror.example/manager@sha256:0123", "v1.33.4", "v1.33.4", true},
		{"kube-apiserver", "mirror.example/api:v1.34.3", "v1.33.4", "v1.33.4", false},
		{"kube-apiserver", "mirror.example/api:v1.34.3-fips", "v1.33.4", "v1.33.4", false},
		{"kube-scheduler", "mirror.example/scheduler:v1.34.1", "v1.34.3", "v1.34.3", false},
	} {
		tool, file := patched(t, each.running, pin(each.component, each.image))
		present, err := tool.Render(t.Context(), file)
		require.NoError(t, err)
		require.NoError(t, file.Find(config.Cluster).Set("v1.34.3", "kubernetesVersion"))
		rendered, err := tool.Render(t.Context(), file)
		require.NoError(t, err)
		err = checkPinnedImages(t.Context(), tool, file, present, rendered, version.MustParse(each.stored), version.MustParse("1.34.3"))
		if each.refused {
			assert.ErrorContains(t, err, fmt.Sprintf("/%s1+strategic.yaml pins %[1]s to the image %s", each.component, each.image))
		} else {
			assert.NoError(t, err, each)
		}
	}
}

func TestACoreDNSPatchIsTriedToo(t *testing.T) {
	patches := map[string]string{"corednsdeployment0+json.yaml": "[{op: replace, path: /spec/replicas, value: 3}]"}
	tool, file := patched(t, "v1.34.3", patches)
	require.NoError(t, checkCoreDNSPatches(t.Context(), *tool, file))

	patches["corednsdeployment1+json.yaml"] = "[{op: replace, path: /spec/nope/x, value: sesame}]"
	tool, file = patched(t, "v1.34.3", patches)
	err := checkCoreDNSPatches(t.Context(), *tool, file)
	require.ErrorContains(t, err, "/corednsdeployment1+json.yaml cannot be applied")
	assert.NotContains(t, err.Error(), "sesame")
}
