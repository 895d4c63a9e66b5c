// Package kubelet brings a node's binaries to the cluster's version, and its kubelet to the inventory's settings.
package kubelet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/internal/host/kubeadm"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Upgrader works on the node that it runs on. Cordoning and draining are up to the caller.
type Upgrader struct {
	*controlplane.Machine
	Parameters inventory.Parameters
	// Tool is the kubeadm that ran, or nil.
	Tool *kubeadm.Tool
	// ControlPlane, unless it is nil, upgrades the node's static pods. The kubelet is replaced while they are stopped for that.
	ControlPlane func(context.Context) error

	client *kube.Client
	target version.Version
	// passing is true when more versions follow the target, and are staged.
	passing bool
	// edit is what was planned for the kubelet's files, and written holds what has been done to them.
	edit    *overlay.KubeletEdit
	written hostfs.Batch
	// started is when the kubelet was last started.
	started time.Time
}

// Plan returns the steps that bring the node to the goal's version, with the drain that they need, and among them those of its system.
func (u *Upgrader) Plan(ctx context.Context, o *overlay.Overlay, goal plan.Goal, system plan.System) ([]plan.Step, error) {
	target := goal.Version
	u.target, u.passing, u.written.BackUp = target, o.Wants.Passing, u.State.BackUp
	settings, err := Observe(ctx, u.Machine, o)
	if err != nil {
		return nil, err
	}
	if u.edit, err = o.Kubelet(); err != nil {
		return nil, err
	}
	if u.client, err = cluster.Connect(ctx, u.Kubeconfig, u.Timeout, u.Host.APIEndpoint); err != nil {
		return nil, err
	}
	var object corev1.Node
	found, err := cluster.Find(ctx, u.client, u.nodePath(), &object)
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, fmt.Errorf("the cluster has no Node %s", u.Host.Name)
	}
	own := settings.Describe(u.Host.Describe(cluster.FromObject(&object)))
	if own.System = system; u.Host.APIEndpoint != "" {
		own.ControlPlane = &plan.ControlPlane{Version: target}
		for component := range u.Present {
			own.ControlPlane.StaticPods = append(own.ControlPlane.StaticPods, plan.StaticPod{Name: component})
		}
	}
	goal.Nodes, goal.Waive = []string{own.Name}, u.Parameters.Waive
	// Whether pods have anywhere to go is the goal's to say, so the planner is shown a second node.
	built := plan.Build(plan.Cluster{Version: target, Nodes: []plan.Node{own, {}}}, goal)
	return slices.DeleteFunc(built.Steps, func(step plan.Step) bool { return step.Pass != plan.KubeletsPass }), built.Err()
}

// Client is the one that it planned with.
func (u *Upgrader) Client() *kube.Client { return u.client }

// Carry carries out the planned steps and returns those that it finished.
func (u *Upgrader) Carry(ctx context.Context, steps []plan.Step) ([]plan.Step, error) {
	if len(steps) == 0 {
		return nil, nil
	}
	source, dir := u.Parameters.Downloads.Source(u.target), u.State.StageDir(u.target)
	if err := u.awaitControlPlane(ctx); err != nil {
		return nil, err
	}
	if u.Gate != nil && plan.DisruptionOf(steps...) != plan.NoDisruption {
		u.Gate.KeepNode(ctx, u.ProbeHost(u.client))
	}
	// A binary may report the version while its package is half installed, so all of them are passed on.
	installs := slices.ContainsFunc(steps, func(step plan.Step) bool {
		return step.Action == plan.InstallTools || step.Action == plan.ReplaceKubelet
	})
	if installs {
		if _, _, err := binaries.Stage(ctx, dir, source, u.Host.Binaries...); err != nil {
			return nil, err
		}
	}
	for i, step := range steps {
		var err error
		switch step.Action {
		case plan.InstallTools:
			tools := slices.DeleteFunc(slices.Clone(u.Host.Binaries), func(p binaries.Binary) bool { return p.Name == "kubelet" })
			err = binaries.Install(ctx, dir, source, tools...)
		case plan.UpgradeNode:
			err = u.migrate(ctx)
		case plan.ConfigureKubelet: // The next step writes the files, as late as it can.
		case plan.RestartKubelet:
			err = u.restart(ctx)
		default:
			if u.ControlPlane == nil {
				err = u.replace(ctx, len(step.Restarts) > 1)
			} else if replaced, failure := u.replaceDuring(ctx, u.ControlPlane); failure != nil {
				return finished(steps[:i+1], replaced), failure
			}
		}
		if err != nil {
			return finished(steps[:i], false), fmt.Errorf("%s: %w", step, err)
		}
	}
	if !installs {
		return steps, nil
	}
	if err := binaries.Install(ctx, dir, source, u.Host.Binaries...); err != nil || u.passing {
		return steps, err
	}
	return steps, u.State.ClearStage()
}

