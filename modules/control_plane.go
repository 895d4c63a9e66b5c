package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/kuberefit/kuberefit/internal/controlplane"
	"github.com/kuberefit/kuberefit/internal/inventory"
	"github.com/kuberefit/kuberefit/pkg/module"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// controlPlaneOptions are those of control_plane_info, control_plane_update and addons_update,
// which must all see the same desired state.
type controlPlaneOptions struct {
	settingsOptions
	Overlay inventory.Overlay `json:"overlay"`
	Peers   []string          `json:"peers"`
}

var controlPlaneDefaults = controlPlaneOptions{settingsOptions: settingsDefaults}

func controlPlaneInfo(ctx context.Context, call *module.Call) (module.Result, error) {
	return observeControlPlane(ctx, call, false, func(n *controlplane.Node, _ *controlplane.Desired, observed *controlplane.Observation, _ []plan.Check) (module.Result, error) {
		return module.Result{Msg: "control-plane node " + n.Host.Name, Values: map[string]any{"observation": observed}}, nil
	})
}

func controlPlaneUpdate(ctx context.Context, call *module.Call) (module.Result, error) {
	return carryOutPass(ctx, call, plan.ControlPlanePass)
}

func addonsUpdate(ctx context.Context, call *module.Call) (module.Result, error) {
	return carryOutPass(ctx, call, plan.AddonsPass)
}

// carryOutPass plans again from what the node is now, so it is safe whatever happened since the cluster's plan.
func carryOutPass(ctx context.Context, call *module.Call, pass plan.Pass) (module.Result, error) {
	return observeControlPlane(ctx, call, !call.CheckMode, func(n *controlplane.Node, desired *controlplane.Desired, observed *controlplane.Observation, waive []plan.Check) (module.Result, error) {
		planned, err := n.Plan(ctx, desired, observed, waive)
		if err := cmp.Or(err, planned.Err()); err != nil {
			return module.Result{}, err
		}
		steps := controlplane.Only(pass, planned.Steps)
		if !call.CheckMode {
			steps, err = n.Carry(ctx, desired, observed, steps, waive)
		}
		return stepsResult(call, steps, n.Tool, err)
	})
}

type observedFunc func(n *controlplane.Node, desired *controlplane.Desired, observed *controlplane.Observation, waive []plan.Check) (module.Result, error)

func observeControlPlane(ctx context.Context, call *module.Call, changes bool, use observedFunc) (module.Result, error) {
	options := controlPlaneDefaults
	if err := call.Options(&options); err != nil {
		return module.Result{}, err
	}
	settings, waive := options.Settings, options.Settings.Waived()
	return options.withMachine(ctx, call, options.Peers, changes, func(machine *controlplane.Machine) (module.Result, error) {
		n, err := machine.Connect(ctx)
		if err != nil {
			return module.Result{}, err
		}
		desired, err := n.FromInventory(settings, options.Overlay)
		if err != nil {
			return module.Result{}, err
		}
		target := desired.Upgrade.Version
		// The planner words that refusal. A failed download would only hide it.
		if version.CheckUpgrade(n.StoredVersion, target) != nil && !slices.Contains(waive, plan.VersionCheck) {
			return use(n, desired, n.ObserveVersions(), waive)
		}
		dir, discard, err := stageDir(call, target)
		if err != nil {
			return module.Result{}, err
		}
		defer discard()
		path, err := n.Host.KubeadmAt(ctx, settings.Source(target), dir)
		if err == nil {
			err = n.UseKubeadm(ctx, path)
		}
		if err != nil {
			return module.Result{}, err
		}
		observed, err := n.Observe(ctx, desired)
		if err != nil {
			return module.Result{}, err
		}
		return use(n, desired, observed, waive)
	})
}
