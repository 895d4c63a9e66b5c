package rehearsal

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/host/staticpod"
)

// mounting returns a manifest that has a directory of the node at /in.
func mounting(t *testing.T, dir, args string) *staticpod.Manifest {
	m, err := staticpod.Parse("test", fmt.Appendf(nil, `
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers: [{name: a, image: a, args: [%s], volumeMounts: [{name: in, mountPath: /in}]}]
  volumes: [{name: in, hostPath: {path: %q, type: Directory}}]`, args, dir))
	require.NoError(t, err)
	return m
}

func TestMissingFiles(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/there", nil, 0o600))
	require.NoError(t, os.WriteFile(dir+"/going", nil, 0o600))
	files := map[string][]byte{dir + "/coming": []byte("new"), dir + "/going": nil}
	for args, want := range map[string]string{
		"--ca-file=/in/there, --config=/in/coming": "",
		"--log-file=/in/absent, --dir=/in/absent":  "",
		"--ca-file=/in/going":                      "--ca-file names /in/going, which is not on the node, at " + dir + "/going",
		"--ca-file=/in":                            "--ca-file names /in, which is a directory",
		"--ca-file=" + dir + "/there":              "--ca-file names " + dir + "/there, which is on the node but in no volume of the pod",
		"--ca-file=/inner/there":                   "--ca-file names /inner/there, which is neither on the node nor in a volume of the pod",
	} {
		assert.Equal(t, want, strings.Join(Start{Manifest: mounting(t, dir, args), Files: files}.MissingFiles(nil), "\n"), args)
	}

	lacking := mounting(t, dir, "--ca-file=/in/absent")
	assert.Empty(t, Start{Manifest: lacking}.MissingFiles(lacking), "it runs without the file already")
	assert.Equal(t, []string{"the volume in needs the directory " + dir + "/there, which is not on the node"}, Start{Manifest: mounting(t, dir+"/there", "")}.MissingFiles(nil))
}

func TestTheSchedulersRenewalMustOutlastItsRetries(t *testing.T) {
	for _, c := range []struct {
		args, election string
		refused        bool
	}{
		{"", "", false},
		{"", "renewDeadline: 2400ms", true},
		{"", "renewDeadline: 2401ms", false},
		{"--leader-elect-retry-period=9s", "retryPeriod: 1s", true},
		{"--leader-elect=False", "retryPeriod: 9s", false},
		{"", "retryPeriod: 9s, leaderElect: false", false},
		{"--leader-elect=true", "retryPeriod: 9s, leaderElect: false", true},
	} {
		settings := "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\nleaderElection: {" + c.election + "}"
		objection := Start{Manifest: mounting(t, t.TempDir(), "--config=/in/c, "+c.args)}.schedulerElection(view{"/in/c": {content: []byte(settings)}})
		assert.Equal(t, c.refused, objection != "", c)
	}
}
