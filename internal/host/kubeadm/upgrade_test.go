package kubeadm

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/pkg/version"
)

// fakeKubeadm injects a fault that the real one cannot be made to show on demand.
func fakeKubeadm(t *testing.T, script string) (*Tool, Upgrade) {
	path, release := filepath.Join(t.TempDir(), "kubeadm"), version.MustParse("1.34.3")
	require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o700))
	return &Tool{Path: path, Version: release, Timeout: time.Minute}, Upgrade{Version: release}
}

func TestOnlyTheHealthJobIsRetried(t *testing.T) {
	for check, passes := range map[string]bool{"CreateJob": true, "ControlPlaneNodesReady": false} {
		tool, upgrade := fakeKubeadm(t, `[ -e "$0.ran" ] || { touch "$0.ran"; echo "[ERROR `+check+`]: denied" >&2; exit 1; }`)
		assert.Equal(t, passes, tool.CheckUpgrade(t.Context(), upgrade) == nil, check)
	}
}

func TestAnImmutableFieldIsAFailure(t *testing.T) {
	tool, upgrade := fakeKubeadm(t, "echo 'field is immutable' >&2; exit 1")
	assert.ErrorContains(t, tool.UpgradeApply(t.Context(), nil, upgrade), "field is immutable")
}

func TestAStallEndsWithTheLastPhase(t *testing.T) {
	tool, upgrade := fakeKubeadm(t, "echo '[upgrade/kubelet-config] writing'; exec sleep 600")
	tool.Timeout = time.Second
	assert.ErrorContains(t, tool.UpgradeNode(t.Context(), upgrade), "kubeadm did not finish in 1s")
	assert.Contains(t, tool.Output.Stdout, "[upgrade/kubelet-config]")
}

func TestOneSkipListServesEveryCommand(t *testing.T) {
	wanted := []string{"mark-control-plane", "addon/coredns"}
	require.NoError(t, CheckSkipPhases(wanted))
	require.ErrorContains(t, CheckSkipPhases([]string{"addon/corends"}), "is not a kubeadm phase")
	for release, want := range map[string]string{"1.31.4": "control-plane", "1.32.3": "control-plane,addon,addon/coredns"} {
		tool := Tool{Version: version.MustParse(release)}
		assert.Equal(t, []string{"--skip-phases=" + want}, skipArgs(tool.release().nodePhases, wanted))
	}
}
