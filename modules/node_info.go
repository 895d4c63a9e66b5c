package main

import (
	"context"

	"github.com/kuberefit/kuberefit/internal/inventory"
	"github.com/kuberefit/kuberefit/internal/node"
	"github.com/kuberefit/kuberefit/pkg/module"
)

type nodeInfoOptions struct {
	BinDir string `json:"bin_dir"`
}

// wantedVariables tells the variables lookup what to evaluate, and with what in place of Kubespray's own definitions.
type wantedVariables struct {
	Settings  []string       `json:"settings"`
	Overlay   []string       `json:"overlay"`
	Leftovers string         `json:"leftovers"`
	Context   map[string]any `json:"context"`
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
		"node":      host,
		"variables": wantedVariables{inventory.SettingNames(), inventory.OverlayNames(), inventory.LeftoverPattern(), inventory.Definitions(host.Context)},
	}}, nil
}
