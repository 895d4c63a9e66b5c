package kube

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestABadKubeconfigIsExplainedWithoutItsSecrets(t *testing.T) {
	const good = `apiVersion: v1
kind: Config
current-context: own
contexts: [{name: own, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: 'https://api.example'}}]
users: [{name: u, user: {token: s3cret}}]
`
	path := filepath.Join(t.TempDir(), "kubeconfig")
	for _, c := range []struct{ old, new, problem string }{
		{"current-context: own", "", "it has no current-context"},
		{"current-context: own", "current-context: other\n  s3cret", `it has no context "other"`},
		{"cluster: c,", "cluster: d,", `it has no cluster "d"`},
		{"users: [", "users: [{name: u}, ", `it has the user "u" twice`},
		{"https://", "https://me:12/s3cret@", "server is not a URL"},
		{"token: s3cret", "client-key: s3cret", "the file that client-key names cannot be read"},
		{"kind: Config", "kind: Secret", "it is not a kubeconfig"},
	} {
		require.NoError(t, os.WriteFile(path, []byte(strings.Replace(good, c.old, c.new, 1)), 0o600))
		_, err := Connect(path)
		require.ErrorContains(t, err, "read kubeconfig "+path+": "+c.problem)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}
