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

func TestLeastDisruption(t *testing.T) {
	for name, c := range map[string]struct {
		target version.Version
		change func(*plan.Cluster, *plan.ControlPlane)
		want   string
	}{
		"nothing": {old, func(*plan.Cluster, *plan.ControlPlane) {}, "[]"},
		"one flag": {old, func(c *plan.Cluster, cp *plan.ControlPlane) { c.Config, cp.StaticPods[1].Changes = differs, differs },
			"[cp1: upload-config kubeadm-config cp1: restart kube-apiserver]"},
		"etcd takes its API server along": {old, func(_ *plan.Cluster, cp *plan.ControlPlane) { cp.StaticPods[2].Stale = "x" },
			"[cp1: restart etcd cp1: restart kube-apiserver]"},
		"certificates": {old, func(_ *plan.Cluster, cp *plan.ControlPlane) { cp.ExpiringCertificates = []string{"a"} },
			"[cp1: renew-certificates cp1: restart kube-apiserver cp1: restart kube-scheduler]"},
		"external CA": {old, func(_ *plan.Cluster, cp *plan.ControlPlane) {
			cp.ExpiringCertificates, cp.ExternalCA = []string{"a"}, true
		}, "[]"},
		"a patch release drains nothing": {patched, func(c *plan.Cluster, cp *plan.ControlPlane) { c.Addons, cp.StaticPods, cp.ExternalCA = nil, nil, true },
			"[cp1: stage w1: stage cp1: check-upgrade cp1: upgrade-apply cp1: install-tools cp1: replace-kubelet w1: install-tools w1: replace-kubelet]"},
	} {
		cluster := newCluster(1, 1, c.target)
		c.change(&cluster, cluster.Nodes[0].ControlPlane)
		assert.Equal(t, c.want, fmt.Sprint(plan.Build(cluster, plan.Goal{Version: c.target}).Steps), name)
	}
}

func TestRefusals(t *testing.T) {
	for want, change := range map[string]func(*plan.Cluster, *plan.Goal){
		"skips a minor version: upgrade to 1.34 first [version]": func(_ *plan.Cluster, g *plan.Goal) { g.Version = version.MustParse("1.35.0") },
		"cp2: API server: v1.34.3 to v1.33.4 is a downgrade":     func(c *plan.Cluster, g *plan.Goal) { c.Nodes[1].ControlPlane.Version, g.Version = next, old },
		"w1: after the upgrade, kubelet v1.30.0 is more than 3":  func(c *plan.Cluster, _ *plan.Goal) { c.Nodes[3].Kubelet = version.MustParse("1.30.0") },
		"the API servers on cp1, cp2, cp3 are not at v1.34.3":    func(_ *plan.Cluster, g *plan.Goal) { g.Nodes = []string{"w1"} },
		"w9: the cluster has no such Node":                       func(_ *plan.Cluster, g *plan.Goal) { g.Nodes = []string{"cp1", "w9"} },
		"cp1: kube-scheduler would lose":                         func(c *plan.Cluster, _ *plan.Goal) { c.Nodes[0].ControlPlane.StaticPods[0].HandEdits = differs },
		"cp3: the API server is not ready (down), so no other": func(c *plan.Cluster, g *plan.Goal) {
			c.Nodes[2].ControlPlane.Unhealthy, g.Nodes = "down", []string{"cp1"}
		},
		"cp1: etcd: v3.5.21 to v3.7.0 skips": func(c *plan.Cluster, _ *plan.Goal) {
			c.Nodes[0].ControlPlane.Etcd, c.Nodes[0].ControlPlane.EtcdTarget = version.MustParse("3.5.21"), version.MustParse("3.7.0")
		},
	} {
		cluster, goal := newCluster(3, 1, next), plan.Goal{Version: next}
		change(&cluster, &goal)
		refused := plan.Build(cluster, goal)
		if assert.ErrorContains(t, refused.Err(), want) {
			goal.Waive = []plan.Check{refused.Findings[slices.IndexFunc(refused.Findings, func(f plan.Finding) bool { return f.Blocking })].Check}
			waived := plan.Build(cluster, goal)
			assert.NoError(t, waived.Err(), want)
			assert.Len(t, waived.Findings, len(refused.Findings), want)
			assert.Equal(t, goal.Waive[0] == plan.VersionCheck, len(refused.Steps) == 0 && len(waived.Steps) > 0, want)
		}
	}
}

