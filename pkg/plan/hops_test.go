package plan_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

func release(minor int) version.Version { return version.MustParse(fmt.Sprintf("1.%d.1", minor)) }

func releases(from, to int) (all []version.Version) {
	for minor := from; minor <= to; minor++ {
		all = append(all, release(minor))
	}
	return all
}

func image(from, to version.Version) []config.Change {
	if from == to {
		return nil
	}
	return []config.Change{{Path: "image", Before: "x:" + from.String(), After: "x:" + to.String()}}
}

// versions is a cluster in memory: the stored version, kube-proxy's, and each node's API server's and kubelet's.
type versions struct {
	stored, proxy     version.Version
	servers, kubelets []version.Version
	cordons           []plan.Cordon
}

func newVersions(minor, controlPlanes, workers int) *versions {
	at := []version.Version{release(minor)}
	return &versions{at[0], at[0], slices.Repeat(at, controlPlanes), slices.Repeat(at, controlPlanes+workers), make([]plan.Cordon, controlPlanes+workers)}
}

func (v *versions) observe(target version.Version) plan.Cluster {
	c := plan.Cluster{Version: v.stored, Addons: []plan.Addon{{Name: "kube-proxy", Changes: image(v.proxy, target)}}}
	for i, kubelet := range v.kubelets {
		n := plan.Node{Name: fmt.Sprint(i), Kubelet: kubelet, Cordon: v.cordons[i]}
		if i < len(v.servers) {
			n.ControlPlane = &plan.ControlPlane{Version: v.servers[i], StaticPods: []plan.StaticPod{{Name: "kube-apiserver", Changes: image(v.servers[i], target)}}}
		}
		c.Nodes = append(c.Nodes, n)
	}
	return c
}

func (v *versions) apply(t *testing.T, step plan.Step, to version.Version) {
	var i int
	_, _ = fmt.Sscan(step.Node, &i)
	switch step.Action {
	case plan.Restart:
		require.Equal(t, image(v.servers[i], to), step.Changes)
		require.NoError(t, version.CheckUpgrade(v.servers[i], to))
		v.servers[i] = to
	case plan.UpgradeApply:
		v.stored = to
	case plan.UpdateAddon:
		require.Equal(t, image(v.proxy, to), step.Changes)
		v.proxy = to
	case plan.Drain:
		v.cordons[i] = plan.OwnCordon
	case plan.ReplaceKubelet:
		require.NotEmpty(t, v.cordons[i])
		v.kubelets[i] = to
	case plan.Uncordon:
		v.cordons[i] = ""
	}
	for _, server := range v.servers {
		require.LessOrEqual(t, server.Minor()-slices.MinFunc(v.servers, version.Version.Compare).Minor(), 1)
		for _, kubelet := range append(slices.Clone(v.kubelets), v.proxy) {
			require.NoError(t, version.CheckKubelet(kubelet, server), "after %s", step)
		}
	}
}

func TestInterruptedWalksStayWithinTheSkewPolicyAndDrainLeast(t *testing.T) {
	random := rand.New(rand.NewPCG(15, 1))
	for range 300 {
		from := 26 + random.IntN(8)
		to := from + 2 + random.IntN(7)
		v, target := newVersions(from, 1+random.IntN(3), 1+random.IntN(3)), release(to)
		if last := len(v.kubelets) - 1; from > 29 {
			v.kubelets[last] = release(from - random.IntN(4))
		}
		began, replaced := slices.Clone(v.kubelets), map[string]int{}
		var approved []plan.Step
		for interruptions := random.IntN(4); interruptions >= 0; interruptions-- {
			planned := plan.Build(v.observe(target), plan.Goal{Version: target, Via: releases(slices.MaxFunc(v.servers, version.Version.Compare).Minor(), to-1), KeepCertificates: true, Combine: []string{"0", "2"}})
			require.NoError(t, planned.Err())
			if approved == nil {
				approved = planned.Steps
			}
			require.Empty(t, plan.Beyond(planned.Steps, approved))
			left := len(planned.Steps)
			if interruptions > 0 {
				left = random.IntN(left + 1)
			}
			for _, hop := range planned.Hops() {
				for _, step := range hop.Steps[:min(left, len(hop.Steps))] {
					if v.apply(t, step, hop.To); step.Action == plan.ReplaceKubelet {
						replaced[step.Node]++
					}
					left--
				}
			}
		}
		require.Empty(t, plan.Build(v.observe(target), plan.Goal{Version: target}).Steps)
		for i, kubelet := range began {
			require.Len(t, plan.KubeletStops(kubelet, releases(from, to)), replaced[fmt.Sprint(i)])
			if from >= 29 {
				require.Equal(t, (to-kubelet.Minor()+2)/3, replaced[fmt.Sprint(i)])
			}
		}
	}
}

