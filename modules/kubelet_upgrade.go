package main

import (
	"context"

	"github.com/kuberefit/kuberefit/internal/controlplane"
	"github.com/kuberefit/kuberefit/internal/kubelet"
	"github.com/kuberefit/kuberefit/pkg/module"
	"github.com/kuberefit/kuberefit/pkg/version"
)

type kubeletUpgradeOptions struct {
	settingsOptions
	Version version.Version `json:"version" module:"required"`
}

var kubeletUpgradeDefaults = kubeletUpgradeOptions{settingsOptions: settingsDefaults}

func kubeletUpgrade(ctx context.Context, call *module.Call) (module.Result, error) {
	options := kubeletUpgradeDefaults
	if err := call.Options(&options); err != nil {
		return module.Result{}, err
	}
	return options.withMachine(ctx, call, nil, !call.CheckMode, func(machine *controlplane.Machine) (module.Result, error) {
		upgrader := &kubelet.Upgrader{Machine: machine, Settings: options.Settings}
		steps, err := upgrader.Plan(ctx, options.Version)
		if err != nil {
			return module.Result{}, err
		}
		if !call.CheckMode {
			steps, err = upgrader.Carry(ctx, steps)
		}
		return stepsResult(call, steps, upgrader.Tool, err)
	})
}
