package addons

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

const (
	proxyPath = "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy"
	// restartMark is on the DaemonSet from before its ConfigMap changes until its rollout starts,
	// so that a run which dies in between is not taken for finished.
	restartMark      = "kuberefit.io/restart-pending"
	restartMarkValue = `{"version":1}`
)

// observeProxy also returns the settings to store, when they differ.
func (m *Manager) observeProxy(ctx context.Context) (*plan.Addon, *config.Document, error) {
	var live appsv1.DaemonSet
	if found, err := cluster.Find(ctx, m.Client, proxyPath, &live); !found {
		return nil, nil, err
	}
	present := imageOf(live.Spec.Template.Spec, KubeProxy)
	if present == "" || managedElsewhere(live.Labels) {
		m.Warn("kube-proxy is not kubeadm's, so it is left as it is")
		return nil, nil, nil
	}
	addon := &plan.Addon{Name: KubeProxy, RollingOut: !proxyProgress(&live).settled}
	wanted, err := m.wantedImage(ctx, KubeProxy)
	if err != nil {
		return nil, nil, err
	}
	if wanted != present {
		addon.Image, addon.Changes = wanted, []config.Change{{Path: "image", Before: present, After: wanted}}
	}
	if live.Annotations[restartMark] != "" {
		addon.Changes = append(addon.Changes, config.Change{Path: "pods", Before: "older than their settings", After: "restarted"})
	}
	settings, changes, err := m.proxySettings(ctx)
	addon.Changes = append(addon.Changes, changes...)
	return addon, settings, err
}

func (m *Manager) proxySettings(ctx context.Context) (*config.Document, []config.Change, error) {
	if m.Proxy == nil && m.Config.Find(config.KubeProxy) == nil {
		return nil, nil, nil
	}
	stored, err := cluster.ProxyConfig.Read(ctx, m.Client)
	if err != nil {
		return nil, nil, err
	}
	wanted := m.Proxy.Clone()
	if wanted == nil {
		if wanted, err = cluster.ProxyConfig.Rehearsed(m.Tool.Rehearse(ctx, m.Client, m.Config, "addon", KubeProxy)); err != nil {
			return nil, nil, err
		}
	}
	// Kubespray writes each host's own name here. The DaemonSet's flag overrides it anyway.
	if name := stored.Text("hostnameOverride"); name != "" && wanted.Text("hostnameOverride") != "" {
		err = wanted.Set(name, "hostnameOverride")
	}
	changes := config.Diff(stored, wanted)
	if len(changes) == 0 {
		wanted = nil
	}
	return wanted, changes, err
}

// updateProxy edits the objects itself. kubeadm's phase would point kube-proxy at controlPlaneEndpoint in place of
// a local load balancer, drop the DaemonSet's customisations, and restart nothing for a changed setting.
func (m *Manager) updateProxy(ctx context.Context) error {
	addon, settings, err := m.observeProxy(ctx)
	if addon == nil || err != nil {
		return err
	}
	marked := func(value any) map[string]any {
		return map[string]any{"annotations": map[string]any{restartMark: value}}
	}
	if settings != nil {
		if err := cluster.Merge(ctx, m.Client, proxyPath, map[string]any{"metadata": marked(restartMarkValue)}); err != nil {
			return err
		}
		if err := cluster.ProxyConfig.Write(ctx, m.Client, settings); err != nil {
			return err
		}
	}
	if len(addon.Changes) > 0 {
		template := map[string]any{"metadata": map[string]any{"annotations": map[string]string{"kubectl.kubernetes.io/restartedAt": time.Now().Format(time.RFC3339Nano)}}}
		if addon.Image != "" {
			template = map[string]any{"spec": map[string]any{"containers": []any{map[string]string{"name": KubeProxy, "image": addon.Image}}}}
		}
		if err := cluster.Merge(ctx, m.Client, proxyPath, map[string]any{"metadata": marked(nil), "spec": map[string]any{"template": template}}); err != nil {
			return err
		}
	}
	return m.awaitRollout(ctx, KubeProxy, func(ctx context.Context) (progress, error) {
		var live appsv1.DaemonSet
		err := m.Client.Get(ctx, proxyPath, &live)
		return proxyProgress(&live), err
	})
}

func proxyProgress(d *appsv1.DaemonSet) progress {
	status := d.Status
	if d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		return progress{settled: true} // The operator replaces the pods.
	}
	return progress{
		done: max(0, status.UpdatedNumberScheduled-status.NumberUnavailable), total: status.DesiredNumberScheduled,
		settled: status.ObservedGeneration >= d.Generation && status.UpdatedNumberScheduled >= status.DesiredNumberScheduled,
	}
}
