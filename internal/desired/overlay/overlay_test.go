package overlay

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/pkg/config"
)

func TestTreesKeepTheAPIVersion(t *testing.T) {
	file, err := config.Parse("test", []byte("apiVersion: kubeadm.k8s.io/v1beta3\nkind: ClusterConfiguration\napiServer: {extraArgs: {a: '1'}}"))
	require.NoError(t, err)
	flag := merge.At("apiServer.extraArgs").Flag("b")
	document, err := Document(flag.Set(Tree(file[0]), []any{"2"}))
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"a": "1", "b": "2"}, document.Get("apiServer", "extraArgs"))
	_, err = Document(flag.Set(Tree(file[0]), []any{"2", "3"}))
	assert.ErrorContains(t, err, "repeats b")
}

func TestRecordsOfVersion1Open(t *testing.T) {
	const stored = `{"version":1,"documents":{"kubelet":[{"path":[".maxPods"],"variable":"kubelet_max_pods","restore":110}]},"manifests":{"etcd":"ab"}}`
	var r record
	require.NoError(t, r.decode("test", []byte(stored)))
	assert.Equal(t, strings.Replace(stored, `"version":1`, `"version":2`, 1), string(r.encode()))
	assert.Equal(t, map[string]any{"maxPods": 110.0}, merge.Merge(map[string]any{"maxPods": 5}, nil, r.Documents[inventory.Kubelet], merge.Options{}).After)

	assert.ErrorContains(t, new(record).decode("test", []byte(`{"version":3}`)), "needs a newer kuberefit")
	assert.ErrorContains(t, new(record).decode("test", []byte(`{"version":1,"documents":{"x":[{"path":[""]}]}}`)), "damaged")
}

func TestEncryptionKeysAreNotShown(t *testing.T) {
	after := map[string]any{"kind": "EncryptionConfiguration", "resources": []any{map[string]any{"providers": "the key"}}}
	o := &Overlay{Outcome: &inventory.Outcome{Documents: map[inventory.Doc]merge.Result{"yaml:/x": {After: after}}}}
	assert.Equal(t, []config.Change{{Path: "content", After: "new"}}, o.Changes("yaml:/x"))
}
