package staticpod

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/internal/host/undo"
)

// fakeKubelet is a fake kubelet and runtime, for injecting faults. Whenever it is asked, it first follows the directory.
// An image tagged "bad" exits each time that it starts.
type fakeKubelet struct {
	dir    string
	mutex  sync.Mutex
	starts map[string][]cri.Container
	events []string
	// asked, unless it is nil, is called before each look at the directory.
	asked func()
	// backOff names a process that is not restarted until its manifest has been away.
	backOff string
}

func (k *fakeKubelet) Containers(_ context.Context, _, _, name string) ([]cri.Container, error) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.asked != nil {
		k.asked()
	}
	m, err := Read(Path(k.dir, name))
	starts := k.starts[name]
	if len(starts) > 0 && starts[0].Running && err != nil {
		starts[0].Running, starts[0].Exited, k.events = false, true, append(k.events, "stop "+name)
	}
	if err != nil && name == k.backOff {
		k.backOff, k.events = "", append(k.events, "forget "+name)
	}
	if err == nil && name != k.backOff && (len(starts) == 0 || !starts[0].Running) {
		bad := strings.HasSuffix(m.Image(), ":bad")
		k.starts[name] = slices.Insert(starts, 0, cri.Container{ID: fmt.Sprint(m.Image(), "#", len(starts)), Running: !bad, Exited: bad, Created: time.Now()})
		if !bad {
			k.events = append(k.events, "start "+m.Image())
		}
	}
	return slices.Clone(k.starts[name]), nil
}

func (k *fakeKubelet) Inspect(_ context.Context, id string) (cri.Details, error) {
	image, _, _ := strings.Cut(id, "#")
	return cri.Details{ImageRef: image, Message: "it would not start"}, nil
}

func (k *fakeKubelet) Stop(context.Context, string, time.Duration) error { return nil }

func (k *fakeKubelet) ImageRefs(_ context.Context, image string) ([]string, error) {
	return []string{image}, nil
}

func manifest(t *testing.T, data, component, tag string) *Manifest {
	m, err := Parse(component, fmt.Appendf(nil, `--- {apiVersion: v1, kind: Pod, metadata: {name: %[1]s}, spec: {volumes: [{name: d, hostPath: {path: %[3]q}}],
		containers: [{name: %[1]s, image: "%[1]s:%[2]s", args: [--data-dir=/d], volumeMounts: [{name: d, mountPath: /d}]}]}}`, component, tag, data))
	require.NoError(t, err)
	return m
}

// newNode runs the old manifests, and returns the new ones for these tags.
func newNode(t *testing.T, tags map[string]string) (*Pods, *fakeKubelet, Set) {
	dir, data := t.TempDir(), t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(data, "member"), 0o700))
	kubelet := &fakeKubelet{dir: dir, starts: map[string][]cri.Container{}}
	next := Set{}
	for _, component := range Components {
		require.NoError(t, os.WriteFile(Path(dir, component), manifest(t, data, component, "old").raw, 0o600))
		_, _ = kubelet.Containers(t.Context(), "", "", component)
		if tag := tags[component]; tag != "" {
			next[component] = manifest(t, data, component, tag)
		}
	}
	kubelet.events = nil
	return &Pods{Dir: dir, Node: "cp1", Runtime: kubelet, BackupDir: t.TempDir(), Timeout: time.Minute}, kubelet, next
}

// swap hands the components over on a fake clock, and returns what the kubelet did.
func swap(t *testing.T, tags map[string]string) (events []string, err error) {
	synctest.Test(t, func(t *testing.T) {
		pods, kubelet, next := newNode(t, tags)
		err = pods.Swap(t.Context(), next, nil)
		events = kubelet.events
		assert.Empty(t, Parked(pods.Dir))
	})
	return events, err
}

