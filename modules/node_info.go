package main

import (
	"context"

	"github.com/kuberefit/kuberefit/internal/inventory"
	"github.com/kuberefit/kuberefit/internal/node"
	"github.com/kuberefit/kuberefit/internal/rollout"
	"github.com/kuberefit/kuberefit/pkg/module"
	"github.com/kuberefit/kuberefit/pkg/version"
)

type nodeInfoOptions struct {
	InventoryName string          `json:"inventory_name" module:"required"`
	Version       version.Version `json:"version"`
	BinDir        string          `json:"bin_dir"`
}

func nodeInfo(ctx context.Context, call *module.Call) (module.Result, error) {
	var options nodeInfoOptions
	if err := call.Options(&options); err != nil {
		return module.Result{}, err
	}
	host, err := node.Inspect(ctx, options.BinDir)
	if err != nil {
		return module.Result{}, err
	}
	return module.Result{Msg: "node " + host.Name, Values: map[string]any{
		"node":          rollout.Member{Host: *host, InventoryName: options.InventoryName, Wants: options.Version},
		"setting_names": inventory.SettingNames(),
		"overlay_names": inventory.OverlayNames(),
	}}, nil
}
