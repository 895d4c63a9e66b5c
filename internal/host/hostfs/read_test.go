package hostfs

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReadRefusesWhatMayNeverEnd(t *testing.T) {
	dir := t.TempDir()
	file, pipe := filepath.Join(dir, "file"), filepath.Join(dir, "pipe")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	for _, path := range []string{pipe, "/dev/zero", dir} {
		_, err := Read(path)
		assert.EqualError(t, err, path+" is not a regular file")
	}
	_, err := Read(file)
	require.ErrorIs(t, err, fs.ErrNotExist)

	require.NoError(t, os.WriteFile(file, nil, 0o600))
	require.NoError(t, os.Truncate(file, maxSize))
	data, err := Read(file)
	require.NoError(t, err)
	assert.Len(t, data, maxSize)

	require.NoError(t, os.Truncate(file, 4<<30))
	_, err = Read(file)
	assert.EqualError(t, err, file+" is larger than the limit of 4 MiB")
}
