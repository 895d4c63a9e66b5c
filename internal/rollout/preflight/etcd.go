package preflight

import (
	"context"
	"net"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/etcd"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

func (c Cluster) checkEtcd(ctx context.Context, servers []cluster.APIServer, found *findings) {
	// A stacked etcd is listed to its API server alone, and this node's may be the one that is down.
	var others []string
	for _, server := range servers {
		if address := addressOf(servers, server.Node); address != "" && !strings.Contains(c.APIServer.Flag("etcd-servers"), ",") {
			others = append(others, "https://"+net.JoinHostPort(address, "2379"))
		}
	}
	var members []etcd.Member
	client, err := etcd.Connect(c.APIServer)
	if err == nil {
		members, err = client.Members(ctx, others...)
	}
	first := c.firstDisturbed()
	if err != nil {
		found.add(first != "", plan.EtcdHealthCheck, "", "%s; repair it, or add etcd-health to refit_waive if its JSON gateway is off", strings.ReplaceAll(err.Error(), "\n", ", "))
		return
	}
	c.judgeMembers(members, first, servers, found)
	if slices.ContainsFunc(c.Plan.Steps, func(step plan.Step) bool { return step.Action == plan.SnapshotEtcd }) {
		needed := slices.MaxFunc(members, func(a, b etcd.Member) int { return int(a.Size - b.Size) }).Size + roomForVersion
		if free, err := Free(c.BackupDir); err == nil && free < needed {
			found.refuse(plan.DiskCheck, "", "etcd's snapshot needs %d MiB in %s on the first control-plane node, which has %d; make room", needed/megabyte, c.BackupDir, free/megabyte)
		}
	}
}

func (c Cluster) judgeMembers(members []etcd.Member, first string, servers []cluster.APIServer, found *findings) {
	voters := 0
	for _, member := range members {
		if !member.IsLearner {
			voters++
		}
		repaired := slices.ContainsFunc(c.Plan.Steps, func(step plan.Step) bool { return step.Node == first && step.Subject == "etcd" }) && c.hosts(servers, first, member)
		if member.Problem != nil {
			found.add(first != "" && !repaired, plan.EtcdHealthCheck, "", "etcd member %s is not healthy (%v); repair or remove it first", member.Name, member.Problem)
		}
		for _, alarm := range member.Alarms {
			found.add(len(c.Plan.Steps) > 0, plan.EtcdHealthCheck, "", "etcd member %s has the alarm %s; remove its cause, then run `etcdctl alarm disarm`", member.Name, alarm)
		}
	}
	if voters == 2 && slices.ContainsFunc(c.Plan.Steps, func(step plan.Step) bool { return slices.Contains(step.Restarts, "etcd") }) {
		found.warn(plan.EtcdHealthCheck, "", "etcd has two members, so it has no quorum and the API is unavailable while either restarts; add a third to avoid that")
	}
	c.judgeVersions(members, servers, found)
	c.judgeServices(members, servers, found)
}

// hosts reports whether a member runs on a host.
func (c Cluster) hosts(servers []cluster.APIServer, name string, member etcd.Member) bool {
	return member.On(name, addressOf(servers, name)) || slices.ContainsFunc(c.EtcdHosts, func(host plan.EtcdHost) bool {
		return host.Name == name && slices.ContainsFunc(host.Members, func(m plan.EtcdMember) bool { return m.Name == member.Name })
	})
}

// judgeServices covers the members that are not kubeadm's, and whose hosts are not in the run.
func (c Cluster) judgeServices(members []etcd.Member, servers []cluster.APIServer, found *findings) {
	for _, member := range members {
		if member.Version.IsZero() || slices.ContainsFunc(c.EtcdHosts, func(host plan.EtcdHost) bool { return c.hosts(servers, host.Name, member) }) {
			continue
		}
		if floor := plan.EtcdFloor(c.Plan.To); c.External && c.Plan.From.Minor() != c.Plan.To.Minor() && member.Version.Less(floor) {
			found.refuse(plan.EtcdCheck, "", "Kubernetes %s needs etcd %s or later, and member %s is at %s; include its host in the run, and set etcd_version", c.Plan.To, floor, member.Name, member.Version)
		}
		for _, host := range c.EtcdHosts[:min(1, len(c.EtcdHosts))] {
			if floor := plan.EtcdPatch(member.Version, host.Target); !floor.IsZero() && host.Members[0].Version.Minor() < host.Target.Minor() {
				found.refuse(plan.EtcdCheck, "", "etcd member %s is at %s, and %s needs every member at %s or later; include its host in the run", member.Name, member.Version, host.Target, floor)
			}
		}
	}
}

// judgeVersions refuses a new minor version while the run leaves out a member that lacks the patch release which it needs.
func (c Cluster) judgeVersions(members []etcd.Member, servers []cluster.APIServer, found *findings) {
	for _, n := range c.Observed.Nodes {
		state := n.ControlPlane
		// A plan of several hops has every member, or is refused.
		if len(c.Plan.Via) > 0 || state == nil || state.Etcd.IsZero() || state.Etcd.Minor() >= state.EtcdTarget.Minor() {
			continue
		}
		floor := plan.EtcdPrerequisite(state.EtcdTarget)
		begun := slices.ContainsFunc(members, func(m etcd.Member) bool { return m.Version.Minor() == floor.Minor() && !m.Version.Less(floor) })
		patched := c.Plan.Nodes(plan.EtcdPass)
		for _, member := range members {
			isPatched := slices.ContainsFunc(patched, func(node string) bool { return member.On(node, addressOf(servers, node)) })
			if (begun || len(patched) > 0) && !isPatched && !member.Version.IsZero() && member.Version.Less(floor) {
				found.refuse(plan.EtcdCheck, "", "etcd member %s is at %s, and %s needs every member at %s or later; include its node in the run", member.Name, member.Version, state.EtcdTarget, floor)
			}
		}
		return
	}
}
