package main

import (
	"context"
	"errors"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/restore"
	"github.com/kuberefit/kuberefit/pkg/module"
)

type etcdRestoreOptions struct {
	Phase         string                        `json:"phase" module:"required,choices=observe|plan|export|unpack|stop|exchange|start-etcd|start|kubelet"`
	InventoryName string                        `json:"inventory_name"`
	Settings      inventory.Settings            `json:"settings"`
	Observations  []parcel[restore.Observation] `json:"observations"`
	Plan          parcel[restore.Plan]          `json:"plan"`
	// Path is where the snapshot is on its way between hosts.
	Path string `json:"path"`
}

func etcdRestore(ctx context.Context, call *module.Call) (result module.Result, err error) {
	options := etcdRestoreOptions{Settings: inventory.Defaults()}
	if err := call.Options(&options); err != nil {
		return result, errors.New(strings.ReplaceAll(err.Error(), "option settings.", "variable "))
	}
	result.Msg = options.Phase
	if options.Phase == "plan" {
		var hosts []restore.Observation
		for _, each := range options.Observations {
			hosts = append(hosts, *each.value)
		}
		planned, err := restore.Build(hosts, options.Settings.RestoreBackup)
		result.Changed, result.Values = call.CheckMode && err == nil, map[string]any{"plan": wrap(planned), "summary": planned.Summary}
		return result, err
	}
	host := &restore.Host{Parameters: options.Settings.Parameters(), Warn: call.Warn}
	switch err = host.Open(ctx); {
	case err != nil:
	case options.Phase == "observe":
		result.Values = map[string]any{"observation": wrap(host.Observe(ctx, options.InventoryName))}
	case call.CheckMode || options.Plan.value == nil:
		err = errors.New("this phase needs a plan, and check mode ends with that")
	default:
		result.Changed, err = host.Carry(ctx, options.Phase, *options.Plan.value, options.Path)
	}
	return result, err
}
