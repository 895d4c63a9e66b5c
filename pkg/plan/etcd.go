package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// EtcdFloor returns the oldest etcd that a version of Kubernetes works with, or zero if any will do.
func EtcdFloor(kubernetes version.Version) version.Version {
	if kubernetes.Minor() >= 31 {
		return version.MustParse("3.5.11")
	}
	return version.Version{}
}

func (h EtcdHost) restarts() bool {
	return slices.ContainsFunc(h.Members, func(m EtcdMember) bool { return m.Version != h.Target || len(m.Settings) > 0 || m.Stale != "" })
}

// turn puts a host whose member is down first, so that no second one is disturbed meanwhile, and the leader's last.
func (h EtcdHost) turn() int {
	switch {
	case slices.ContainsFunc(h.Members, func(m EtcdMember) bool { return m.Unhealthy }):
		return -1
	case slices.ContainsFunc(h.Members, func(m EtcdMember) bool { return m.Leads && m.Service == etcd }):
		return 1
	}
	return 0
}

// EtcdPatch returns the release that a member must run before a target, or zero if it needs none.
func EtcdPatch(running, target version.Version) version.Version {
	if floor := EtcdPrerequisite(target); running.Minor()+1 == target.Minor() && running.Less(floor) {
		return floor
	}
	return version.Version{}
}

// etcdServices takes every member to the minor version on the way, if there is one, before any goes further.
func (p *planner) etcdServices() {
	var first, last []EtcdHost
	for _, host := range p.cluster.EtcdHosts {
		if host.Via != nil {
			first, host = append(first, *host.Via), host.afterVia()
		}
		last = append(last, host)
	}
	p.updateEtcd(first)
	p.updateEtcd(last)
}

func (h EtcdHost) afterVia() EtcdHost {
	h.ExpiringCertificates, h.Members = nil, slices.Clone(h.Members)
	for i, m := range h.Members {
		// What the version before has written is still in the log.
		h.Members[i] = EtcdMember{Service: m.Service, Name: m.Name, Version: h.Via.Target, Settings: since(h.Via.Members[i].Settings, m.Settings), OldRaftLog: true}
	}
	return h
}

func (p *planner) updateEtcd(hosts []EtcdHost) {
	hosts = slices.SortedStableFunc(slices.Values(hosts), func(a, b EtcdHost) int { return a.turn() - b.turn() })
	patch := func(host EtcdHost, m EtcdMember) version.Version {
		if slices.Contains(p.goal.Waive, EtcdCheck) {
			return version.Version{}
		}
		return EtcdPatch(m.Version, host.Target)
	}
	change := func(from, to version.Version) config.Change {
		return config.Change{Path: "version", Before: from.String(), After: to.String(), Source: "etcd_version"}
	}
	patched := 0
	for _, host := range hosts {
		p.checkEtcdHost(host, hosts[0])
		for _, m := range host.Members {
			step := Step{Pass: EtcdPatchPass, Node: host.Name, Subject: m.Service}
			if between := patch(host, m); !between.IsZero() {
				step.Action, step.Changes, step.Restarts = PatchEtcd, []config.Change{change(m.Version, between)}, []string{m.Service}
				step.Reason, patched = fmt.Sprintf("etcd %s needs every member at %s first; refit_waive: [etcd-version] goes without", host.Target, between), patched+1
				p.add(step, OneAtATime)
			}
			if m.OldRaftLog {
				step.Action, step.Changes, step.Restarts, step.Reason = SnapshotRaft, nil, nil, fmt.Sprintf("etcd %s cannot safely replay the member's older log", host.Target)
				p.add(step, OneAtATime)
			}
		}
	}
	// The leader has by now handed over to the member that went just before it.
	if last := len(hosts) - 1; patched > last && last > 0 {
		hosts[last-1], hosts[last] = hosts[last], hosts[last-1]
	}
	for _, host := range hosts {
		if len(host.ExpiringCertificates) > 0 {
			p.add(Step{Pass: EtcdServicePass, Action: RenewCertificates, Node: host.Name, Subject: etcd, Reason: "due for renewal: " + strings.Join(host.ExpiringCertificates, ", ")}, OneAtATime)
		}
		for _, m := range host.Members {
			step := Step{Pass: EtcdServicePass, Action: Restart, Node: host.Name, Subject: m.Service, Reason: m.Stale, Changes: m.Settings, Restarts: []string{m.Service}}
			if m.Version != host.Target {
				step.Reason, step.Changes = "its version changes", append([]config.Change{change(cmp.Or(patch(host, m), m.Version), host.Target)}, m.Settings...)
			} else if len(m.Settings) > 0 {
				step.Reason = "settings changed"
			}
			if step.Reason != "" {
				p.add(step, OneAtATime)
			}
		}
	}
}

func (p *planner) checkEtcdHost(host, first EtcdHost) {
	if host.Target.Minor() != first.Target.Minor() {
		p.refuse(EtcdCheck, host.Name, "etcd would be at %s here and at %s on %s; set one etcd_version for the group etcd", host.Target, first.Target, first.Name)
	}
	for _, m := range host.Members {
		if err := version.CheckUpgrade(m.Version, host.Target); err != nil {
			p.refuse(EtcdCheck, host.Name, "%s: %v", m.Service, err)
		}
	}
	if floor := EtcdFloor(p.goal.Version); host.Target.Less(floor) && p.cluster.Version.Minor() != p.goal.Version.Minor() && !p.skips(ControlPlanePass) {
		p.refuse(EtcdCheck, host.Name, `Kubernetes %s needs etcd %s or later, and this is %s; add the line etcd_version: "%s" to group_vars/all`, p.goal.Version, floor, host.Target, EtcdPrerequisite(version.MustParse("3.6.0")).Bare())
	}
}
