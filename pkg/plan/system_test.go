package plan_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

func clusterOfTwo(system plan.System) plan.Cluster {
	running := version.MustParse("1.33.4")
	return plan.Cluster{Version: running, Nodes: []plan.Node{
		{Name: "cp", Kubelet: running, ControlPlane: &plan.ControlPlane{Version: running}}, {Name: "w", Kubelet: running, System: system},
	}}
}

func stepsOf(p plan.Plan, passes ...plan.Pass) string {
	return fmt.Sprint(slices.DeleteFunc(p.Steps, func(step plan.Step) bool {
		return !slices.Contains(passes, step.Pass) || step.Pass == plan.KubeletsPass && step.Node != "w"
	}))
}

func TestAllOfANodesWorkSharesOneDrain(t *testing.T) {
	some, next := []config.Change{{Path: "a", Before: "1", After: "2"}}, version.MustParse("1.34.3")
	all := plan.System{Runtime: some, Packages: some, Reboots: plan.RebootOnUpgrade}
	for want, c := range map[string]struct {
		system plan.System
		goal   plan.Goal
	}{
		"[w: drain w: update-runtime w: replace-kubelet w: upgrade-packages w: reboot w: uncordon]": {all, plan.Goal{Version: next}},
		"[w: drain w: update-runtime w: upgrade-packages w: reboot w: uncordon]":                    {all, plan.Goal{Version: next, Skip: []plan.Pass{plan.ControlPlanePass, plan.AddonsPass, plan.KubeletsPass}}},
		"[w: drain w: upgrade-packages w: uncordon]":                                                {system: plan.System{Packages: some}},
		"[w: drain w: reboot w: uncordon]":                                                          {system: plan.System{OwesReboot: true, Reboots: plan.RebootOnUpgrade}},
		"[w: drain w: replace-kubelet w: uncordon]":                                                 {plan.System{Reboots: plan.RebootOnUpgrade}, plan.Goal{Version: next}},
		"[w: drain w: replace-kubelet w: reboot w: uncordon]":                                       {plan.System{Reboots: plan.RebootAlways}, plan.Goal{Version: next}},
		"[w: install-crictl]": {system: plan.System{Crictl: some, Reboots: plan.RebootAlways}},
		"[w: finish-reboot]":  {system: plan.System{Rebooted: true}},
		"[]":                  {system: plan.System{Reboots: plan.RebootAlways}},
	} {
		planned := plan.Build(clusterOfTwo(c.system), c.goal)
		require.NoError(t, planned.Err(), want)
		assert.Equal(t, want, stepsOf(planned, plan.KubeletsPass))
	}
}

func withEtcd(running, target string, edit func(members []*plan.EtcdMember)) plan.Cluster {
	cluster := clusterOfTwo(plan.System{})
	var members []*plan.EtcdMember
	for _, name := range []string{"a", "b", "c"} {
		host := plan.EtcdHost{Name: name, Target: version.MustParse(target), Members: []plan.EtcdMember{{Service: "etcd", Version: version.MustParse(running), Leads: name == "a"}}}
		cluster.EtcdHosts, members = append(cluster.EtcdHosts, host), append(members, &host.Members[0])
	}
	if edit != nil {
		edit(members)
	}
	return cluster
}

func TestEtcdsLeaderGoesLastAndAMemberThatIsDownFirst(t *testing.T) {
	steps := func(cluster plan.Cluster) string {
		return stepsOf(plan.Build(cluster, plan.Goal{Snapshot: true}), plan.ProtectPass, plan.EtcdPatchPass, plan.EtcdServicePass)
	}
	assert.Equal(t, "[snapshot-etcd b: patch-etcd etcd c: patch-etcd etcd a: patch-etcd etcd b: restart etcd a: restart etcd c: restart etcd]", steps(withEtcd("3.5.21", "3.6.5", nil)))
	assert.Equal(t, "[snapshot-etcd c: restart etcd b: restart etcd a: restart etcd]", steps(withEtcd("3.5.32", "3.6.5", func(m []*plan.EtcdMember) { m[2].Unhealthy = true })))
	assert.Equal(t, "[]", steps(withEtcd("3.5.21", "3.5.21", nil)))
}

func TestWhatEtcdCannotFollowIsRefused(t *testing.T) {
	assert.ErrorContains(t, plan.Build(withEtcd("3.5.21", "3.7.0", nil), plan.Goal{}).Err(), "[etcd-version]")
	assert.ErrorContains(t, plan.Build(withEtcd("3.5.9", "3.5.9", nil), plan.Goal{Version: version.MustParse("1.34.3")}).Err(), `add the line etcd_version: "3.5.32"`)
	require.NoError(t, plan.Build(withEtcd("3.5.9", "3.5.9", nil), plan.Goal{}).Err(), "what runs today is not refused")
	assert.ErrorContains(t, plan.Build(withEtcd("3.5.21", "3.5.32", nil), plan.Goal{Snapshot: true, Nodes: []string{}}).Err(), "a control-plane node takes the snapshot")
}

func TestEtcdGoesThroughTheMinorVersionBetween(t *testing.T) {
	cluster, between := withEtcd("3.5.21", "3.7.0", nil), withEtcd("3.5.21", "3.6.11", nil)
	// An earlier run has got through the first host.
	cluster.EtcdHosts[0].Members[0].Version, cluster.EtcdHosts[0].Members[0].OldRaftLog = version.MustParse("3.6.11"), true
	cluster.EtcdHosts[1].Via, cluster.EtcdHosts[2].Via = &between.EtcdHosts[1], &between.EtcdHosts[2]
	planned := plan.Build(cluster, plan.Goal{})
	require.NoError(t, planned.Err())
	var steps []string
	for _, step := range planned.Steps {
		steps = append(steps, step.Node+" "+append(step.Changes, config.Change{After: string(step.Action)})[0].After)
	}
	assert.Equal(t, []string{"b v3.5.32", "c v3.5.32", "c v3.6.11", "b v3.6.11", "b snapshot-raft", "c snapshot-raft", "a snapshot-raft", "b v3.7.0", "c v3.7.0", "a v3.7.0"}, steps)
}
