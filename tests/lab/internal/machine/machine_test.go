package machine

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/tests/lab/internal/host"
)

func fakeTree(t *testing.T, files map[string]string) string {
	root := t.TempDir()
	for name, content := range files {
		require.NoError(t, host.WriteFile(filepath.Join(root, name), []byte(content), 0o600))
	}
	return root
}

func TestPlaceCgroupsV1(t *testing.T) {
	root := fakeTree(t, map[string]string{"cpu,cpuacct/job/tasks": "", "systemd/tasks": "", "unified/cgroup.procs": ""})
	groups, err := placeCgroups(root, "3:rdma:/\n2:cpu,cpuacct:/job\n1:name=systemd:/\n0::/\n", "lab")
	require.NoError(t, err)
	assert.Equal(t, []Cgroup{
		{Dir: root + "/cpu,cpuacct/job/lab", Mount: "cpu,cpuacct", Controllers: "cpu,cpuacct"},
		{Dir: root + "/systemd/lab", Mount: "systemd", Controllers: "name=systemd"},
		{Dir: root + "/unified/lab", Mount: "unified"},
	}, groups)
}

func TestPlaceCgroupsV2(t *testing.T) {
	const membership = "1:net_cls:/\n0::/user.slice/session.scope\n"
	files := map[string]string{
		"cgroup.controllers":                "cpuset cpu io memory pids",
		"cgroup.subtree_control":            "cpuset cpu io memory pids",
		"user.slice/cgroup.subtree_control": "cpu memory pids",
	}
	root := fakeTree(t, files)
	groups, err := placeCgroups(root, membership, "lab")
	require.NoError(t, err)
	assert.Equal(t, []Cgroup{{Dir: root + "/lab"}}, groups)

	files["cgroup.subtree_control"] = "cpu memory pids"
	_, err = placeCgroups(fakeTree(t, files), membership, "lab")
	assert.ErrorContains(t, err, "Delegate=yes")
}

func TestParseStat(t *testing.T) {
	got, err := ParseStat([]byte("42 ((odd) name) Z 7" + strings.Repeat(" 0", 17) + " 1234 0\n"))
	require.NoError(t, err)
	assert.Equal(t, Stat{PID: 42, Parent: 7, Name: "(odd) name", Started: "1234", Zombie: true}, got)

	_, err = ParseStat(nil)
	assert.Error(t, err)
}

func TestHubPIDRejectsAReusedID(t *testing.T) {
	own, err := os.ReadFile("/proc/self/stat")
	require.NoError(t, err)
	pid, err := Dir(fakeTree(t, map[string]string{"pid": string(own)})).HubPID()
	require.NoError(t, err)
	assert.Equal(t, os.Getpid(), pid)

	id, _, _ := strings.Cut(string(own), " ")
	_, err = Dir(fakeTree(t, map[string]string{"pid": id + " (old) S" + strings.Repeat(" 1", 20)})).HubPID()
	assert.ErrorIs(t, err, os.ErrProcessDone)
}

func TestBalancerTriesReadyBackendsFirst(t *testing.T) {
	b := &balancer{backends: []string{"a", "b", "c"}, ready: make([]atomic.Bool, 3)}
	b.ready[0].Store(true)
	b.ready[2].Store(true)
	assert.Equal(t, []string{"a", "c", "b"}, b.order(0))
	assert.Equal(t, []string{"c", "a", "b"}, b.order(1))
}
