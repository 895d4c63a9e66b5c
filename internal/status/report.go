package status

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/visit/history"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

const timeLayout = "2006-01-02 15:04"

// report sorts what was read into sections.
type report struct {
	*Status
	byNode map[string]*Host
	// running is the cluster's version, as far as anything tells it.
	running                                version.Version
	problems, unfinished, drift, unchecked tally
	// outside has the Nodes that no host of the inventory stands for.
	outside []plan.Node
	// partial is true when some drift may have gone unseen.
	partial bool
}

// Lines returns the report. Hosts that are alike share a line.
func (s *Status) Lines() []string {
	r := &report{Status: s, byNode: s.byNode(), running: s.stored}
	for _, host := range s.Hosts {
		if s.stored.IsZero() && !host.APIServer.IsZero() && (r.running.IsZero() || host.APIServer.Less(r.running)) {
			r.running = host.APIServer
		}
	}
	r.addCluster()
	r.addHosts()
	r.addNodes()
	run := r.lastRun()
	reach, obstacles := r.upgrades()

	lines := []string{r.headline(), "  " + r.verdict()}
	for _, line := range slices.Concat(run, reach) {
		lines = append(lines, "  "+line)
	}
	for _, section := range []struct {
		title string
		lines []string
	}{
		{"Problems", r.problems.lines()},
		{"Left unfinished by a run", r.unfinished.lines()},
		{"Drift (cluster -> inventory)", r.drift.lines()},
		{"In the way of an upgrade", obstacles},
		{"Versions", r.versions()},
		{"etcd", r.etcd()},
		{"Certificates (the first of each kind to expire)", r.certificates()},
		{"History", r.history()},
		{"Not checked", r.unchecked.lines()},
	} {
		if len(section.lines) > 0 {
			lines = append(lines, "", section.title)
		}
		for _, line := range section.lines {
			lines = append(lines, "  "+line)
		}
	}
	return lines
}

func (r *report) headline() string {
	hosts := count(len(r.Hosts), "host")
	if len(r.Unread) > 0 {
		hosts = fmt.Sprintf("%d of %s", len(r.Hosts), count(len(r.Hosts)+len(r.Unread), "host"))
	}
	return fmt.Sprintf("Kubernetes %s, read from %s at %s UTC.", cmp.Or(r.running.String(), "of unknown version"), hosts, r.now.UTC().Format(timeLayout))
}

func (r *report) verdict() string {
	problems, drift := "No problem was found.", "The cluster matches the inventory."
	if n := len(r.problems.keys); n > 0 {
		problems = "Found " + count(n, "problem") + "."
	}
	if n := len(r.drift.keys); n > 0 {
		drift = "The cluster differs from the inventory in " + count(n, "place") + "."
	} else if r.partial {
		drift = "What could be compared matches the inventory."
	}
	return problems + " " + drift
}

// name returns the inventory's for a Node's.
func (r *report) name(node string) string {
	if host := r.byNode[node]; host != nil {
		return host.Name
	}
	return node
}

func (r *report) addCluster() {
	var unread []string
	for _, host := range r.Unread {
		unread, r.partial = append(unread, host.Name), true
	}
	if len(unread) > 0 {
		example := map[bool]string{true: ". For " + unread[0] + " it says"}[len(unread) > 1]
		r.problems.add("", fmt.Sprintf("Ansible cannot read %s%s: %s", list(unread), example, r.Unread[0].Reason))
	}
	if r.noAPI != nil {
		reason := r.noAPI.Error()
		if !errors.Is(r.noAPI, errNoControlPlane) {
			reason = "the API cannot be read"
			r.problems.add("", "The API cannot be read: "+r.noAPI.Error())
		}
		r.unchecked.add("", "The Nodes, the lock, the history, version skew, removed APIs and the network plugin, since "+reason+".")
		r.partial = true
	}
	switch {
	case errors.Is(r.noEtcd, errNoControlPlane):
		r.unchecked.add("", "etcd's health, since no control-plane or etcd host was read.")
	case r.noEtcd != nil:
		r.problems.add("", r.noEtcd.Error())
	}
	for _, member := range r.members {
		if member.Problem != nil {
			r.problems.add("", fmt.Sprintf("etcd member %s is not healthy: %v", member.Name, member.Problem))
		}
		for _, alarm := range member.Alarms {
			r.problems.add("", fmt.Sprintf("etcd member %s has the alarm %s; remove its cause, then run `etcdctl alarm disarm`", member.Name, alarm))
		}
	}
	for _, server := range r.servers {
		if server.Problem == nil {
			continue
		}
		r.unchecked.add(r.name(server.Node), "calls of removed APIs, since its API server is not ready")
		if host := r.byNode[server.Node]; host == nil || host.APIReady { // Otherwise the host has said more.
			r.problems.add(r.name(server.Node), fmt.Sprintf("the API server is not ready: %v", server.Problem))
		}
	}
	r.unchecked.add("", r.Status.unchecked...)
}