// finished counts the settings only once a new process runs with them.
func finished(steps []plan.Step, started bool) []plan.Step {
	return slices.DeleteFunc(slices.Clone(steps), func(step plan.Step) bool {
		return !started && (step.Action == plan.ConfigureKubelet || step.Action == plan.ReplaceKubelet)
	})
}

// awaitControlPlane holds whatever the caller's order: no kubelet gets ahead of an API server that it can see,
// and no control-plane node is disturbed while another is down.
func (u *Upgrader) awaitControlPlane(ctx context.Context) (err error) {
	var servers []cluster.APIServer
	if u.Host.APIEndpoint == "" || slices.Contains(u.Parameters.Waive, plan.HealthCheck) {
		servers = []cluster.APIServer{{Node: u.client.Server()}}
		if u.Host.APIEndpoint != "" {
			servers[0].Node = u.Host.Name
		}
		err = kube.Retry(ctx, func(ctx context.Context) (err error) {
			servers[0].Version, err = cluster.ServerVersion(ctx, u.client)
			return err
		})
	} else {
		servers, err = u.AwaitPeers(ctx, u.client, u.Parameters.Waive)
	}
	for _, server := range servers {
		// Beside a kubelet that comes with its own API server, only those count that it can reach.
		meets := u.ControlPlane == nil || server.Node != u.Host.Name && !u.Host.LocalKubelet
		if err == nil && meets && server.Version.Less(u.target) && !slices.Contains(u.Parameters.Waive, plan.SkewCheck) {
			err = fmt.Errorf("the API server on %s is at %s, so the kubelet cannot go to %s yet", server.Node, server.Version, u.target)
		}
	}
	return err
}

// migrate runs `kubeadm upgrade node` on a worker. The overrides keep the node's own settings if the run is killed before its files are put back.
func (u *Upgrader) migrate(ctx context.Context) (err error) {
	if u.Tool, err = u.Kubeadm(ctx, u.Host.Binary("kubeadm").Path, nil); err != nil {
		return err
	}
	clusterWide, err := cluster.KubeletConfig.Read(ctx, u.client)
	if err != nil {
		return err
	}
	upgrade := kubeadm.Upgrade{
		Version: u.target, SkipPhases: u.Parameters.SkipPhases, IgnorePreflightErrors: u.Parameters.IgnorePreflightErrors,
		PatchesDir: controlplane.ExistingDir(u.Parameters.PatchesDir),
	}
	upgrade.KubeletOverrides, err = u.Host.KubeletOverrides(clusterWide)
	if err := errors.Join(err, kubeadm.CheckSkipPhases(upgrade.SkipPhases)); err != nil {
		return err
	}
	return u.Host.KeepKubeletFiles(func() error { return u.Tool.UpgradeNode(ctx, upgrade) })
}

func (u *Upgrader) nodePath() string { return "/api/v1/nodes/" + u.Host.Name }
