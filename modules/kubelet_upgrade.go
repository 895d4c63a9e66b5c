package main

import (
	"context"

	"github.com/kuberefit/kuberefit/internal/controlplane"
	"github.com/kuberefit/kuberefit/internal/kubelet"
	"github.com/kuberefit/kuberefit/pkg/module"
	"github.com/kuberefit/kuberefit/pkg/version"
)

type kubeletUpgradeOptions struct {
	overlayOptions
	Version version.Version `json:"version" module:"required"`
}

var kubeletUpgradeDefaults = kubeletUpgradeOptions{overlayOptions: overlayDefaults}

func kubeletUpgrade(ctx context.Context, call *module.Call) (module.Result, error) {
	options := kubeletUpgradeDefaults
	if err := call.Options(&options); err != nil {
		return module.Result{}, err
	}
	options.Settings.Version = options.Version
	return options.withMachine(ctx, call, options.Peers, !call.CheckMode, func(machine *controlplane.Machine) (module.Result, error) {
		upgrader := &kubelet.Upgrader{Machine: machine, Settings: options.Settings, Source: options.source(machine, nil)}
		laid, err := options.load(ctx, call, upgrader.Source)
		if err != nil {
			return module.Result{}, err
		}
		steps, err := upgrader.Plan(ctx, laid)
		if err != nil {
			return module.Result{}, err
		}
		run := options.Settings.RunID
		if machine.Host.APIEndpoint == "" { // A kubelet's credential may not renew the lock, so the tasks around this one do.
			run = ""
		}
		if !call.CheckMode {
			planned := steps
			steps = nil
			err = aloneWhileLocked(ctx, call, upgrader.Client(), run, func(ctx context.Context) (err error) {
				steps, err = upgrader.Carry(ctx, planned)
				return err
			})
		}
		return stepsResult(call, steps, upgrader.Tool, err)
	})
}
