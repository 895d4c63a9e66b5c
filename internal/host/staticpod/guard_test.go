package staticpod

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The lab's fault tests run it under systemd.
func TestTheStandByPutsBackWhatIsParked(t *testing.T) {
	dir := t.TempDir()
	held, err := os.Open(dir)
	require.NoError(t, err)
	require.NoError(t, syscall.Flock(int(held.Fd()), syscall.LOCK_EX))
	standBy := exec.CommandContext(t.Context(), "flock", dir, "sh", "-c", UnparkScript(dir))
	require.NoError(t, standBy.Start())

	for path, text := range map[string]string{ParkedPath(dir, Etcd): "etcd", ParkedPath(dir, APIServer): "older", Path(dir, APIServer): "newer"} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
	require.NoError(t, held.Close())
	_ = standBy.Wait() // Some releases of mv fail where they skip.
	for component, want := range map[string]string{Etcd: "etcd", APIServer: "newer"} {
		text, err := os.ReadFile(Path(dir, component))
		require.NoError(t, err)
		assert.Equal(t, want, string(text))
	}
}
