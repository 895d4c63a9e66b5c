package hostfs

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWriteKeepsModeAndLinkAndSurvivesAFailedRead(t *testing.T) {
	dir := t.TempDir()
	file, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	require.NoError(t, Write(file, []byte("one"), 0o640))
	require.NoError(t, os.Symlink("file", link))
	require.NoError(t, Write(link, []byte("two"), 0o600))
	require.ErrorIs(t, WriteFrom(file, iotest.ErrReader(io.ErrClosedPipe), 0o600), io.ErrClosedPipe)

	text, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Equal(t, "two", string(text))
	info, err := os.Stat(file)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o640), info.Mode())
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, entries, 2, "no temporary file stays")
}
