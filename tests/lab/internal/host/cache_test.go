package host

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCachedKeepsOnlyFinishedBuilds(t *testing.T) {
	dir, broken := filepath.Join(t.TempDir(), "thing"), errors.New("broken")
	build := func(file string, result error) error {
		return Cached(t.Context(), dir, func(tmp string) error {
			require.NoError(t, os.WriteFile(filepath.Join(tmp, file), nil, 0o600))
			return result
		})
	}
	require.ErrorIs(t, build("failed", broken), broken)
	require.NoError(t, build("first", nil))
	require.NoError(t, build("second", nil))

	files, err := filepath.Glob(dir + "*/*")
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.Join(dir, "first")}, files)
}

func TestTryLock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	first, err := TryLock(path)
	require.NoError(t, err)
	_, err = TryLock(path)
	require.ErrorIs(t, err, ErrLocked)
	require.NoError(t, first.Close())
	second, err := TryLock(path)
	require.NoError(t, err)
	require.NoError(t, second.Close())
}

func TestTreeKeyCoversNamesAndContent(t *testing.T) {
	key := func(name, content string) string {
		k, err := TreeKey(fstest.MapFS{name: {Data: []byte(content)}})
		require.NoError(t, err)
		return k
	}
	assert.NotEqual(t, key("d/a", "1"), key("d/a", "2"))
	assert.NotEqual(t, key("d/a", "1"), key("d/b", "1"))
}
