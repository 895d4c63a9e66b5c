package main

import (
	"context"

	"github.com/kuberefit/kuberefit/internal/controlplane"
	"github.com/kuberefit/kuberefit/pkg/module"
)

func nodeRecord(ctx context.Context, call *module.Call) (module.Result, error) {
	options := overlayDefaults
	if err := call.Options(&options); err != nil {
		return module.Result{}, err
	}
	return options.withMachine(ctx, call, options.Peers, !call.CheckMode, func(machine *controlplane.Machine) (module.Result, error) {
		laid, _, err := options.loadAll(ctx, call, machine)
		if err != nil {
			return module.Result{}, err
		}
		unrecorded, err := laid.Unrecorded()
		if err == nil && !call.CheckMode {
			err = laid.Save(ctx)
		}
		return module.Result{Changed: unrecorded, Msg: "the record of what the variables own"}, err
	})
}
