package main

import (
	"context"

	"github.com/kuberefit/kuberefit/internal/controlplane"
	"github.com/kuberefit/kuberefit/internal/kubelet"
	"github.com/kuberefit/kuberefit/internal/rollout"
	"github.com/kuberefit/kuberefit/pkg/module"
)

type nodeCompareOptions struct {
	overlayOptions
	InventoryName string   `json:"inventory_name" module:"required"`
	Leftovers     []string `json:"leftovers"`
}

var nodeCompareDefaults = nodeCompareOptions{overlayOptions: overlayDefaults}

func nodeCompare(ctx context.Context, call *module.Call) (module.Result, error) {
	options := nodeCompareDefaults
	if err := call.Options(&options); err != nil {
		return module.Result{}, err
	}
	return options.withMachine(ctx, call, options.Peers, false, func(machine *controlplane.Machine) (module.Result, error) {
		laid, n, err := options.loadAll(ctx, call, machine)
		if err != nil {
			return module.Result{}, err
		}
		member := &rollout.Member{
			Host: *machine.Host, InventoryName: options.InventoryName, Wants: options.Settings.Version, Leftovers: options.Leftovers,
			Identity: laid.Identity, Marks: laid.Marks, Findings: laid.Findings, Unexplained: laid.Unexplained, KeyDigest: laid.KeyDigest,
		}
		if member.Unrecorded, err = laid.Unrecorded(); err == nil {
			member.Kubelet, err = kubelet.Observe(ctx, machine, laid)
		}
		result := module.Result{Msg: "node " + member.Name, Values: map[string]any{"observation": member}}
		if n == nil || err != nil {
			return result, err
		}
		return observeControlPlane(ctx, call, n, options.Settings, laid, func(_ *controlplane.Desired, observed *controlplane.Observation) (module.Result, error) {
			member.ControlPlane = observed
			return result, nil
		})
	})
}
