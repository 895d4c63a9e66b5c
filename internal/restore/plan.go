// Package restore puts a backup's snapshot into every member of etcd, stacked or a service, and for a rollback its binaries and files on every host. It needs no API server.
package restore

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/component/backup"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/visit/history"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Observation is one host's.
type Observation struct {
	// Host is its name in the inventory, and Node that in a backup.
	Host, Node   string
	ControlPlane bool
	// Member is nil on a host without one.
	Member  *Member
	Backups map[string]backup.Description
	// These are the cluster's, if its API answers. Lock names a run that is under way.
	History history.Runs
	Stored  version.Version
	Lock    string
}

// Member is one of the main cluster.
type Member struct {
	Name, PeerURLs, DataDir string
	Version                 version.Version
	// Answering names the members that answer, as far as this one knows them.
	Answering []string
	// SharesBinary is true when the events cluster runs the same file. Its data is not restored, so that cannot go back.
	SharesBinary bool
}

// Plan is a restore.
type Plan struct {
	Name               string
	backup.Description `json:"About"`
	// Holder is the host from which the backup is taken.
	Holder string
	// RollsBack is true when the binaries and files go back too. Nodes then has the backup's name for each host whose files it holds.
	RollsBack bool
	Nodes     map[string]string
	// KeepsEtcd is true when etcd's binary and settings stay all the same.
	KeepsEtcd bool
	// Cluster is the new --initial-cluster. Its token keeps out a member that still has the earlier data.
	Cluster, Token string
	// Bump moves the revision past any that a client has seen, even after an earlier restore of this snapshot.
	Bump int64
	// Members are the hosts that get the snapshot.
	Members, ControlPlanes []string
	// History is written back afterwards, since the snapshot has an earlier one.
	History history.Runs
	Actor   history.Actor
	From    version.Version
	Started time.Time
}

// Build plans the restore of a backup, given by its name or its path.
func Build(hosts []Observation, name string, rollsBack bool) (Plan, error) {
	p := Plan{Name: filepath.Base(strings.TrimSuffix(filepath.Clean(strings.TrimSpace(name)), "/etcd.db")), RollsBack: rollsBack, Nodes: map[string]string{}, Started: time.Now().UTC().Truncate(time.Second)}
	var peers, names []string
	holders := map[string][]string{}
	for _, host := range hosts {
		for each, about := range host.Backups {
			if holders[each] = append(holders[each], host.Host); each == p.Name && p.Holder == "" {
				p.Holder, p.Description = host.Host, about
			}
		}
		if host.Lock != "" {
			return p, fmt.Errorf("the cluster's lock is held by %s; end that run with the playbook kuberefit.kubeadm.abandon first", host.Lock)
		}
		if p.Nodes[host.Host] = host.Node; host.ControlPlane {
			p.ControlPlanes = append(p.ControlPlanes, host.Host)
		}
		if !host.Stored.IsZero() {
			p.History, p.From = host.History, host.Stored
		}
		if m := host.Member; m != nil {
			p.Members, names, p.KeepsEtcd = append(p.Members, host.Host), append(names, m.Name), p.KeepsEtcd || m.SharesBinary
			for url := range strings.SplitSeq(m.PeerURLs, ",") {
				peers = append(peers, m.Name+"="+url)
			}
		}
	}
	var offered []string
	for _, each := range slices.Sorted(maps.Keys(holders)) {
		offered = append(offered, each+" on "+strings.Join(holders[each], ", "))
	}
	switch {
	case len(offered) == 0:
		return p, fmt.Errorf("no control-plane node has a backup in %s", backup.Dir(node.DefaultState))
	case p.Holder == "":
		return p, fmt.Errorf("set refit_restore_backup to the name of a backup; there are: %s", strings.Join(offered, "; "))
	case len(p.Members) == 0:
		return p, errors.New("no host in kube_control_plane or etcd has a member of etcd, as a static pod or as etcd.service")
	}
	for _, host := range hosts {
		if err := p.check(host, names); err != nil {
			return p, fmt.Errorf("%s: %w", host.Host, err)
		}
	}
	p.Cluster, p.Token = strings.Join(peers, ","), "kuberefit-"+strings.ToLower(rand.Text()[:10])
	const writesPerSecond = 100_000
	p.Bump = 1e9 + writesPerSecond*max(0, int64(time.Since(p.Taken).Seconds()))
	return p, nil
}

