package addons

import (
	"fmt"
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/pkg/config"
)

const (
	proxyHeader = "apiVersion: kubeproxy.config.k8s.io/v1alpha1\nkind: KubeProxyConfiguration\n"
	oldProxy    = "registry.k8s.io/kube-proxy:v1.33.4"
	newProxy    = "registry.k8s.io/kube-proxy:v1.34.3"
)

// withProxy has a kube-proxy in the mode iptables, to which the operator has added a sidecar.
func withProxy(t *testing.T, image string) (*Manager, *[]string) {
	m, warnings := newManager(t, "")
	create(t, m, path.Dir(proxyPath), fmt.Sprintf(`
metadata: {name: kube-proxy}
spec:
  selector: {matchLabels: {k8s-app: kube-proxy}}
  template: {metadata: {labels: {k8s-app: kube-proxy}}, spec: {containers: [{name: sidecar, image: own}, {name: kube-proxy, image: %q}]}}`, image))
	create(t, m, "/api/v1/namespaces/kube-system/configmaps", fmt.Sprintf("metadata: {name: kube-proxy}\ndata: {config.conf: %q}", proxyHeader+"mode: iptables\nhostnameOverride: cp1"))
	return m, warnings
}

func liveProxy(t *testing.T, m *Manager) (live appsv1.DaemonSet, settings *config.Document) {
	require.NoError(t, m.Client.Get(t.Context(), proxyPath, &live))
	settings, err := cluster.ProxyConfig.Read(t.Context(), m.Client)
	require.NoError(t, err)
	return live, settings
}

func TestKubeProxyIsRestartedOnceForEachKindOfChange(t *testing.T) {
	for name, c := range map[string]struct {
		image, mode string
		interrupted bool
		changes     []config.Change
	}{
		"nothing":     {newProxy, "iptables", false, nil},
		"image":       {oldProxy, "iptables", false, []config.Change{{Path: "image", Before: oldProxy, After: newProxy}}},
		"settings":    {newProxy, "ipvs", false, []config.Change{{Path: "mode", Before: "iptables", After: "ipvs"}}},
		"interrupted": {newProxy, "iptables", true, []config.Change{{Path: "pods", Before: "older than their settings", After: "restarted"}}},
	} {
		t.Run(name, func(t *testing.T) {
			m, _ := withProxy(t, c.image)
			m.Proxy = parsed(t, proxyHeader+"hostnameOverride: cp2\nmode: "+c.mode)[0]
			if c.interrupted { // The settings are stored and the rollout has not begun.
				require.NoError(t, (&proxyRollout{Manager: m}).patch(t.Context(), map[string]any{restartAnnotation: restartPending}, nil))
			}
			addon, err := m.ObserveOne(t.Context(), KubeProxy)
			require.NoError(t, err)
			assert.Equal(t, c.changes, addon.Changes)

			require.NoError(t, m.Update(t.Context(), KubeProxy))
			live, settings := liveProxy(t, m)
			assert.EqualValues(t, 1+len(c.changes), live.Generation)
			assert.NotContains(t, live.Annotations, restartAnnotation)
			assert.Equal(t, []string{newProxy, "own"}, []string{imageOf(live.Spec.Template.Spec, KubeProxy), imageOf(live.Spec.Template.Spec, "sidecar")})
			assert.Equal(t, []string{c.mode, "cp1"}, []string{settings.Text("mode"), settings.Text("hostnameOverride")})
		})
	}
}

func TestHelmsKubeProxyIsLeftAlone(t *testing.T) {
	m, warnings := withProxy(t, oldProxy)
	require.NoError(t, cluster.Merge(t.Context(), m.Client, proxyPath, decoded[any](t, "metadata: {labels: {app.kubernetes.io/managed-by: Helm}}")))
	require.NoError(t, m.Update(t.Context(), KubeProxy))
	live, _ := liveProxy(t, m)
	assert.Equal(t, oldProxy, imageOf(live.Spec.Template.Spec, KubeProxy))
	assert.Equal(t, []string{"kubeadm does not manage kube-proxy, so it is left as it is"}, *warnings)
}

func TestACrashingKubeProxyIsTakenBack(t *testing.T) {
	m, _ := withProxy(t, oldProxy)
	m.Proxy, m.Timeout = parsed(t, proxyHeader+"mode: ipvs")[0], time.Minute
	// No controller runs. These statuses say that the second revision's pod crashes, on a node that a third revision does not need.
	create(t, m, podsPath, "metadata: {name: crashing, labels: {k8s-app: kube-proxy, pod-template-generation: '2'}}\nspec: {nodeName: node1, containers: [{name: kube-proxy, image: any}]}")
	status := "status: {conditions: [{type: Ready, status: 'True'}], containerStatuses: [{name: kube-proxy, restartCount: 2}]}"
	require.NoError(t, cluster.Merge(t.Context(), m.Client, podsPath+"/crashing/status", decoded[any](t, status)))
	require.NoError(t, cluster.Merge(t.Context(), m.Client, proxyPath+"/status", decoded[any](t, "status: {observedGeneration: 99, numberUnavailable: 1, desiredNumberScheduled: 0}")))

	err := m.Update(t.Context(), KubeProxy)
	assert.ErrorContains(t, err, "kube-proxy on node1 keeps exiting")
	assert.ErrorContains(t, err, "kube-proxy runs as it did before")
	live, settings := liveProxy(t, m)
	assert.Equal(t, oldProxy, imageOf(live.Spec.Template.Spec, KubeProxy))
	assert.Equal(t, "iptables", settings.Text("mode"))
	assert.NotContains(t, live.Annotations, restartAnnotation)
	assert.NotContains(t, live.Annotations, strategyAnnotation)
	assert.Equal(t, appsv1.RollingUpdateDaemonSetStrategyType, live.Spec.UpdateStrategy.Type)
}

func TestKubeProxyProgress(t *testing.T) {
	for text, want := range map[string]progress{
		"{status: {desiredNumberScheduled: 3, updatedNumberScheduled: 3}}":                            {3, 3, true},
		"{status: {desiredNumberScheduled: 3, updatedNumberScheduled: 3, numberUnavailable: 1}}":      {2, 3, true},
		"{status: {desiredNumberScheduled: 3, updatedNumberScheduled: 1, numberUnavailable: 2}}":      {0, 3, false},
		"{status: {desiredNumberScheduled: 3, updatedNumberScheduled: 3}, metadata: {generation: 1}}": {3, 3, false},
		"{status: {desiredNumberScheduled: 3}, spec: {updateStrategy: {type: OnDelete}}}":             {settled: true},
	} {
		assert.Equal(t, want, proxyProgress(decoded[*appsv1.DaemonSet](t, text), 0, 0), text)
	}
	oneDeadOneBroken := decoded[*appsv1.DaemonSet](t, "{status: {desiredNumberScheduled: 5, updatedNumberScheduled: 4, numberUnavailable: 2}}")
	assert.Equal(t, progress{4, 4, true}, proxyProgress(oneDeadOneBroken, 1, 1))
	assert.Equal(t, progress{3, 4, true}, proxyProgress(oneDeadOneBroken, 1, 0))
}
