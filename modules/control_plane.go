package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/kuberefit/kuberefit/internal/controlplane"
	"github.com/kuberefit/kuberefit/internal/inventory"
	"github.com/kuberefit/kuberefit/internal/overlay"
	"github.com/kuberefit/kuberefit/pkg/module"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

func controlPlaneUpdate(ctx context.Context, call *module.Call) (module.Result, error) {
	return carryOutPass(ctx, call, plan.ControlPlanePass)
}

func addonsUpdate(ctx context.Context, call *module.Call) (module.Result, error) {
	return carryOutPass(ctx, call, plan.AddonsPass)
}

// carryOutPass plans again from what the node is now, so it is safe whatever happened since the cluster's plan.
func carryOutPass(ctx context.Context, call *module.Call, pass plan.Pass) (module.Result, error) {
	options := overlayDefaults
	if err := call.Options(&options); err != nil {
		return module.Result{}, err
	}
	return options.withMachine(ctx, call, options.Peers, !call.CheckMode, func(machine *controlplane.Machine) (module.Result, error) {
		n, err := machine.Connect(ctx)
		if err != nil {
			return module.Result{}, err
		}
		laid, err := options.load(ctx, call, options.source(machine, n.Client))
		if err != nil {
			return module.Result{}, err
		}
		waive := options.Settings.Waived()
		return observeControlPlane(ctx, call, n, options.Settings, laid, func(desired *controlplane.Desired, observed *controlplane.Observation) (module.Result, error) {
			planned, err := n.Plan(ctx, desired, observed, waive)
			if err := cmp.Or(err, planned.Err()); err != nil {
				return module.Result{}, err
			}
			steps := controlplane.Only(pass, planned.Steps)
			if !call.CheckMode {
				planned := steps
				steps = nil
				err = aloneWhileLocked(ctx, call, n.Client, options.Settings.RunID, func(ctx context.Context) (err error) {
					steps, err = n.Carry(ctx, desired, observed, planned, waive)
					return err
				})
			}
			return stepsResult(call, steps, n.Tool, err)
		})
	})
}

type observedFunc func(*controlplane.Desired, *controlplane.Observation) (module.Result, error)

func observeControlPlane(ctx context.Context, call *module.Call, n *controlplane.Node, settings inventory.Settings, laid *overlay.Overlay, use observedFunc) (module.Result, error) {
	desired, err := n.FromInventory(settings, laid)
	if err != nil {
		return module.Result{}, err
	}
	defer desired.Close()
	target := desired.Upgrade.Version
	// The planner words that refusal. A failed download would only hide it.
	if version.CheckUpgrade(n.StoredVersion, target) != nil && !slices.Contains(settings.Waived(), plan.VersionCheck) {
		return use(desired, n.ObserveVersions())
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
	if err == nil {
		err = n.WarnOfUnknownFields(ctx, laid)
	}
	if err != nil {
		return module.Result{}, err
	}
	observed, err := n.Observe(ctx, desired)
	if err != nil {
		return module.Result{}, err
	}
	return use(desired, observed)
}