func (p Plan) check(o Observation, members []string) error {
	if p.RollsBack && (o.ControlPlane || o.Member != nil) && !slices.Contains(p.Hosts, o.Node) {
		return fmt.Errorf("the backup %s does not have this host's files, so only its data can go back, with the playbook kuberefit.kubeadm.restore_etcd", p.Name)
	}
	if o.Member == nil {
		return nil
	}
	if gap := o.Member.Version.Minor() - p.Etcd.Minor(); (!p.RollsBack || p.KeepsEtcd) && !o.Member.Version.IsZero() && (gap < 0 || gap > 1) {
		return fmt.Errorf("etcd %s cannot run the data of %s; choose another backup", o.Member.Version, p.Etcd)
	}
	for _, other := range o.Member.Answering {
		if !slices.Contains(members, other) {
			return fmt.Errorf("the member %s is running and its host is not in the run, so it would keep the present data; add the host to the group etcd, or stop the member", other)
		}
	}
	return nil
}

// Summary returns the plan as text, with the lines that say what is lost.
func (p Plan) Summary(losses []string) []string {
	members := strings.Join(p.Members, ", ")
	steps := []string{
		members + ": verify the snapshot and unpack it beside etcd's data",
		strings.Join(p.ControlPlanes, ", ") + ": stop the control plane",
		members + ": stop etcd, and exchange its data; the present data stays as " + setAside + "<time>",
		"start etcd as " + p.Cluster + ", and then the control plane",
		"every node: restart the kubelet; running pods carry on",
	}
	if p.RollsBack {
		steps = slices.Insert(steps[:4], 3, "every host: put back the kubelet, kubeadm, kubectl, etcd, the manifests and the configuration that it had, all fetched before anything stops")
		steps = append(steps, "every node: restart the kubelet; no node is drained, and its pods may restart")
	}
	for i := range steps {
		steps[i] = fmt.Sprintf("  %d. %s", i+1, steps[i])
	}
	var after []string
	if p.RollsBack {
		after = []string{"", "The container runtime, the OS packages and the certificates stay as they are."}
		if p.KeepsEtcd {
			after = append(after, "etcd keeps its version and settings, since the events cluster runs the same binary.")
		}
	}
	return slices.Concat([]string{
		fmt.Sprintf("Restore %s from %s: Kubernetes %s, etcd %s.", p.Name, p.Holder, p.Kubernetes, p.Etcd),
		fmt.Sprintf("All that was written since %s is lost, what was deleted since comes back, and the API is unavailable meanwhile.", p.Taken.Format(time.RFC3339)),
	}, losses, []string{"", "Steps"}, steps, after, p.afterwards())
}

// Outcome returns what to tell the operator once the plan has been carried out.
func (p Plan) Outcome() []string {
	done := fmt.Sprintf("etcd has the data of the backup %s again, and the control plane is running. Nodes and pods may show as not ready for another minute.", p.Name)
	if p.RollsBack {
		done = fmt.Sprintf("The cluster is back at the backup %s, with Kubernetes %s.", p.Name, p.Kubernetes)
	}
	kept := fmt.Sprintf("The data that was replaced stays in etcd's data directory on %s as %s<time>; remove it when you no longer need it.", strings.Join(p.Members, ", "), setAside)
	return append([]string{done, kept}, p.afterwards()...)
}

// afterwards says what is left to the operator.
func (p Plan) afterwards() (lines []string) {
	if !p.RollsBack {
		if !p.From.IsZero() && p.From != p.Kubernetes {
			return []string{fmt.Sprintf("Afterwards run upgrade_cluster, since the data is from %s and the cluster runs %s.", p.Kubernetes, p.From)}
		}
		return nil
	}
	lines = []string{fmt.Sprintf(`Afterwards set kube_version: "%s", or the next run upgrades again.`, p.Kubernetes.Bare())}
	if names := slices.DeleteFunc(p.variablesSince(), func(name string) bool { return name == "kube_version" }); len(names) > 0 {
		lines = append(lines, "Also give these variables their earlier values, or the next run applies them again: "+strings.Join(names, ", ")+".")
	}
	return lines
}

// variablesSince leaves out those of the runtime, which does not go back.
func (p Plan) variablesSince() (names []string) {
	if first := slices.IndexFunc(p.History, func(run history.Run) bool { return run.Backup == p.Name }); first >= 0 {
		for _, run := range p.History[first:] {
			names = append(names, run.Variables...)
		}
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), staysForward.MatchString)
}

var staysForward = regexp.MustCompile(`^(containerd|runc|crictl|cni|pod_infra)_`)
