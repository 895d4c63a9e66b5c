package addons

import (
	"cmp"
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/internal/host/undo"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

const (
	proxyPath  = "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy"
	podsPath   = "/api/v1/namespaces/kube-system/pods"
	proxyLabel = "k8s-app=kube-proxy"
	// restartAnnotation is on the DaemonSet from before its ConfigMap changes until its rollout starts,
	// so that a run which dies in between is not taken for finished.
	restartAnnotation = "kuberefit.io/restart-pending"
	restartPending    = `{"version":1}`
)

// observeProxy also returns the settings to store, when they differ.
func (m *Manager) observeProxy(ctx context.Context) (*plan.Addon, *config.Document, error) {
	var live appsv1.DaemonSet
	if found, err := cluster.Find(ctx, m.Client, proxyPath, &live); !found {
		return nil, nil, err
	}
	present := imageOf(live.Spec.Template.Spec, KubeProxy)
	if present == "" || managedElsewhere(live.Labels) {
		m.Warn("kubeadm does not manage kube-proxy, so it is left as it is")
		return nil, nil, nil
	}
	addon := &plan.Addon{Name: KubeProxy, RollingOut: live.Annotations[strategyAnnotation] != ""}
	wanted, err := m.wantedImage(ctx, KubeProxy)
	if err == nil && !addon.RollingOut && !proxyProgress(&live, 0, 0).settled {
		var dead []string
		dead, _, err = m.proxyOutages(ctx)
		addon.RollingOut = !proxyProgress(&live, len(dead), 0).settled
	}
	if err != nil {
		return nil, nil, err
	}
	if wanted != present {
		addon.Image, addon.Changes = wanted, []config.Change{{Path: "image", Before: present, After: wanted}}
	}
	if live.Annotations[restartAnnotation] != "" {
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
	roll, err := m.newRollout(ctx)
	if err != nil {
		return err
	}
	failure := roll.forward(ctx, settings, addon.Image, len(addon.Changes) > 0)
	if failure == nil || ctx.Err() != nil || settings == nil && addon.Image == "" {
		return failure
	}
	if err := roll.back(ctx, earlier); err != nil {
		return fmt.Errorf("%w\nGoing back to the earlier kube-proxy failed too: %w", failure, err)
	}
	return undo.Done(fmt.Errorf("%w\nkube-proxy runs as it did before. Remove the cause and run again", failure))
}

// ProxyPod returns the name of the pod in which kube-proxy runs on a node.
func ProxyPod(ctx context.Context, client *kube.Client, node string) (string, error) {
	pods, err := kube.List[corev1.Pod](ctx, client, podsPath, kube.Selector{Labels: proxyLabel, Fields: "spec.nodeName=" + node})
	if len(pods) == 0 {
		return "", cmp.Or(err, fmt.Errorf("it does not run on %s", node))
	}
	return pods[0].Name, err
}

// ProxyVersion returns that of kube-proxy's image, or zero if there is none to tell.
func ProxyVersion(ctx context.Context, client *kube.Client) (version.Version, error) {
	var live appsv1.DaemonSet
	_, err := cluster.Find(ctx, client, proxyPath, &live)
	return cri.TagVersion(imageOf(live.Spec.Template.Spec, KubeProxy)), err
}
