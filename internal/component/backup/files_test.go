package backup

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/pkg/version"
)

func TestAnArchiveKeepsFilesBehindLinksAndNoticesDamage(t *testing.T) {
	dir, link := t.TempDir(), filepath.Join(t.TempDir(), "pki")
	require.NoError(t, errors.Join(os.Symlink(dir, link), os.WriteFile(dir+"/ca.key", []byte("key"), 0o600), os.WriteFile(dir+"/audit.log", make([]byte, largestFile+1), 0o600)))
	versions := map[string]version.Version{"kubelet": version.MustParse("1.33.4")}
	packed, err := Pack(versions, []string{link, link + "/ca.key", dir + "/absent", "."})
	require.NoError(t, err)
	files, err := Unpack(packed)
	require.NoError(t, err)
	assert.Equal(t, Files{format, versions, []Entry{{link + "/ca.key", 0o600, os.Getuid(), os.Getgid(), []byte("key")}}}, files)

	for _, length := range []int{0, 5, len(packed) / 2, len(packed) - 1} {
		_, err = Unpack(packed[:length])
		assert.ErrorContains(t, err, "damaged", length)
	}
}

func TestARerunKeepsTheFilesFromBeforeTheChange(t *testing.T) {
	state := node.State(t.TempDir())
	for _, now := range []string{"before", "half upgraded"} {
		kept, err := KeepFiles(state, "name", "w1", func() ([]byte, error) { return []byte(now), nil })
		require.NoError(t, err)
		assert.Equal(t, "before", string(kept))
	}
}
