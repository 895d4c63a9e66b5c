package staticpod

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/cri"
)

// fakeKubelet is a fake kubelet and runtime, for injecting faults. Whenever it is asked, it first follows the directory.
// An image tagged "bad" exits each time that it starts.
type fakeKubelet struct {
	dir    string
	mutex  sync.Mutex
	starts map[string][]cri.Container
	events []string
}

func (k *fakeKubelet) Containers(_ context.Context, _, _, name string) ([]cri.Container, error) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	m, err := Read(livePath(k.dir, name))
	starts := k.starts[name]
	if len(starts) > 0 && starts[0].Running && err != nil {
		starts[0].Running, starts[0].Exited, k.events = false, true, append(k.events, "stop "+name)
	}
	if err == nil && (len(starts) == 0 || !starts[0].Running) {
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
	m, err := Parse(component, fmt.Appendf(nil, `{apiVersion: v1, kind: Pod, metadata: {name: %[1]s}, spec: {volumes: [{name: d, hostPath: {path: %[3]q}}],
		containers: [{name: %[1]s, image: "%[1]s:%[2]s", args: [--data-dir=/d], volumeMounts: [{name: d, mountPath: /d}]}]}}`, component, tag, data))
	require.NoError(t, err)
	return m
}

// swap hands the components over to these tags, and returns what the kubelet did.
func swap(t *testing.T, tags map[string]string) ([]string, error) {
	t.Parallel()
	dir, data := t.TempDir(), t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(data, "member"), 0o700))
	kubelet := &fakeKubelet{dir: dir, starts: map[string][]cri.Container{}}
	next := Set{}
	for _, component := range Components {
		require.NoError(t, os.WriteFile(livePath(dir, component), manifest(t, data, component, "old").raw, 0o600))
		_, _ = kubelet.Containers(t.Context(), "", "", component)
		if tag := tags[component]; tag != "" {
			next[component] = manifest(t, data, component, tag)
		}
	}
	kubelet.events = nil
	err := (&Pods{Dir: dir, Node: "cp1", Runtime: kubelet, BackupDir: t.TempDir(), Timeout: time.Minute}).Swap(t.Context(), next, nil)
	assert.Empty(t, Parked(dir))
	return kubelet.events, err
}

func TestEtcdTakesItsAPIServerAlong(t *testing.T) {
	events, err := swap(t, map[string]string{Etcd: "new", Scheduler: "new"})
	require.NoError(t, err)
	assert.Equal(t, []string{"stop kube-scheduler", "stop kube-apiserver", "stop etcd", "start etcd:new", "start kube-apiserver:old", "start kube-scheduler:new"}, events)
}

func TestACrashLoopIsRolledBack(t *testing.T) {
	events, err := swap(t, map[string]string{APIServer: "bad", Scheduler: "new"})
	assert.ErrorAs(t, err, &RolledBackError{})
	assert.ErrorContains(t, err, "kube-apiserver on cp1 keeps exiting; its last words:\nit would not start")
	assert.Equal(t, []string{"stop kube-scheduler", "stop kube-apiserver", "start kube-apiserver:old", "start kube-scheduler:old"}, events)
}
