package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/kuberefit/kuberefit/tests/lab/internal/host"
)

// at turns 0 into the zero time, which stands for "still running".
func at(second int64) time.Time {
	if second == 0 {
		return time.Time{}
	}
	return time.Unix(second, 0)
}

func TestFindSkews(t *testing.T) {
	ran := func(node, program, v string, from, until int64) *life {
		return &life{Started: Started{node, program, at(from)}, ended: at(until), version: version.MustParseGeneric(v)}
	}
	oldServer, newServer := ran("cp1", APIServer, "1.33.4", 1, 10), ran("cp1", APIServer, "1.34.3", 20, 0)
	skew := func(from, until int64) []Skew { return []Skew{{at(from), at(until), "w1", "1.34.3", "cp1", "1.33.4"}} }
	local := func(l *life) *life { l.local = true; return l }
	for name, tc := range map[string]struct {
		lives []*life
		want  []Skew
	}{
		"kubelet last":           {[]*life{oldServer, ran("w1", Kubelet, "1.33.4", 1, 30), newServer, ran("w1", Kubelet, "1.34.3", 31, 0)}, nil},
		"kubelet left behind":    {[]*life{oldServer, ran("w1", Kubelet, "1.30.3", 1, 30), newServer}, []Skew{{at(20), at(30), "w1", "1.30.3", "cp1", "1.34.3"}}},
		"kubelet first":          {[]*life{oldServer, ran("w1", Kubelet, "1.34.3", 5, 0), newServer}, skew(5, 20)},
		"kubelet during the gap": {[]*life{oldServer, ran("w1", Kubelet, "1.34.3", 15, 0), newServer}, skew(15, 20)},
		"kubelet rolled back":    {[]*life{oldServer, ran("w1", Kubelet, "1.34.3", 5, 7)}, skew(5, 7)},
		"with its own server":    {[]*life{oldServer, ran("cp1", Kubelet, "1.34.3", 15, 0), newServer}, nil},
		"before its own server":  {[]*life{oldServer, local(ran("cp1", Kubelet, "1.34.3", 5, 0)), newServer}, []Skew{{at(5), at(10), "cp1", "1.34.3", "cp1", "1.33.4"}}},
		"out of reach":           {[]*life{oldServer, local(ran("cp2", Kubelet, "1.34.3", 5, 0)), newServer}, nil},
		"only another node moved": {
			[]*life{oldServer, ran("cp2", APIServer, "1.34.3", 2, 0), ran("w1", Kubelet, "1.34.3", 5, 0)}, skew(5, 0),
		},
	} {
		assert.Equal(t, tc.want, findSkews(tc.lives), name)
	}
}

func TestProcTableFindsServicesOnly(t *testing.T) {
	dir := t.TempDir()
	process := func(pid int, name string, parent int) {
		stat := fmt.Sprintf("%d (%s) S %d%s", pid, name, parent, strings.Repeat(" 0", 20))
		require.NoError(t, host.WriteFile(filepath.Join(dir, fmt.Sprint(pid), "stat"), []byte(stat), 0o600))
	}
	process(1, "systemd", 0)
	process(10, "kubelet", 1)
	process(11, "kubelet", 10)
	process(20, "containerd-shim", 1)
	process(21, "runc:[2:INIT]", 20)
	table := newProcTable(dir)
	assert.Equal(t, map[string]string{"10": Kubelet}, table.scan(at(1)))

	process(21, "kube-controller", 20)
	require.NoError(t, os.RemoveAll(filepath.Join(dir, "10")))
	assert.Equal(t, map[string]string{"21": ControllerManager}, table.scan(at(2)))
}

func TestOutagesMergeWhileTheSameServersAreDown(t *testing.T) {
	one, two := map[string]string{"cp1": "refused"}, map[string]string{"cp1": "403", "cp2": "refused"}
	var w apiWatch
	for i, down := range []map[string]string{nil, one, {"cp1": "403"}, two, nil, two} {
		w.record(at(int64(10*i+1)), at(int64(10*i+2)), down)
	}
	assert.Equal(t, 2, w.most)
	assert.Equal(t, []Outage{{at(11), at(22), one}, {at(31), at(32), two}, {at(51), at(52), two}}, w.outages)
}

func TestAFailedEtcdCheckCountsOnceItLasts(t *testing.T) {
	var w apiWatch
	down := map[string]string{"cp1": "[-]etcd", "cp2": "[-]etcd [-]etcd-readiness", "cp3": "[-]etcd [-]shutdown"}
	w.record(at(1), at(2), down)
	assert.Equal(t, 1, w.most)
	assert.Len(t, w.outages[0].Reasons, 3)
	w.record(at(3), at(4), down)
	assert.Equal(t, 3, w.most)
}

func TestWebWatchRemembersTheDip(t *testing.T) {
	a, b, c := readyPod("web", 1, at(1)), readyPod("web", 2, at(1)), readyPod("web", 3, at(1))
	c.Labels = map[string]string{"app": "web"}
	w := podWatch{ready: map[types.UID]bool{a.UID: true, b.UID: true}, fewest: 2}
	w.record(watch.Deleted, &a)
	w.record(watch.Added, &c)
	assert.Len(t, w.ready, 2)
	assert.Equal(t, 1, w.fewest)
}

func TestAnEvictionCountsOnce(t *testing.T) {
	evicted, deleted := readyPod("dns", 1, at(1)), readyPod("dns", 2, at(1))
	evicted.Name, evicted.Status.Conditions[0].Reason = "evicted", "EvictionByEvictionAPI"
	var w podWatch
	w.record(watch.Modified, &evicted)
	w.record(watch.Deleted, &evicted)
	w.record(watch.Deleted, &deleted)
	require.Len(t, w.evictions, 1)
	assert.Equal(t, "evicted", w.evictions[0].Pod)
}

func TestAnAbsenceSpansTheOutagesOfOthers(t *testing.T) {
	one, two := map[string]string{"cp1": "refused"}, map[string]string{"cp1": "403", "cp2": "refused"}
	report := Report{Outages: []Outage{{at(1), at(2), one}, {at(2), at(5), two}, {at(9), at(10), one}}}
	assert.Equal(t, []Outage{{at(1), at(5), one}, {at(9), at(10), one}}, report.Absences("cp1"))
	assert.Equal(t, []Outage{{at(2), at(5), two}}, report.Absences("cp2"))
}