func TestNodeThatIsDownGoesFirst(t *testing.T) {
	cluster := newCluster(3, 0, next)
	cluster.Nodes[2].ControlPlane.Unhealthy = "down"
	planned := plan.Build(cluster, plan.Goal{Version: next})
	assert.NoError(t, planned.Err())
	assert.Equal(t, []string{"cp3", "cp1", "cp2"}, planned.Nodes(plan.ControlPlanePass))
}

func TestLeadersGoLast(t *testing.T) {
	for target, want := range map[version.Version][]string{next: {"cp3", "cp4", "cp2", "cp1"}, patched: {"cp2", "cp3", "cp4", "cp1"}} {
		cluster := newCluster(4, 0, target)
		cluster.Nodes[0].ControlPlane.HoldsVIP, cluster.Nodes[1].ControlPlane.LeadsEtcd = true, true
		for _, node := range cluster.Nodes {
			node.ControlPlane.ExternalCA = true // With no new certificate, a patch release leaves etcd running.
		}
		assert.Equal(t, want, plan.Build(cluster, plan.Goal{Version: target}).Nodes(plan.ControlPlanePass), target)
	}
}

func TestLimitHoldsBackAddonsAndKubelets(t *testing.T) {
	planned := plan.Build(newCluster(2, 1, next), plan.Goal{Version: next, Nodes: []string{"cp2", "w1"}})
	assert.NoError(t, planned.Err())
	assert.Equal(t, "cp2: upgrade-apply", planned.Steps[len(planned.Steps)-1].String())
	assert.Equal(t, "[addons and kubelets wait until the API servers on cp1 are at v1.34.3 too [skew]]", fmt.Sprint(planned.Findings))
}

func TestOnlyNodeIsWarnedOf(t *testing.T) {
	planned := plan.Build(newCluster(1, 0, next), plan.Goal{Version: next})
	assert.NoError(t, planned.Err())
	assert.Regexp(t, "not drained.*the only API server", fmt.Sprint(planned.Findings))
}

func TestWhatAPIServersShareIsRefusedUnderALimit(t *testing.T) {
	for flag, refused := range map[string]bool{"--api-audiences": true, "--event-ttl": false} {
		cluster := newCluster(2, 0, old)
		cluster.Nodes[0].ControlPlane.StaticPods[1].Changes = []config.Change{{Path: flag, After: "new"}}
		assert.NoError(t, plan.Build(cluster, plan.Goal{}).Err())
		assert.Equal(t, refused, plan.Build(cluster, plan.Goal{Nodes: []string{"cp1"}}).Err() != nil, flag)
	}
}

func TestPodsThatAKubeletWouldEndNeedADrain(t *testing.T) {
	cluster := newCluster(1, 1, old)
	cluster.Nodes[1].KubeletSettings, cluster.Nodes[1].DrainReason, cluster.Nodes[1].RejectsPods = differs, "too many", true
	assert.NoError(t, plan.Build(cluster, plan.Goal{}).Err())
	assert.ErrorContains(t, plan.Build(cluster, plan.Goal{CordonOnly: true}).Err(), "w1: the kubelet would end pods when it restarts (too many)")
}

func TestOnlyAPatchReleaseThatIsNamedGoesDown(t *testing.T) {
	cluster := newCluster(2, 1, patched)
	planned := plan.Build(cluster, plan.Goal{Version: version.MustParse("1.33.2")})
	require.NoError(t, planned.Err())
	assert.Equal(t, []string{"cp1", "cp2", "w1"}, planned.Nodes(plan.KubeletsPass))
	assert.False(t, plan.Cordons(planned.Steps...))
	assert.ErrorContains(t, plan.Build(cluster, plan.Goal{Version: version.MustParse("1.32.9")}).Err(), `set kube_version: "1.33.4" to stay, or go back to a backup with the playbook kuberefit.kubeadm.roll_back`)
	cluster.Nodes[2].Kubelet = patched
	assert.ErrorContains(t, plan.Build(cluster, plan.Goal{}).Err(), "w1: kubelet: v1.33.9 to v1.33.4 is a downgrade")
}
