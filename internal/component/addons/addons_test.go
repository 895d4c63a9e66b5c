package addons

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kuberefit/kuberefit/internal/host/kubeadm"
	"github.com/kuberefit/kuberefit/internal/kubetest"
	"github.com/kuberefit/kuberefit/pkg/config"
)

func decoded[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, yaml.Unmarshal([]byte(text), &value))
	return value
}

func parsed(t *testing.T, text string) config.File {
	t.Helper()
	file, err := config.Parse("test", []byte(text))
	require.NoError(t, err)
	return file
}

func clusterWith(t *testing.T, settings string) config.File {
	return parsed(t, "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v1.34.3\n"+settings)
}

// newManager has a real API server and kubeadm, and waits for no rollout.
func newManager(t *testing.T, settings string) (m *Manager, warnings *[]string) {
	tool, err := kubeadm.Open(t.Context(), kubetest.Binary(t, "kubeadm", "1.34.3"))
	require.NoError(t, err)
	warnings = new([]string)
	return &Manager{Client: kubetest.Start(t).Client, Tool: tool, Config: clusterWith(t, settings), Warn: func(format string, args ...any) {
		*warnings = append(*warnings, fmt.Sprintf(format, args...))
	}}, warnings
}

// create adds an object for the length of a test.
func create(t *testing.T, m *Manager, collection, text string) {
	var created metav1.PartialObjectMetadata
	require.NoError(t, m.Client.Create(t.Context(), collection, decoded[any](t, text), &created))
	t.Cleanup(func() {
		assert.NoError(t, m.Client.Delete(context.Background(), collection+"/"+created.Name, &metav1.DeleteOptions{GracePeriodSeconds: new(int64)}))
	})
}

func TestWhichAddonsAreLeftToKubeadm(t *testing.T) {
	for _, c := range []struct {
		settings, skip string
		proxy, dns     bool
	}{
		{"proxy: {disabled: false}", "", true, true},
		{"proxy: {disabled: true}", "", false, true},
		{"dns: {disabled: true}", "", true, false},
		{"", "addon/coredns", true, false},
		{"", "addon", false, false},
	} {
		m := &Manager{Config: clusterWith(t, c.settings), SkipPhases: []string{c.skip}}
		assert.Equal(t, []bool{c.proxy, c.dns}, []bool{m.Wanted(KubeProxy), m.Wanted(CoreDNS)}, c)
	}
}

func TestAbsentAddonsStayAbsent(t *testing.T) {
	m, _ := newManager(t, "")
	owned, err := m.Observe(t.Context())
	require.NoError(t, err)
	assert.Empty(t, owned)
	for _, name := range []string{KubeProxy, CoreDNS} {
		require.NoError(t, m.Update(t.Context(), name))
		present, err := m.Present(t.Context(), name)
		require.NoError(t, err)
		assert.False(t, present)
	}
}

func TestARolloutMayTakeLongButNotStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &Manager{Timeout: time.Minute}
		rollOut := func(stallsAt int32, settled bool) error {
			start := time.Now()
			return m.awaitRollout(t.Context(), KubeProxy, func(context.Context) (progress, error) {
				return progress{done: min(stallsAt, int32(time.Since(start)/(50*time.Second))), total: 10, settled: settled}, nil
			})
		}
		assert.NoError(t, rollOut(10, true))
		assert.ErrorContains(t, rollOut(7, true), "7 of 10 pods are new and ready")
		assert.Error(t, rollOut(10, false), "the counts may be those of the earlier revision")
	})
}
