package node

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARollbackKeepsTheFilesFromBeforeAnInterruptedChange(t *testing.T) {
	rollback, binary, settings := State(t.TempDir()).Rollback("etcd"), filepath.Join(t.TempDir(), "etcd"), filepath.Join(t.TempDir(), "etcd.env")
	read := func(path string) string {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return string(text)
	}
	for _, path := range []string{binary, settings} {
		require.NoError(t, os.WriteFile(path, []byte("original"), 0o700))
		require.NoError(t, rollback.Write(path, []byte("interrupted")))
		require.NoError(t, rollback.Write(path, []byte("rerun")))
	}
	assert.True(t, rollback.Pending())
	require.NoError(t, rollback.Restore(filepath.Dir(binary)))
	assert.Equal(t, []string{"rerun", "original"}, []string{read(binary), read(settings)})
	require.NoError(t, rollback.Discard())
	assert.False(t, rollback.Pending())
}

func TestARecordOfALaterReleaseIsRefused(t *testing.T) {
	state := State(t.TempDir())
	var record struct{ Version int }
	require.NoError(t, state.ReadRecord("absent.json", 1, &record))
	require.NoError(t, state.WriteRecord("a.json", map[string]int{"version": 2}))
	assert.ErrorContains(t, state.ReadRecord("a.json", 1, &record), "has the format 2")
}
