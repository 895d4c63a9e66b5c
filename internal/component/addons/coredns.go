package addons

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/internal/host/undo"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

const (
	corednsPath    = "/apis/apps/v1/namespaces/kube-system/deployments/coredns"
	corefilePath   = "/api/v1/namespaces/kube-system/configmaps/coredns"
	dnsServicePath = "/api/v1/namespaces/kube-system/services/kube-dns"
	// kubeadm gives the DNS Service the tenth address of the service range.
	dnsAddressIndex = 10
)

func (m *Manager) observeCoreDNS(ctx context.Context) (*plan.Addon, error) {
	var live appsv1.Deployment
	if found, err := cluster.Find(ctx, m.Client, corednsPath, &live); !found {
		return nil, err
	}
	foreign, err := m.foreignCoreDNS(ctx, &live)
	if err != nil {
		return nil, err
	}
	if foreign != "" {
		m.Warn("kubeadm does not manage CoreDNS (%s), so it is left as it is", foreign)
		return nil, nil
	}
	wanted, err := m.wantedImage(ctx, CoreDNS)
	if err != nil {
		return nil, err
	}
	addon := &plan.Addon{Name: CoreDNS, RollingOut: !corednsProgress(&live).settled}
	present := imageOf(live.Spec.Template.Spec, CoreDNS)
	pinned := m.Config.Find(config.Cluster).Text("dns", "imageTag") != ""
	// Someone who moved ahead of kubeadm's default is not taken back.
	if wanted != present && (pinned || !cri.TagVersion(wanted).Less(cri.TagVersion(present))) {
		addon.Image, addon.Changes = wanted, []config.Change{{Path: "image", Before: present, After: wanted}}
	}
	return addon, nil
}

// foreignCoreDNS gives the reason why kubeadm's update would fail on an immutable field or undo another owner's work.
func (m *Manager) foreignCoreDNS(ctx context.Context, live *appsv1.Deployment) (string, error) {
	var service corev1.Service
	found, err := cluster.Find(ctx, m.Client, dnsServicePath, &service)
	switch {
	case managedElsewhere(live.Labels) || imageOf(live.Spec.Template.Spec, CoreDNS) == "":
		return "another tool manages its Deployment", err
	case !maps.Equal(live.Spec.Selector.MatchLabels, map[string]string{"k8s-app": "kube-dns"}) || len(live.Spec.Selector.MatchExpressions) > 0:
		return "its Deployment has another selector", err
	case !found:
		return "there is no Service kube-dns", err
	case service.Spec.ClusterIP != dnsAddress(m.Config.Find(config.Cluster).Text("networking", "serviceSubnet")):
		return "its Service has another address", nil
	}
	return "", nil
}

func dnsAddress(subnets string) string {
	first, _, _ := strings.Cut(cmp.Or(subnets, "10.96.0.0/12"), ",")
	prefix, _ := netip.ParsePrefix(strings.TrimSpace(first)) // kubeadm reports a bad one.
	address := prefix.Masked().Addr()
	for range dnsAddressIndex {
		address = address.Next()
	}
	return address.String()
}

// updateCoreDNS leaves the work to kubeadm, which also migrates the Corefile.
func (m *Manager) updateCoreDNS(ctx context.Context) error {
	addon, err := m.observeCoreDNS(ctx)
	if addon == nil || err != nil {
		return err
	}
	var earlier appsv1.Deployment
	var corefile corev1.ConfigMap
	_, errDeployment := cluster.Find(ctx, m.Client, corednsPath, &earlier)
	_, errCorefile := cluster.Find(ctx, m.Client, corefilePath, &corefile)
	if err = errors.Join(errDeployment, errCorefile); err == nil && len(addon.Changes) > 0 {
		err = m.Install(ctx, CoreDNS)
	}
	if err != nil {
		return err
	}
	rolledOut := func() error {
		return m.awaitRollout(ctx, CoreDNS, func(ctx context.Context) (progress, error) {
			var live appsv1.Deployment
			err := m.Client.Get(ctx, corednsPath, &live)
			now := corednsProgress(&live)
			if corednsProgress(&earlier).settled { // A pod that was unavailable before is not waited for.
				now.total = min(now.total, earlier.Status.AvailableReplicas)
			}
			return now, err
		})
	}
	failure := rolledOut()
	if failure == nil {
		failure = m.Gate.Require(ctx)
	}
	if failure == nil || ctx.Err() != nil || len(addon.Changes) == 0 {
		return failure
	}
	template := []map[string]any{{"op": "replace", "path": "/spec/template", "value": earlier.Spec.Template}}
	err = errors.Join(cluster.Merge(ctx, m.Client, corefilePath, map[string]any{"data": corefile.Data}), m.Client.Patch(ctx, corednsPath, types.JSONPatchType, template, nil))
	if err := errors.Join(err, rolledOut()); err != nil {
		return fmt.Errorf("%w\nGoing back to the earlier CoreDNS failed too: %w", failure, err)
	}
	return undo.Done(fmt.Errorf("%w\nCoreDNS runs as it did before. Remove the cause and run again", failure))
}

// Install runs kubeadm's own phase for an addon.
func (m *Manager) Install(ctx context.Context, name string) error {
	return m.Tool.RunWith(ctx, m.Config, append([]string{"init", "phase", "addon", name}, m.Tool.KubeconfigArgs()...)...)
}

func corednsProgress(d *appsv1.Deployment) progress {
	status := d.Status
	if d.Spec.Replicas == nil || d.Spec.Paused {
		return progress{settled: true}
	}
	return progress{
		done: min(status.UpdatedReplicas, status.AvailableReplicas), total: *d.Spec.Replicas,
		settled: status.ObservedGeneration >= d.Generation && status.Replicas == status.UpdatedReplicas,
	}
}

// CoreDNSReplicas returns how many CoreDNS pods the cluster asks for: none when it has no such Deployment.
func CoreDNSReplicas(ctx context.Context, client *kube.Client) (int32, error) {
	var live appsv1.Deployment
	if found, err := cluster.Find(ctx, client, corednsPath, &live); !found || live.Spec.Replicas == nil {
		return 0, err
	}
	return *live.Spec.Replicas, nil
}

// ScaleDownCoreDNS is for clusters that resolve names by other means.
func ScaleDownCoreDNS(ctx context.Context, client *kube.Client) error {
	return cluster.Merge(ctx, client, corednsPath, map[string]any{"spec": map[string]int{"replicas": 0}})
}
