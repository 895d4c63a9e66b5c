package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/kuberefit/kuberefit/internal/controlplane"
	"github.com/kuberefit/kuberefit/internal/inventory"
	"github.com/kuberefit/kuberefit/internal/kubelet"
	"github.com/kuberefit/kuberefit/internal/leftover"
	"github.com/kuberefit/kuberefit/internal/preflight"
	"github.com/kuberefit/kuberefit/internal/rollout"
	"github.com/kuberefit/kuberefit/pkg/module"
	"github.com/kuberefit/kuberefit/pkg/version"
)

type nodeCompareOptions struct {
	overlayOptions
	InventoryName   string              `json:"inventory_name" module:"required"`
	Leftovers       inventory.Leftovers `json:"leftovers"`
	Unread          string              `json:"unread"`
	Groups          []string            `json:"groups"`
	LinearHook      string              `json:"linear_hook"`
	FetchComponents bool                `json:"fetch_components"`
}

var nodeCompareDefaults = nodeCompareOptions{overlayOptions: overlayDefaults}

func nodeCompare(ctx context.Context, call *module.Call) (module.Result, error) {
	options := nodeCompareDefaults
	if err := call.Options(&options); err != nil {
		return module.Result{}, err
	}
	rules, err := options.Settings.WindowRules(options.Groups, options.LinearHook)
	if err := errors.Join(err, options.Settings.Check()); err != nil {
		return module.Result{}, err
	}
	return options.withMachine(ctx, call, options.Peers, false, func(machine *controlplane.Machine) (module.Result, error) {
		laid, n, err := options.loadAll(ctx, call, machine)
		if err != nil {
			return module.Result{}, err
		}
		member := &rollout.Member{
			Host: *machine.Host, InventoryName: options.InventoryName, Wants: options.Settings.Version, Leftovers: options.Leftovers.Asking(), Window: rules,
			Identity: laid.Identity, Marks: laid.Marks, Unexplained: laid.Unexplained, KeyDigest: laid.KeyDigest, Hooks: rollout.HooksOf(options.Settings),
			Findings: laid.Findings, Slips: options.Overlay.Slips(strings.Fields(options.Unread)), Withdrawn: laid.Withdrawn,
			RefusesUntilReady: options.Settings.RefuseUntilReady, Draining: options.Settings.Draining, ExpectsDrain: options.Settings.ExpectsDrain(),
		}
		site := leftover.Site{Host: machine.Host, Variables: options.Leftovers, Files: os.DirFS("/"), RuntimeRelease: machine.Runtime.Release}
		if n != nil {
			site.Client, site.Manifests = n.Client, machine.Present
		}
		member.Differences = leftover.Compare(ctx, site)
		if member.Unrecorded, err = laid.Unrecorded(); err == nil {
			member.Kubelet, err = kubelet.Observe(ctx, machine, laid)
		}
		result := module.Result{Msg: "node " + member.Name, Values: map[string]any{"observation": member}}
		if n != nil && err == nil {
			_, err = observeControlPlane(ctx, call, n, options.Settings, laid, func(_ *controlplane.Desired, observed *controlplane.Observation) (module.Result, error) {
				member.ControlPlane = observed
				return result, nil
			})
		}
		if err != nil {
			return module.Result{}, err
		}
		return result, options.preflight(ctx, call, preflight.Host{Machine: machine, Overlay: laid, Kubelet: member.Kubelet, ControlPlane: member.ControlPlane}, member)
	})
}

func (o nodeCompareOptions) preflight(ctx context.Context, call *module.Call, host preflight.Host, member *rollout.Member) error {
	installed := host.Host.Program("kubelet").Version
	target := cmp.Or(o.Settings.Version, installed)
	if member.ControlPlane != nil {
		target = cmp.Or(o.Settings.Version, member.ControlPlane.Cluster.Version)
	}
	// The planner words that refusal. A failed download would only add to it.
	if target.Less(installed) || member.ControlPlane != nil && version.CheckUpgrade(member.ControlPlane.Cluster.Version, target) != nil {
		return nil
	}
	dir, discard, err := stageDir(call, target)
	if err != nil {
		return err
	}
	defer discard()
	host.Settings, host.Source, host.StageDir, host.FetchComponents = &o.Settings, o.Settings.Source(target), dir, o.FetchComponents
	found, err := host.Check(ctx)
	member.Findings = append(member.Findings, found...)
	return err
}