func TestEachHopHasOnlyWhatIsNewInIt(t *testing.T) {
	v, early, late := newVersions(31, 1, 1), config.Change{Path: "early", After: "1"}, config.Change{Path: "late", After: "1"}
	c := v.observe(release(33))
	c.Config, c.Nodes[1].KubeletSettings, c.Nodes[1].Packages = []config.Change{early, late}, []config.Change{early}, differs
	c.Nodes[0].ControlPlane.Images = []string{"last"}
	first := v.observe(release(32)).Nodes[0].ControlPlane
	first.Images = []string{"first"}
	c.Via = []plan.Hop{{Config: []config.Change{early, {Path: "passing", After: "1"}}, ControlPlanes: map[string]*plan.ControlPlane{"0": first}}}
	planned := plan.Build(c, plan.Goal{Version: release(33), Via: releases(32, 32), Snapshot: true})
	require.NoError(t, planned.Err())

	var shown []string
	for _, step := range planned.Steps {
		if slices.Contains([]plan.Action{plan.Stage, plan.SnapshotEtcd, plan.UploadConfig, plan.ConfigureKubelet, plan.UpgradePackages}, step.Action) {
			shown = append(shown, fmt.Sprint(step.Hop, " ", step, " ", step.Changes, step.Images))
		}
	}
	assert.Equal(t, []string{
		" 0: stage [] [first last]", " 1: stage [] []", " snapshot-etcd [] []",
		"v1.32.1 0: upload-config kubeadm-config [early: (unset) -> 1 passing: (unset) -> 1] []",
		"v1.33.1 0: upload-config kubeadm-config [late: (unset) -> 1 passing: 1 -> (unset)] []",
		"v1.33.1 1: configure-kubelet [early: (unset) -> 1] []", "v1.33.1 1: upgrade-packages [x: a -> b] []",
	}, shown)
}

func TestAWalkThatCannotBeMadeIsRefused(t *testing.T) {
	for want, edit := range map[string]func(*plan.Goal){
		"v1.35.1 cannot follow v1.33.1":                 func(g *plan.Goal) { g.Via = g.Via[:2] },
		"v1.31.1 to v1.33.1 skips a minor version":      func(g *plan.Goal) { g.Via = g.Via[1:] },
		"the run leaves out 1":                          func(g *plan.Goal) { g.Nodes = []string{"0", "2"} },
		"2: after the upgrade, kubelet v1.31.1 is more": func(g *plan.Goal) { g.Nodes = []string{"0", "1"} },
		"0: after the upgrade, kubelet v1.31.1 is more": func(g *plan.Goal) { g.Skip = []plan.Pass{plan.KubeletsPass} },
		"kube-proxy would fall too far behind":          func(g *plan.Goal) { g.Skip = []plan.Pass{plan.AddonsPass} },
		"upgrade the control plane first":               func(g *plan.Goal) { g.Skip = []plan.Pass{plan.ControlPlanePass} },
	} {
		goal := plan.Goal{Version: release(35), Via: releases(32, 34)}
		edit(&goal)
		assert.ErrorContains(t, plan.Build(newVersions(31, 2, 1).observe(goal.Version), goal).Err(), want)
	}
}

func TestAWalkCanBeStagedBeforehand(t *testing.T) {
	c := newVersions(31, 1, 1).observe(release(36))
	c.Nodes[0].ControlPlane.Images = []string{"last"}
	planned := plan.Build(c, plan.Goal{Version: release(36), Via: releases(32, 35), Snapshot: true, Skip: []plan.Pass{plan.ControlPlanePass, plan.AddonsPass, plan.KubeletsPass}})
	require.NoError(t, planned.Err())
	require.Equal(t, "[0: stage]", fmt.Sprint(planned.Steps))
	assert.Equal(t, []string{"last"}, planned.Steps[0].Images)
}

func ExampleKubeletStops() {
	fmt.Println(plan.KubeletStops(release(29), releases(30, 37)))
	// Output: [v1.32.1 v1.35.1 v1.37.1]
}
