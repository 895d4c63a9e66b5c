package addons

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coredns/corefile-migration/migration"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/internal/host/undo"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// dnsWorkload is a part of cluster DNS as Kubespray installs it.
type dnsWorkload struct{ kind, name, container, prefix string }

var dnsWorkloads = []dnsWorkload{
	{"deployments", "coredns", "coredns", "coredns"}, {"deployments", "coredns-secondary", "coredns", "coredns"},
	{"daemonsets", "nodelocaldns", "node-cache", "nodelocaldns"}, {"daemonsets", "nodelocaldns-second", "node-cache", "nodelocaldns"},
}

// addon sets it apart from kubeadm's CoreDNS.
func (w dnsWorkload) addon() string { return strings.TrimSuffix(w.kind, "s") + "/" + w.name }

func (w dnsWorkload) path() string {
	return "/apis/apps/v1/namespaces/kube-system/" + w.kind + "/" + w.name
}

// liveWorkload has the fields of both kinds.
type liveWorkload struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              appsv1.DeploymentSpec `json:"spec"`
	Status            struct {
		appsv1.DeploymentStatus
		Desired   int32 `json:"desiredNumberScheduled"`
		Updated   int32 `json:"updatedNumberScheduled"`
		Available int32 `json:"numberAvailable"`
	} `json:"status"`
}

// progress does not wait for as many pods as were unavailable before, such as a dead node's.
func (l *liveWorkload) progress(unavailable int32) progress {
	if l.Spec.Replicas != nil {
		now := corednsProgress(&appsv1.Deployment{ObjectMeta: l.ObjectMeta, Spec: l.Spec, Status: l.Status.DeploymentStatus})
		now.total -= unavailable
		return now
	}
	total := l.Status.Desired - unavailable
	return progress{done: min(l.Status.Updated, l.Status.Available), total: total, settled: l.Status.ObservedGeneration >= l.Generation && l.Status.Updated >= total}
}

func (l *liveWorkload) unavailable() int32 {
	return max(0, l.progress(0).total-l.Status.Available-l.Status.AvailableReplicas)
}

// observeDNS returns nil unless a variable names the image of a workload that Kubespray has installed.
func (m *Manager) observeDNS(ctx context.Context, w dnsWorkload) (addon *plan.Addon, live *liveWorkload, corefile string, err error) {
	wanted, live := m.Software.Image(w.prefix), &liveWorkload{}
	if wanted == (inventory.Image{Prefix: w.prefix}) {
		return nil, nil, "", nil
	}
	found, err := cluster.Find(ctx, m.Client, w.path(), live)
	present := imageOf(live.Spec.Template.Spec, w.container)
	if !found || present == "" || live.Labels["addonmanager.kubernetes.io/mode"] == "" {
		return nil, nil, "", err
	}
	addon = &plan.Addon{Name: w.addon(), RollingOut: !live.progress(live.unavailable()).settled}
	image, variable := wanted.Over(present)
	if variable == "" {
		return addon, live, "", nil
	}
	addon.Image, addon.Changes = image, []config.Change{{Path: "image", Before: present, After: image, Source: variable}}
	if w.name != CoreDNS { // The secondary shares its Corefile, and nodelocaldns' versions are not those of CoreDNS.
		return addon, live, "", nil
	}
	text, err := cluster.ReadKey(ctx, m.Client, CoreDNS, "Corefile")
	if err != nil {
		return nil, nil, "", err
	}
	if corefile, err = migrateCorefile(text, cri.TagVersion(present), cri.TagVersion(image)); err != nil {
		m.Warn("The Corefile stays as it is, since it cannot be migrated (%v); a CoreDNS that rejects it is rolled back", err)
	} else if corefile != "" {
		addon.Changes = append(addon.Changes, config.Change{Path: "Corefile", Before: only(text, corefile), After: only(corefile, text), Source: variable})
	}
	return addon, live, corefile, nil
}

// only returns the lines of a text that another lacks.
func only(text, other string) string {
	lines := func(text string) (all []string) {
		for line := range strings.Lines(text) {
			all = append(all, strings.Join(strings.Fields(line), " "))
		}
		return all
	}
	return strings.Join(slices.DeleteFunc(lines(text), func(line string) bool { return line == "" || slices.Contains(lines(other), line) }), "; ")
}

// migrateCorefile returns "" unless a plugin or option is gone, or a new default is due. That is kubeadm's rule too.
func migrateCorefile(text string, from, to version.Version) (string, error) {
	// The library does not know every patch release, and takes none for another.
	known := func(v version.Version) (best version.Version) {
		for _, each := range migration.ValidVersions() {
			if other, _ := version.Parse(each); other.Minor() == v.Minor() && !v.Less(other) && best.Less(other) {
				best = other
			}
		}
		return best
	}
	if known(from).IsZero() || known(to).IsZero() {
		return "", fmt.Errorf("no migration from %q to %q is known", from, to)
	}
	if from, to = known(from), known(to); !from.Less(to) {
		return "", nil
	}
	notices, err := migration.Deprecated(from.Bare(), to.Bare(), text)
	if err != nil || !slices.ContainsFunc(notices, func(n migration.Notice) bool {
		return n.Severity == migration.SevRemoved || n.Severity == migration.SevNewDefault
	}) {
		return "", err
	}
	return migration.Migrate(from.Bare(), to.Bare(), text, false)
}

// updateDNS writes the Corefile first. A running CoreDNS that cannot load it keeps the one that it has.
func (m *Manager) updateDNS(ctx context.Context, w dnsWorkload) error {
	addon, earlier, corefile, err := m.observeDNS(ctx, w)
	if addon == nil {
		return err
	}
	var earlierCorefile string
	if corefile != "" {
		if earlierCorefile, err = cluster.ReadKey(ctx, m.Client, CoreDNS, "Corefile"); err != nil {
			return err
		}
	}
	unavailable := earlier.unavailable()
	roll := func(corefile, image string) (err error) {
		if corefile != "" {
			err = cluster.WriteKey(ctx, m.Client, CoreDNS, "Corefile", corefile)
		}
		if err == nil && image != "" {
			pod := map[string]any{"spec": map[string]any{"containers": []map[string]string{{"name": w.container, "image": image}}}}
			err = m.Client.Patch(ctx, w.path(), types.StrategicMergePatchType, map[string]any{"spec": map[string]any{"template": pod}}, nil)
		}
		if err != nil {
			return err
		}
		return m.awaitRollout(ctx, w.name, func(ctx context.Context) (progress, error) {
			var live liveWorkload
			err := m.Client.Get(ctx, w.path(), &live)
			return live.progress(unavailable), err
		})
	}
	failure := roll(corefile, addon.Image)
	if failure == nil {
		failure = m.Gate.Require(ctx)
	}
	if failure == nil || ctx.Err() != nil || addon.Image == "" {
		return failure
	}
	if err := roll(earlierCorefile, imageOf(earlier.Spec.Template.Spec, w.container)); err != nil {
		return errors.Join(failure, fmt.Errorf("going back to the earlier %s failed too: %w", w.name, err))
	}
	return undo.Done(fmt.Errorf("%w\n%s runs as it did before. Remove the cause and run again", failure, w.name))
}
