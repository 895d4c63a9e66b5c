package main

import (
	"context"

	"github.com/kuberefit/kuberefit/internal/controlplane"
	"github.com/kuberefit/kuberefit/internal/inventory"
	"github.com/kuberefit/kuberefit/internal/kube"
	"github.com/kuberefit/kuberefit/internal/overlay"
	"github.com/kuberefit/kuberefit/pkg/module"
)

// overlayOptions are those of the modules that lay the inventory over a node, which must all see the same desired state.
type overlayOptions struct {
	settingsOptions
	Overlay    inventory.Overlay    `json:"overlay"`
	Unresolved inventory.Unresolved `json:"unresolved" module:"public"`
	Peers      []string             `json:"peers"`
}

var overlayDefaults = overlayOptions{settingsOptions: settingsDefaults}

func (o overlayOptions) source(machine *controlplane.Machine, client *kube.Client) overlay.Source {
	return overlay.Source{Host: machine.Host, State: machine.State, Variables: o.Overlay, Unresolved: o.Unresolved, Version: o.Settings.Version, Client: client}
}

func (o overlayOptions) load(ctx context.Context, _ *module.Call, source overlay.Source) (*overlay.Overlay, error) {
	return overlay.Load(ctx, source)
}

// loadAll covers every document of the node. The control-plane node is nil on a worker.
func (o overlayOptions) loadAll(ctx context.Context, call *module.Call, machine *controlplane.Machine) (*overlay.Overlay, *controlplane.Node, error) {
	if machine.Host.APIEndpoint == "" {
		laid, err := o.load(ctx, call, o.source(machine, nil))
		return laid, nil, err
	}
	n, err := machine.Connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	laid, err := o.load(ctx, call, o.source(machine, n.Client))
	return laid, n, err
}
