// Package addons keeps kube-proxy and CoreDNS in step with the cluster, where kubeadm owns them, and the images of Kubespray's DNS.
// An addon that is absent, skipped, disabled or someone else's is left as it is.
package addons

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/health"
	"github.com/kuberefit/kuberefit/internal/host/kubeadm"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// The addons, by the names of their kubeadm phases.
const (
	KubeProxy = "kube-proxy"
	CoreDNS   = "coredns"
)

// Manager compares and updates the addons.
type Manager struct {
	Client *kube.Client
	Tool   *kubeadm.Tool
	// Config has this host's Init and Cluster documents at the wanted version. Without a KubeProxy
	// document, kube-proxy keeps its settings.
	Config config.File
	// Proxy, unless it is nil, is the whole of kube-proxy's wanted settings, in place of a document for kubeadm to complete.
	Proxy      *config.Document
	SkipPhases []string
	// Timeout is how long a rollout may go without progress. Zero does not wait.
	Timeout time.Duration
	Warn    func(format string, args ...any)
	// Node is this host's, which gets the first new kube-proxy. Gate, which may be nil, has the last word on each addon.
	Node string
	Gate *health.Gate
	// Software names the images of what Kubespray has installed.
	Software inventory.Software
	// OnlyProxy leaves cluster DNS, which follows no version of Kubernetes, to a later hop.
	OnlyProxy bool
}

// Observe returns the addons that it can update, with what must change in each.
func (m *Manager) Observe(ctx context.Context) ([]plan.Addon, error) {
	var owned []plan.Addon
	for _, name := range []string{KubeProxy, CoreDNS} {
		addon, err := m.ObserveOne(ctx, name)
		if err != nil {
			return nil, err
		}
		if addon != nil {
			owned = append(owned, *addon)
		}
		if m.OnlyProxy {
			return owned, nil
		}
	}
	for _, workload := range dnsWorkloads {
		addon, _, _, err := m.observeDNS(ctx, workload)
		if err != nil {
			return nil, err
		}
		if addon != nil {
			owned = append(owned, *addon)
		}
	}
	return owned, nil
}

// Wanted reports whether the configuration leaves an addon to kubeadm.
func (m *Manager) Wanted(name string) bool {
	section := map[string]string{KubeProxy: "proxy", CoreDNS: "dns"}[name]
	return !kubeadm.Skips(m.SkipPhases, "addon/"+name) && m.Config.Find(config.Cluster).Get(section, "disabled") != true
}

// Present reports whether the cluster has an addon's workload, whoever owns it.
func (m *Manager) Present(ctx context.Context, name string) (bool, error) {
	return cluster.Find(ctx, m.Client, map[string]string{KubeProxy: proxyPath, CoreDNS: corednsPath}[name], nil)
}

// ObserveOne returns nil for an addon that kubeadm does not own.
func (m *Manager) ObserveOne(ctx context.Context, name string) (*plan.Addon, error) {
	switch {
	case !m.Wanted(name):
		return nil, nil
	case name == KubeProxy:
		addon, _, err := m.observeProxy(ctx)
		return addon, err
	}
	return m.observeCoreDNS(ctx)
}

// Update brings one observed addon in line and waits for its pods.
func (m *Manager) Update(ctx context.Context, name string) error {
	if m.Gate.Recorded(); name == KubeProxy {
		return m.updateProxy(ctx)
	}
	for _, workload := range dnsWorkloads {
		if workload.addon() == name {
			return m.updateDNS(ctx, workload)
		}
	}
	return m.updateCoreDNS(ctx)
}

func (m *Manager) wantedImage(ctx context.Context, name string) (string, error) {
	images, err := m.Tool.Images(ctx, m.Config)
	if err == nil && images[name] == "" {
		err = fmt.Errorf("kubeadm names no image for %s", name)
	}
	return images[name], err
}

func imageOf(pod corev1.PodSpec, container string) string {
	for _, c := range pod.Containers {
		if c.Name == container {
			return c.Image
		}
	}
	return ""
}

// managedElsewhere recognises the labels of Helm, operators and the addon manager.
func managedElsewhere(labels map[string]string) bool {
	return labels["app.kubernetes.io/managed-by"] != "" || labels["addonmanager.kubernetes.io/mode"] != ""
}

// progress is how many of a workload's pods are new and available.
type progress struct {
	done, total int32
	// settled is true when the controller has seen the last change and no earlier pod remains.
	settled bool
}

// awaitRollout renews its patience with each pod, since a large cluster takes long without being stuck.
func (m *Manager) awaitRollout(ctx context.Context, name string, read func(context.Context) (progress, error)) error {
	best, finished := int32(-1), m.Timeout == 0
	for !finished {
		err := await.Until(ctx, m.Timeout, "the next "+name+" pod to be replaced and ready", func(ctx context.Context) error {
			now, err := read(ctx)
			finished = err == nil && now.settled && now.done >= now.total
			if err != nil || finished {
				return err
			}
			if now.done > best {
				best = now.done
				return nil
			}
			return fmt.Errorf("%d of %d pods are new and ready; see `kubectl -n kube-system get pods -o wide`", now.done, now.total)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
