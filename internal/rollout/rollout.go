// Package rollout joins what every host observed into one plan for the cluster, and presents it.
package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/drain"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/component/labelsandtaints"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/host/kubeadm"
	"github.com/kuberefit/kuberefit/internal/rollout/preflight"
	"github.com/kuberefit/kuberefit/internal/visit/history"
	"github.com/kuberefit/kuberefit/internal/visit/lock"
	"github.com/kuberefit/kuberefit/internal/visit/window"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Run is the members of a run and the variables that steer it.
type Run struct {
	Members  []Member
	Steering inventory.Steering
	// Approved is the text of the approved plan, or nil.
	Approved *string
	// Unreachable names the hosts that should be members too.
	Unreachable []string
	// Limited is true under --limit, when a Node without a member is no surprise.
	Limited bool
	// Forks is how many hosts Ansible runs at once, or zero if that is not known.
	Forks int
	// Via has the releases on the way, with which the members have compared themselves.
	Via []version.Version
	// History and Holder are the cluster's. Dead names the runs that the controller knows to have died.
	History history.Runs
	Holder  lock.Holder
	Dead    []string
	// Release is kuberefit's own.
	Release string

	// unmarked has each Node whose labels, taints or their record are behind the inventory.
	unmarked     map[string]bool
	placements   map[string]placement
	drainSeconds map[string]int64
	evictions    map[string]int
	// objects has what the scheduler reads of each Node.
	objects  []*corev1.Node
	schedule window.Schedule
	// alone is true in a cluster of one node.
	alone    bool
	change   change
	deadline time.Time
}

func (r *Run) byName() map[string]Member {
	members := map[string]Member{}
	for _, member := range r.Members {
		members[member.Name] = member
	}
	return members
}

func (r *Run) controlPlanes() []Member {
	return slices.DeleteFunc(slices.Clone(r.Members), func(m Member) bool { return m.ControlPlane == nil })
}

func (r *Run) etcdHosts() (hosts []plan.EtcdHost) {
	for _, member := range r.Members {
		if member.Etcd != nil {
			hosts = append(hosts, *member.Etcd)
		}
	}
	return hosts
}

// merged joins what the control-plane nodes have seen of the cluster, each in the observation that is picked. Its nodes are only those.
func (r *Run) merged(pick func(Member) *controlplane.Observation) (observed plan.Cluster) {
	var own []plan.Node
	for i, member := range r.controlPlanes() {
		seen := pick(member).Cluster
		if own = append(own, seen.Nodes...); i == 0 {
			observed = seen
		}
		observed.Unrewritten = slices.Compact(slices.Sorted(slices.Values(slices.Concat(observed.Unrewritten, seen.Unrewritten))))
		// A node whose own address is a shared value does not see that the ConfigMap lacks it.
		for _, change := range seen.Config {
			if !slices.ContainsFunc(observed.Config, func(known config.Change) bool { return known.Path == change.Path }) {
				observed.Config = append(slices.Clip(observed.Config), change)
			}
		}
	}
	observed.Nodes = own
	return observed
}

// hops joins the members' comparisons with each version on the way.
func (r *Run) hops() (hops []plan.Hop) {
	for i := range r.Via {
		seen := r.merged(func(m Member) *controlplane.Observation { return m.Via[i].ControlPlane })
		hop := plan.Hop{Config: seen.Config, KubeletConfig: seen.KubeletConfig, Addons: seen.Addons, ControlPlanes: map[string]*plan.ControlPlane{}, KubeletSettings: map[string][]config.Change{}}
		for _, n := range seen.Nodes {
			hop.ControlPlanes[n.Name] = n.ControlPlane
		}
		for _, member := range r.Members {
			if !member.OnlyEtcd {
				hop.KubeletSettings[member.Name] = member.Via[i].KubeletSettings
			}
		}
		hops = append(hops, hop)
	}
	return hops
}

