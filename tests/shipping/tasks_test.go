//go:build shipping

package shipping

import (
	"encoding/json"
	"io/fs"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTaskKeywords(t *testing.T) {
	for _, pipelining := range []string{"true", "false"} {
		t.Run("pipelining="+pipelining, func(t *testing.T) {
			c := withTarball(t)
			c.setenv("ANSIBLE_PIPELINING=" + pipelining)
			output := c.run("ansible-playbook", "-v", "testdata/keywords.yml")
			assert.NotContains(t, output, "hidden-by-no-log")
			// Ansible clears up after an async job some seconds later.
			assert.EventuallyWithT(t, func(attempt *assert.CollectT) {
				assert.Empty(attempt, glob(t, c.path("host/tmp/*")), "temporary files are removed")
			}, time.Minute, 100*time.Millisecond)
		})
	}
}

func TestBecome(t *testing.T) {
	needRoot(t)
	c := withTarball(t)
	c.run("install", "-d", "-m", "1777", c.path("shared"))
	c.run("install", "-d", "-m", "700", c.path("private"))
	c.setenv("ANSIBLE_SYSTEM_TMPDIRS="+c.path("shared"), "ANSIBLE_REMOTE_TMP="+c.path("shared"))
	c.run("ansible-playbook", "--limit", "one", "testdata/become.yml")
}

func TestOddStringsArriveIntactAndAreNeverTemplated(t *testing.T) {
	c := withTarball(t)
	odd := "/it's \"q\" $(echo a) `echo b` $NO_SUCH_NAME \\n\\\nEND_OF_OPTIONS\n\t{{ 6 * 7 }} {% raw %} é 日本 %s"
	quoted, err := json.Marshal(odd)
	require.NoError(t, err)
	c.run("ansible-playbook", "--limit", "one", "-e", "@"+c.write("odd.yml", "odd: !unsafe "+string(quoted)), "testdata/odd_strings.yml")

	var paths []string
	require.NoError(t, json.Unmarshal([]byte(read(t, c.path("paths.json"))), &paths))
	assert.Equal(t, []string{odd + "/admin.conf", odd + "/admin.conf"}, paths)
}

func TestCheckModeWritesNothing(t *testing.T) {
	c := withTarball(t)
	const pod = `kind: Pod
spec:
  containers: [{volumeMounts: [{name: kubeconfig, mountPath: /etc/kubernetes/admin.conf}]}]
  volumes: [{name: kubeconfig, hostPath: {path: /old/admin.conf}}]
`
	manifest := c.write("host/kube-vip.yml", pod)
	c.setenv("TMPDIR=" + c.path("host"))

	output := c.run("ansible-playbook", "--limit", "one", "--check", "--diff", "testdata/change.yml")
	assert.Contains(t, output, "changed=1")
	assert.Contains(t, output, "-  path: /old/admin.conf\n+  path: "+c.dir+"/admin.conf")
	assert.Equal(t, pod, read(t, manifest))
	var found []string
	require.NoError(t, filepath.WalkDir(c.path("host"), func(path string, _ fs.DirEntry, err error) error {
		found = append(found, path)
		return err
	}))
	assert.Equal(t, []string{c.path("host"), manifest, c.path("host/tmp")}, found, "only Ansible's own empty directory may appear")

	assert.Contains(t, c.run("ansible-playbook", "--limit", "one", "testdata/change.yml"), "changed=1")
	assert.Contains(t, read(t, manifest), c.dir+"/admin.conf")
}
