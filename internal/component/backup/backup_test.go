package backup

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/host/node"
)

func TestSurplusIsOnlyOldBackups(t *testing.T) {
	state, config := node.State(t.TempDir()), t.TempDir()
	var want []string
	for day := 1; day <= 5; day++ {
		for _, dir := range []string{fmt.Sprintf("%s/2026010%dT000000Z-v1.33.4", Dir(state), day), fmt.Sprintf("%s/tmp/kubeadm-backup-etcd-2026-01-0%d-00-00-00", config, day)} {
			require.NoError(t, os.MkdirAll(dir, 0o700))
			require.NoError(t, os.Chtimes(dir, time.Time{}, time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC)))
			if day <= 3 {
				want = append(want, dir)
			}
		}
	}
	for _, other := range []string{"kubeadm-backup-etcd-mine", "kubeadm-backup-manifests-2020-01-01-00-00-00"} {
		require.NoError(t, os.Mkdir(filepath.Join(config, "tmp", other), 0o700))
	}
	require.NoError(t, os.Symlink(t.TempDir(), filepath.Join(config, "tmp/kubeadm-backup-etcd-2020-01-01-00-00-00")))

	surplus, err := Surplus(state, config, 2)
	require.NoError(t, err)
	assert.ElementsMatch(t, want, surplus)
}