func (r *report) addHosts() {
	for _, host := range r.Hosts {
		r.problems.add(host.Name, host.Problems...)
		for _, certificate := range host.Certificates {
			r.problems.add(host.Name, certificate.problem(r.now))
		}
		if wanted := cmp.Or(host.Wants, r.running); !wanted.IsZero() {
			// The control plane comes first in an upgrade, so a kubelet tells most about its node.
			if behind := cmp.Or(differing(host.Kubelet, wanted), differing(host.APIServer, wanted)); !behind.IsZero() {
				source := map[bool]string{false: "kube_version", true: "the cluster's version"}[host.Wants.IsZero()]
				r.drift.add(host.Name, fmt.Sprintf("Kubernetes: %s -> %s [%s]", behind, wanted, source))
			}
		}
		if !r.stored.IsZero() && r.stored.Less(host.APIServer) {
			r.unfinished.add(host.Name, fmt.Sprintf("the API server is at %s, and the version that kubeadm has stored is still %s", host.APIServer, r.stored))
		}
		r.drift.add(host.Name, host.Drift...)
		r.unfinished.add(host.Name, host.Unfinished...)
		r.unchecked.add(host.Name, host.Unchecked...)
		r.partial = r.partial || len(host.Unchecked) > 0
	}
}

// differing returns a version unless it is the wanted one.
func differing(running, wanted version.Version) version.Version {
	if running == wanted {
		return version.Version{}
	}
	return running
}

func (r *report) addNodes() {
	// A host that gave no answer has not named its Node. Unless one has the host's own name, it may be any.
	unread, complete := map[string]bool{}, !r.Limited
	for _, host := range r.Unread {
		unread[shortName(host.Name)] = true
		complete = complete && slices.ContainsFunc(r.nodes, func(n nodeState) bool { return shortName(n.Name) == shortName(host.Name) })
	}
	complete = complete && !slices.ContainsFunc(r.Hosts, func(h Host) bool { return h.Node == "" && h.EtcdService == nil })
	if !complete && r.noAPI == nil {
		r.unchecked.add("", "Whether the inventory has a host for every Node, since not every host was read.")
	}
	for _, n := range r.nodes {
		name := r.name(n.Name)
		if !n.ready {
			r.problems.add(name, "the Node is not Ready; see `kubectl describe node`")
		}
		if r.byNode[n.Name] == nil && !unread[shortName(n.Name)] && complete && !n.Kubelet.IsZero() {
			r.outside = append(r.outside, n.Node)
			r.drift.add(name, "the inventory has no host for this Node, so no run upgrades it")
		}
		if n.Cordon == plan.OwnCordon {
			r.unfinished.add(name, "it is cordoned")
		}
		if n.pending {
			r.unfinished.add(name, "it has the taint kuberefit.io/pending")
		}
		if n.owesHooks {
			r.unfinished.add(name, "its hooks have yet to run")
		}
		r.drift.add(name, n.drift...)
	}
}

func shortName(name string) string {
	if net.ParseIP(name) != nil {
		return name
	}
	short, _, _ := strings.Cut(strings.ToLower(name), ".")
	return short
}

func (r *report) locked() bool { return r.holder.IsAlive(r.Dead) }

// outcome knows that a run which has lost its lock will never record its end.
func (r *report) outcome(run history.Run) string {
	if run.Outcome == history.Running && (!r.locked() || r.holder.Run != run.ID) {
		return history.Interrupted
	}
	return run.Outcome
}

// lastRun passes over a run that failed and has left no work, such as after its variable was taken back.
func (r *report) lastRun() []string {
	const remedy = "Run upgrade_cluster again to finish it, or abandon to lift its cordons and taints."
	switch last := r.runs.Last(); {
	case r.locked():
		lines := []string{"A run is under way, so what follows may be changing. The lock is held by " + r.holder.String() + "."}
		if r.holder.StoppedBy != "" {
			lines = append(lines, r.holder.StoppedBy+" has asked it to stop.")
		}
		return lines
	case last.Unfinished() && last.Outcome != history.Abandoned && len(r.unfinished.keys)+len(r.drift.keys) > 0:
		return []string{fmt.Sprintf("The last run, begun by %s at %s UTC, did not finish (%s).", last.Actor, last.Started.UTC().Format(timeLayout), r.outcome(last)), remedy}
	case len(r.unfinished.keys) > 0:
		return []string{"A run has left work unfinished.", remedy}
	}
	return nil
}