// Observe reads the Nodes, asks each API server, and adds what the members have seen.
func (r *Run) Observe(ctx context.Context, client *kube.Client) (observed plan.Cluster, err error) {
	observed = r.merged(func(m Member) *controlplane.Observation { return m.ControlPlane })
	if _, observed.Version, err = cluster.ReadKubeadmConfig(ctx, client); err != nil {
		return observed, err
	}
	members := r.byName()
	r.unmarked, r.placements, r.drainSeconds = map[string]bool{}, map[string]placement{}, map[string]int64{}
	objects := map[string]*corev1.Node{}
	defer func() {
		r.objects = slices.SortedFunc(maps.Values(objects), func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	}()
	observed.Nodes, err = cluster.Survey(ctx, client, observed.Nodes, func(object *corev1.Node, n *plan.Node) error {
		objects[n.Name] = preflight.Slim(object)
		member, isMember := members[n.Name]
		if !isMember {
			return nil
		}
		owed, errHooks := drain.OwedHooks(object)
		r.placements[n.Name] = placement{object.Labels[corev1.LabelTopologyZone], n.Cordon, drain.Pending(object.Spec.Taints), owed}
		update, err := labelsandtaints.Compare(object, r.labelsAndTaintsOf(member, r.placements[n.Name].pending))
		n.Labels, n.Taints, r.unmarked[n.Name] = update.Labels, update.Taints, update.Needed()
		return errors.Join(errHooks, err)
	})
	return observed, err
}

func (r *Run) labelsAndTaintsOf(member Member, pending bool) labelsandtaints.Request {
	return labelsandtaints.Request{LabelsAndTaints: member.LabelsAndTaints, SkipLabels: !r.Steering.Selects(inventory.LabelsTag), SkipTaints: !r.Steering.Selects(inventory.TaintsTag), Pending: pending}
}

// Plan returns the steps for the members. It fails when their variables contradict each other.
func (r *Run) Plan(observed plan.Cluster) (plan.Plan, error) {
	if len(r.Members) == 0 {
		return plan.Plan{}, errors.New("there is no host to plan for")
	}
	wanted, err := r.wantedVersion(observed.Version)
	if err := errors.Join(err, r.checkSharedSettings()); err != nil {
		return plan.Plan{}, err
	}
	goal := plan.Goal{
		Version: wanted, Via: r.Via, Nodes: []string{}, Waive: r.Steering.Waived(), Skip: r.Steering.SkippedPasses(),
		KeepSchedulable: r.Steering.SkipsDrains(), Snapshot: r.Steering.Snapshot,
	}
	r.change = r.findChange(observed, cmp.Or(wanted, observed.Version), time.Now())
	goal.Snapshot = goal.Snapshot && (len(r.change.takers) > 0 || len(r.change.holders) == 0)
	members := r.byName()
	observed.Findings, observed.EtcdHosts, observed.Via = slices.Clone(observed.Findings), r.etcdHosts(), r.hops()
	if warning := kubeadm.Untested(cmp.Or(goal.Version, observed.Version)); warning != "" {
		observed.Findings = append(observed.Findings, plan.Finding{Check: plan.VersionCheck, Message: warning})
	}
	for _, member := range r.Members {
		if twin := members[member.Name]; twin.InventoryName != member.InventoryName {
			return plan.Plan{}, fmt.Errorf("the hosts %s and %s are both node %s", member.InventoryName, twin.InventoryName, member.Name)
		}
		if observed.Findings = append(observed.Findings, member.Findings...); !member.OnlyEtcd {
			goal.Nodes = append(goal.Nodes, member.Name)
		}
		if member.ControlPlane != nil && member.isUnattended() {
			goal.Combine = append(goal.Combine, member.Name)
		}
		goal.KeepCertificates = goal.KeepCertificates || member.ControlPlane != nil && member.ControlPlane.KeepCertificates
	}
	observed.Nodes, r.alone = slices.Clone(observed.Nodes), len(observed.Nodes) == 1
	newProxyMode := slices.ContainsFunc(observed.Addons, func(addon plan.Addon) bool {
		return slices.ContainsFunc(addon.Changes, func(change config.Change) bool { return change.Path == "mode" })
	})
	for i, n := range observed.Nodes {
		if member, isMember := members[n.Name]; isMember {
			observed.Nodes[i], observed.Findings = member.describe(n, r.placements[n.Name].owedHooks), append(observed.Findings, member.judgeTypos(n)...)
			if newProxyMode {
				observed.Findings = append(observed.Findings, member.forNewProxyMode(&observed.Nodes[i])...)
			}
		}
	}
	// Only a plan can tell which workers have a turn to take.
	draft := plan.Build(observed, goal)
	goal.Nodes = r.arrangeWorkers(draft, goal.Nodes)
	for _, step := range draft.Steps {
		if step.Action == plan.Stage {
			observed.Findings = append(observed.Findings, members[step.Node].checkImages(step)...)
		}
	}
	observed.Findings = append(observed.Findings, r.checkWindow()...)
	return plan.Build(observed, goal), nil
}

func (r *Run) wantedVersion(stored version.Version) (version.Version, error) {
	nodes := slices.DeleteFunc(slices.Clone(r.Members), func(m Member) bool { return m.OnlyEtcd })
	for _, member := range nodes {
		if a, b := cmp.Or(nodes[0].Wants, stored), cmp.Or(member.Wants, stored); a != b {
			return a, fmt.Errorf("kube_version is %s for %s and %s for %s; give all hosts one version, and use --limit to leave some out", a, nodes[0].InventoryName, b, member.InventoryName)
		}
	}
	return append(nodes, Member{})[0].Wants, nil
}

// checkSharedSettings refuses per-host values of what the cluster has only once. Each run would undo the last.
func (r *Run) checkSharedSettings() error {
	members := r.controlPlanes()
	for _, member := range members {
		first := members[0]
		if member.KeyDigest != first.KeyDigest {
			return fmt.Errorf("kube_encrypt_secret_data: %s and %s would have different keys, and could not read each other's data; give both the same file", first.InventoryName, member.InventoryName)
		}
		if member.ControlPlane.KeepCertificates != first.ControlPlane.KeepCertificates {
			return fmt.Errorf("kubeadm_upgrade_auto_cert_renewal differs between %s and %s; set it for the whole group", first.InventoryName, member.InventoryName)
		}
		if change, differs := firstDifference(first, member); differs {
			return fmt.Errorf("%s and %s ask for different values of a setting that the cluster has once (%s); set the variable for the whole group", first.InventoryName, member.InventoryName, change)
		}
	}
	return nil
}

// firstDifference lets hosts differ by their own addresses and names.
func firstDifference(a, b Member) (config.Change, bool) {
	for _, pair := range [][2]Member{{a, b}, {b, a}} {
		one, other := pair[0], pair[1]
		for _, change := range sharedChanges(one) {
			matched := slices.ContainsFunc(sharedChanges(other), func(twin config.Change) bool {
				return twin.Path == change.Path && (twin.After == change.After || one.Identity.Mask(change.After) == other.Identity.Mask(twin.After))
			})
			// The host whose address it is takes a shared value for its own, and leaves the upload to the others.
			if !matched && !other.Identity.SameButForHost(change.After, change.Before) {
				return change, true
			}
		}
	}
	return config.Change{}, false
}

func sharedChanges(member Member) []config.Change {
	observed := member.ControlPlane.Cluster
	changes := slices.Concat(observed.Config, observed.KubeletConfig)
	for _, addon := range observed.Addons {
		changes = append(changes, addon.Changes...)
	}
	return changes
}
