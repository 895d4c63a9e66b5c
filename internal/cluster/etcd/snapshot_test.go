package etcd

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestVerify(t *testing.T) {
	path, digest := filepath.Join(t.TempDir(), "etcd.db"), sha256.Sum256([]byte("data"))
	whole := "data" + string(digest[:])
	for content, valid := range map[string]bool{whole: true, whole[1:]: false, whole[:len(whole)-1]: false, "": false} {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		assert.Equal(t, valid, Verify(path) == nil, "%q", content)
	}
}
