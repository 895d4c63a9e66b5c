package addons

import (
	"cmp"
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/host/command"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

const (
	proxyPath = "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy"
	podsPath  = "/api/v1/namespaces/kube-system/pods"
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
// If the new pods do not come up, it goes back to the earlier image and settings.
func (m *Manager) updateProxy(ctx context.Context) error {
	addon, settings, err := m.observeProxy(ctx)
	if addon == nil || err != nil {
		return err
	}
	var earlier *config.Document
	if settings != nil {
		if earlier, err = cluster.ProxyConfig.Read(ctx, m.Client); err != nil {
			return err
		}
	}
	failure := m.rollProxy(ctx, settings, addon.Image, len(addon.Changes) > 0)
	if failure == nil || ctx.Err() != nil || settings == nil && addon.Image == "" {
		return failure
	}
	var image string
	if addon.Image != "" {
		image = addon.Changes[0].Before
	}
	if err := m.rollProxy(ctx, earlier, image, true); err != nil {
		return fmt.Errorf("%w\nGoing back to the earlier kube-proxy failed too: %w", failure, err)
	}
	return fmt.Errorf("%w\nkube-proxy runs as it did before. Remove the cause and run again", failure)
}

// rollProxy leaves the settings alone if they are nil, and the image if it is "".
func (m *Manager) rollProxy(ctx context.Context, settings *config.Document, image string, restart bool) error {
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
	if restart {
		template := map[string]any{"metadata": map[string]any{"annotations": map[string]string{"kubectl.kubernetes.io/restartedAt": time.Now().Format(time.RFC3339Nano)}}}
		if image != "" {
			template = map[string]any{"spec": map[string]any{"containers": []any{map[string]string{"name": KubeProxy, "image": image}}}}
		}
		if err := cluster.Merge(ctx, m.Client, proxyPath, map[string]any{"metadata": marked(nil), "spec": map[string]any{"template": template}}); err != nil {
			return err
		}
	}
	return m.awaitRollout(ctx, KubeProxy, func(ctx context.Context) (progress, error) {
		var live appsv1.DaemonSet
		if err := m.Client.Get(ctx, proxyPath, &live); err != nil {
			return progress{}, err
		}
		return proxyProgress(&live), m.findProxyCrash(ctx, &live)
	})
}

// findProxyCrash ends the wait when a pod of the present revision has exited twice.
func (m *Manager) findProxyCrash(ctx context.Context, live *appsv1.DaemonSet) error {
	const crashLimit = 2
	if live.Status.NumberUnavailable == 0 {
		return nil
	}
	selector := "k8s-app=kube-proxy,pod-template-generation=" + live.Annotations[appsv1.DeprecatedTemplateGeneration]
	pods, err := kube.List[corev1.Pod](ctx, m.Client, podsPath, kube.Selector{Labels: selector})
	for _, pod := range pods {
		for _, status := range pod.Status.ContainerStatuses {
			if status.RestartCount >= crashLimit && !status.Ready {
				log, _ := m.Client.Text(ctx, podsPath+"/"+pod.Name+"/log") // The crash is the news either way.
				return await.Abort(fmt.Errorf("kube-proxy on %s keeps exiting; its last words:\n%s", pod.Spec.NodeName, command.Tail(string(log), 3)))
			}
		}
	}
	return err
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

// ProxyPod returns the name of the pod in which kube-proxy runs on a node.
func ProxyPod(ctx context.Context, client *kube.Client, node string) (string, error) {
	pods, err := kube.List[corev1.Pod](ctx, client, podsPath, kube.Selector{Labels: "k8s-app=kube-proxy", Fields: "spec.nodeName=" + node})
	if len(pods) == 0 {
		return "", cmp.Or(err, fmt.Errorf("it does not run on %s", node))
	}
	return pods[0].Name, err
}
