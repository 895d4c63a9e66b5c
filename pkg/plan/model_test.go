package plan_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

var (
	old     = version.MustParse("1.33.4")
	patched = version.MustParse("1.33.9")
	next    = version.MustParse("1.34.3")
	differs = []config.Change{{Path: "x", Before: "a", After: "b"}}
)

// newCluster is a cluster at old as observed for a run that wants target.
func newCluster(controlPlanes, workers int, target version.Version) plan.Cluster {
	var changes []config.Change
	if target != old {
		changes = differs
	}
	cluster := plan.Cluster{Version: old, Addons: []plan.Addon{{Name: "kube-proxy", Changes: changes}}}
	for i := range controlPlanes + workers {
		node := plan.Node{Name: fmt.Sprint("w", i-controlPlanes+1), Kubelet: old, Programs: map[string]version.Version{"kubeadm": old, "kubelet": old}}
		if i < controlPlanes {
			node.Name = fmt.Sprint("cp", i+1)
			node.ControlPlane = &plan.ControlPlane{Version: old, StaticPods: []plan.StaticPod{
				{Name: "kube-scheduler", Changes: changes}, {Name: "kube-apiserver", Changes: changes}, {Name: "etcd"},
			}}
		}
		cluster.Nodes = append(cluster.Nodes, node)
	}
	return cluster
}

// simulate is a model of the executors: what each step does to the observed state.
func simulate(t *testing.T, cluster *plan.Cluster, step plan.Step, target version.Version) {
	if step.Action == plan.UpdateAddon {
		cluster.Addons[0].Changes = nil
		return
	}
	node := &cluster.Nodes[slices.IndexFunc(cluster.Nodes, func(n plan.Node) bool { return n.Name == step.Node })]
	state := node.ControlPlane
	switch step.Action {
	case plan.UploadConfig:
		cluster.Config = nil
	case plan.Restart:
		state.Unfinished = state.Unfinished || state.Version != target
		state.StaticPods[slices.IndexFunc(state.StaticPods, func(p plan.StaticPod) bool { return p.Name == step.Subject })] = plan.StaticPod{Name: step.Subject}
		if step.Subject == "kube-apiserver" {
			state.Version = target
		}
	case plan.UpgradeApply:
		cluster.Version, state.Unfinished = target, false
	case plan.UpgradeNode:
		require.Equal(t, target, cluster.Version, "`upgrade node` takes its version from the ConfigMap")
		if state != nil {
			state.Unfinished = false
		}
	case plan.Drain:
		if node.Cordon == "" {
			node.Cordon = plan.OwnCordon
		}
	case plan.InstallTools:
		node.Programs["kubeadm"] = target
	case plan.ReplaceKubelet:
		require.True(t, node.Cordon != "" || node.Kubelet.Minor() == target.Minor() || len(cluster.Nodes) == 1, "%s without a drain", step)
		node.Kubelet, node.Programs["kubelet"] = target, target
	case plan.Uncordon:
		require.Equal(t, plan.OwnCordon, node.Cordon)
		node.Cordon = ""
	}
}

func TestInterruptedRunsConverge(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		target := []version.Version{old, patched, next}[random.IntN(3)]
		cluster := newCluster(1+random.IntN(3), random.IntN(4), target)
		if random.IntN(2) == 0 {
			cluster.Config = differs
		}
		goal, operators := plan.Goal{Version: target}, map[string]plan.Cordon{}
		for i := range cluster.Nodes {
			node := &cluster.Nodes[i]
			if node.KubeadmKubelet = random.IntN(2) == 0; random.IntN(5) == 0 {
				node.Cordon, operators[node.Name] = plan.OperatorCordon, plan.OperatorCordon
			}
			if goal.Nodes = append(goal.Nodes, node.Name); random.IntN(3) > 0 {
				goal.Combine, node.LocalKubelet = append(goal.Combine, node.Name), node.ControlPlane != nil && random.IntN(2) == 0
			}
		}

		apiServerRestarts := map[string]int{}
		for interruptions := random.IntN(4); interruptions >= 0; interruptions-- {
			random.Shuffle(len(goal.Nodes), func(i, j int) { goal.Nodes[i], goal.Nodes[j] = goal.Nodes[j], goal.Nodes[i] })
			planned := plan.Build(cluster, goal)
			require.NoError(t, planned.Err())
			steps := planned.Steps
			if interruptions > 0 {
				steps = steps[:random.IntN(len(steps)+1)]
			}
			for _, step := range steps {
				simulate(t, &cluster, step, target)
				requireNoSkew(t, cluster)
				if step.Subject == "kube-apiserver" {
					apiServerRestarts[step.Node]++
				}
			}
		}

		require.Empty(t, plan.Build(cluster, goal).Steps)
		require.Equal(t, target, cluster.Version)
		for _, node := range cluster.Nodes {
			require.Equal(t, target, node.Kubelet)
			require.Equal(t, operators[node.Name], node.Cordon)
			require.LessOrEqual(t, apiServerRestarts[node.Name], 1)
		}
	}
}

func requireNoSkew(t *testing.T, cluster plan.Cluster) {
	for _, server := range cluster.Nodes {
		for _, node := range cluster.Nodes {
			reaches := server.ControlPlane != nil && (!node.LocalKubelet || node.Name == server.Name)
			require.False(t, reaches && server.ControlPlane.Version.Less(node.Kubelet), "%s leads %s", node.Name, server.Name)
		}
	}
}

func TestAKubeletComesWithItsControlPlaneWhereItReachesNoOlderAPIServer(t *testing.T) {
	for want, edit := range map[string]func(*plan.Cluster, *plan.Goal){
		"[cp2 cp3]": func(*plan.Cluster, *plan.Goal) {},
		"[cp3]":     func(c *plan.Cluster, _ *plan.Goal) { c.Nodes[1].LocalKubelet, c.Nodes[2].LocalKubelet = false, false },
		"[cp2]":     func(c *plan.Cluster, _ *plan.Goal) { c.Nodes[2].Runtime = differs },
		"[cp1]":     func(c *plan.Cluster, _ *plan.Goal) { c.Nodes = slices.Delete(c.Nodes, 1, 3) },
		"[]":        func(_ *plan.Cluster, g *plan.Goal) { g.Nodes = []string{"cp1", "cp2"} },
	} {
		cluster, goal := newCluster(3, 1, next), plan.Goal{Version: next, Combine: []string{"cp1", "cp2", "cp3"}}
		for i := range 3 {
			cluster.Nodes[i].LocalKubelet = true
		}
		edit(&cluster, &goal)
		var combined []string
		for _, round := range plan.Build(cluster, goal).Rounds {
			for _, visit := range round.Visits {
				if round.Pass == plan.ControlPlanePass && visit.Disruption == plan.DrainDisruption {
					combined = append(combined, visit.Node)
				}
			}
		}
		require.Equal(t, want, fmt.Sprint(combined))
	}
}
