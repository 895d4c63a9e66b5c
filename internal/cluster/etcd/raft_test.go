package etcd

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAMemberNeedsARaftSnapshotOfItsOwnMinorVersion(t *testing.T) {
	data := t.TempDir()
	lacks := func() []bool {
		return []bool{LacksRaftSnapshot(data, 4), LacksRaftSnapshot(data, 5), LacksRaftSnapshot(data, 6), LacksRaftSnapshot(data, 7)}
	}
	assert.Equal(t, []bool{false, true, true, false}, lacks())
	require.NoError(t, os.MkdirAll(filepath.Join(data, "member/snap"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(data, "member/snap/1.snap"), []byte(`{"Path":"/0/version","Value":"3.5.0"}`), 0o600))
	assert.Equal(t, []bool{false, false, true, false}, lacks())
}
