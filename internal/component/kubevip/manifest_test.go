package kubevip

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// manifestText has a volume of each kind before the one that matters, and its path in three other places.
func manifestText(hostPath, env string) string {
	return `# mounts /etc/kubernetes/admin.conf
apiVersion: v1
kind: Pod
metadata: {name: kube-vip, annotations: {note: /etc/kubernetes/admin.conf}}
spec:
  futureField: kept
  containers:
  - name: kube-vip
    env: [` + env + `]
    volumeMounts:
    - {mountPath: /lib/modules, name: modules}
    - {mountPath: /etc/kubernetes/admin.conf, name: kubeconfig}
  volumes:
  - {name: scratch, emptyDir: {}}
  - {name: modules, hostPath: {path: /lib/modules}}
  - hostPath:
      path: "` + hostPath + `"  # chosen by kuberefit
    name: kubeconfig
`
}

func write(t *testing.T, path, text string) string {
	require.NoError(t, os.WriteFile(path, []byte(text), 0o640))
	return path
}

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func newManifest(t *testing.T, text string) *Manifest {
	manifest, err := ReadManifest(write(t, filepath.Join(t.TempDir(), "kube-vip.yml"), text))
	require.NoError(t, err)
	return manifest
}

func TestPointChangesOnlyTheHostPath(t *testing.T) {
	const super = "/etc/kubernetes/super-admin.conf"
	manifest := newManifest(t, manifestText(defaultMount, ""))
	before, err := os.Stat(manifest.file)
	require.NoError(t, err)

	changed, err := manifest.Point(Choice{Path: super}, true)
	require.NoError(t, err)
	assert.True(t, changed)
	assert.Equal(t, manifestText(defaultMount, ""), read(t, manifest.file))

	changed, err = manifest.Point(Choice{Path: super}, false)
	require.NoError(t, err)
	assert.True(t, changed)
	assert.Equal(t, manifestText(super, ""), read(t, manifest.file))

	after, err := os.Stat(manifest.file)
	require.NoError(t, err)
	assert.False(t, os.SameFile(before, after), "the file must be replaced, not rewritten in place")
	assert.Equal(t, before.Mode(), after.Mode())

	changed, err = newManifest(t, manifestText(super, "")).Point(Choice{Path: super}, false)
	require.NoError(t, err)
	assert.False(t, changed)
}

func TestPointRefuses(t *testing.T) {
	aliased := strings.NewReplacer("mountPath: /etc", "mountPath: &file /etc", `"alias"`, "*file").Replace(manifestText("alias", ""))
	for want, c := range map[string]struct {
		text   string
		choice Choice
	}{
		"is not a regular file": {manifestText(defaultMount, ""), Choice{Path: "/other", Missing: true}},
		"no YAML anchor":        {aliased, Choice{Path: "/other"}},
	} {
		manifest := newManifest(t, c.text)
		changed, err := manifest.Point(c.choice, false)
		assert.ErrorContains(t, err, want)
		assert.False(t, changed)
		assert.Equal(t, c.text, read(t, manifest.file))
	}
}

func TestReadManifest(t *testing.T) {
	moved := strings.Replace(manifestText("/host/file", "{name: k8s_config_file, value: /config}"), "mountPath: "+defaultMount, "mountPath: /config", 1)
	assert.Equal(t, "/host/file", newManifest(t, moved).HostPath)

	for text, want := range map[string]string{
		"spec: [":         "is not a pod manifest",
		"kind: DaemonSet": `its kind is "DaemonSet"`,
		strings.Replace(manifestText("/x", ""), "name: kubeconfig}", "name: scratch}", 1): "mounts no file of the host",
	} {
		_, err := ReadManifest(write(t, filepath.Join(t.TempDir(), "kube-vip.yml"), text))
		assert.ErrorContains(t, err, want)
	}
}
