package main

import (
	"context"
	"errors"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/restore"
	"github.com/kuberefit/kuberefit/internal/visit/history"
	"github.com/kuberefit/kuberefit/pkg/module"
)

type etcdRestoreOptions struct {
	Phase         string             `json:"phase" module:"required,choices=observe|plan|export|unpack|stop|exchange|put-back|start-etcd|start|record|kubelet"`
	InventoryName string             `json:"inventory_name"`
	Settings      inventory.Settings `json:"settings"`
	// Dead names the runs that the controller knows to have died.
	Dead []string `json:"dead"`

	Observations []parcel[restore.Observation] `json:"observations"`
	RollsBack    bool                          `json:"rolls_back"`
	history.Actor
	Plan parcel[restore.Plan] `json:"plan"`
	// Typed is the operator's answer to the prompt.
	Typed string `json:"typed"`
	// Path is where the snapshot is on its way between hosts. Archive has this host's files, sealed with Key.
	Path    string         `json:"path"`
	Archive parcel[[]byte] `json:"archive"`
	Key     string         `json:"key" module:"secret"`
}

func etcdRestore(ctx context.Context, call *module.Call) (result module.Result, err error) {
	options := etcdRestoreOptions{Settings: inventory.Defaults()}
	if err := call.Options(&options); err != nil {
		return result, errors.New(strings.ReplaceAll(err.Error(), "option settings.", "variable "))
	}
	result.Msg = options.Phase
	host := &restore.Host{Name: options.InventoryName, Wanted: options.Settings.Version, Parameters: options.Settings.Parameters(), Warn: call.Warn}
	switch err = errors.Join(host.Open(ctx), unseal(options.Key, options.Archive, &host.Archive)); {
	case err != nil:
	case options.Phase == "observe":
		result.Values = map[string]any{"observation": wrap(host.Observe(ctx, options.Dead))}
	case options.Phase == "plan":
		return options.plan(ctx, host, call.CheckMode)
	case call.CheckMode || options.Plan.value == nil:
		err = errors.New("this phase needs a plan, and check mode ends with that")
	case options.Phase == "export":
		var archives map[string][]byte
		archives, err = restore.Export(*options.Plan.value, options.Path, options.Typed+options.Settings.RollBackConfirm)
		sealed := map[string]any{}
		for name, archive := range archives {
			sealed[name], _ = seal(options.Key, archive) // Bytes always encode.
		}
		result.Values = map[string]any{"archives": sealed}
	default:
		result.Changed, err = host.Carry(ctx, options.Phase, *options.Plan.value, options.Path)
	}
	return result, err
}

func (o etcdRestoreOptions) plan(ctx context.Context, host *restore.Host, preview bool) (module.Result, error) {
	var hosts []restore.Observation
	for _, each := range o.Observations {
		hosts = append(hosts, *each.value)
	}
	planned, err := restore.Build(hosts, o.Settings.RestoreBackup, o.RollsBack)
	if err != nil {
		return module.Result{}, err
	}
	planned.Actor = o.Actor
	values := map[string]any{"plan": wrap(planned), "summary": planned.Summary(host.Losses(ctx, planned)), "outcome": planned.Outcome(), "asks": o.RollsBack && !preview && o.Settings.RollBackConfirm == ""}
	return module.Result{Changed: preview, Msg: o.Phase, Values: values}, nil
}