// TestOneRerunFinishesAfterAPowerCut keeps the directory as it is at a random moment, and boots a node from it.
func TestOneRerunFinishesAfterAPowerCut(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 40 {
		tags := map[string]string{}
		for _, component := range Components {
			tags[component] = []string{"", "new", "new"}[random.IntN(3)]
		}
		synctest.Test(t, func(t *testing.T) {
			pods, kubelet, next := newNode(t, tags)
			disk, moments := t.TempDir(), 0
			kubelet.asked = func() {
				if moments++; random.IntN(moments) == 0 { // Every moment is as likely to be the one that stays.
					require.NoError(t, errors.Join(os.RemoveAll(disk), os.CopyFS(disk, os.DirFS(pods.Dir))))
				}
			}
			kubelet.asked()
			require.NoError(t, pods.Swap(t.Context(), next, nil))

			pods.Dir, pods.Runtime = disk, &fakeKubelet{dir: disk, starts: map[string][]cri.Container{}}
			require.NoError(t, pods.Recover(t.Context()))
			present, err := Load(disk)
			require.NoError(t, err)
			maps.DeleteFunc(next, func(component string, m *Manifest) bool { return len(Diff(present[component], m)) == 0 })
			require.NoError(t, pods.Swap(t.Context(), next, nil))
			for _, component := range Components {
				m, err := Read(Path(disk, component))
				require.NoError(t, err)
				require.Equal(t, component+":"+cmp.Or(tags[component], "old"), m.Image())
			}
		})
	}
}

func TestEtcdTakesItsAPIServerAlong(t *testing.T) {
	events, err := swap(t, map[string]string{Etcd: "new", Scheduler: "new"})
	require.NoError(t, err)
	assert.Equal(t, []string{"stop kube-scheduler", "stop kube-apiserver", "stop etcd", "start etcd:new", "start kube-apiserver:old", "start kube-scheduler:new"}, events)
}

func TestClientsAreSparedWhatTheyCanBe(t *testing.T) {
	for tag, want := range map[string][]string{
		"new": {"shut", "stop kube-apiserver", "yield", "stop etcd", "start etcd:new", "start kube-apiserver:new", "open"},
		"bad": {"start kube-apiserver:old", "open"},
	} {
		synctest.Test(t, func(t *testing.T) {
			pods, kubelet, next := newNode(t, map[string]string{Etcd: "new", APIServer: tag})
			note := func(event string) { kubelet.events = append(kubelet.events, event) }
			pods.YieldEtcd = func(context.Context) { note("yield") }
			pods.ShutPort = func(string) func() {
				note("shut")
				return func() { note("open") }
			}
			assert.Equal(t, tag == "new", pods.Swap(t.Context(), next, nil) == nil)
			assert.Equal(t, want, kubelet.events[max(0, len(kubelet.events)-len(want)):])
		})
	}
}

func TestALeaderThatExitsIsNotLeftInBackOff(t *testing.T) {
	for backOff, want := range map[string][]string{
		"":        {"stop kube-apiserver", "start kube-apiserver:new", "start kube-scheduler:old"},
		Scheduler: {"stop kube-apiserver", "start kube-apiserver:new", "forget kube-scheduler", "start kube-scheduler:old"},
	} {
		synctest.Test(t, func(t *testing.T) {
			pods, kubelet, next := newNode(t, map[string]string{APIServer: "new"})
			kubelet.backOff, kubelet.starts[Scheduler][0].Running, kubelet.starts[Scheduler][0].Exited = backOff, false, true
			require.NoError(t, pods.Swap(t.Context(), next, nil))
			assert.Equal(t, want, kubelet.events)
		})
	}
}

func TestACrashLoopIsRolledBack(t *testing.T) {
	events, err := swap(t, map[string]string{APIServer: "bad", Scheduler: "new"})
	assert.True(t, undo.IsDone(err))
	assert.ErrorContains(t, err, "kube-apiserver on cp1 keeps exiting: it would not start")
	assert.Equal(t, []string{"stop kube-scheduler", "stop kube-apiserver", "start kube-apiserver:old", "start kube-scheduler:old"}, events)
}

func TestAManifestOfAnotherNameIsReplacedAndNotDoubled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pods, kubelet, next := newNode(t, map[string]string{APIServer: "new"})
		usual, other := filepath.Join(pods.Dir, "kube-apiserver.yaml"), filepath.Join(pods.Dir, "kube-apiserver.yml")
		require.NoError(t, os.Rename(usual, other))
		require.NoError(t, pods.Swap(t.Context(), next, nil))
		assert.Equal(t, []string{"stop kube-apiserver", "start kube-apiserver:new"}, kubelet.events)
		assert.FileExists(t, usual)
		assert.NoFileExists(t, other)
	})
}
