package binaries

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/pkg/version"
)

func TestNewestOfASite(t *testing.T) {
	source, _ := serve(t, map[string]string{"/k8s/release/stable-1.34.txt": "v1.34.7\r\n", "/release/stable-1.34.txt": "<html>"})
	_, err := Newest(t.Context(), t.TempDir(), source, kubelet)
	require.ErrorContains(t, err, "stable-1.34.txt names no release")

	source.URLs = map[string]string{"kubeadm": source.BaseURL + "k8s/release/v1.34.3/bin/linux/amd64/kubeadm"}
	newest, err := Newest(t.Context(), t.TempDir(), source, kubelet)
	require.NoError(t, err)
	assert.Equal(t, version.MustParse("1.34.7"), newest)

	source.URLs["kubeadm"] = source.BaseURL + "kubeadm-1.34.3"
	_, err = Newest(t.Context(), t.TempDir(), source, kubelet)
	assert.ErrorContains(t, err, "no site that lists releases")
}

func assertNewestPackage(t *testing.T, kubeadm Binary) {
	newest, err := Newest(t.Context(), stagingDir, Source{Version: version.MustParse("1.34.0")}, kubeadm)
	require.NoError(t, err)
	assert.Equal(t, version.MustParse("1.34.30"), newest)
	_, err = Newest(t.Context(), stagingDir, Source{Version: version.MustParse("1.35.0")}, kubeadm)
	assert.Error(t, err)
}
