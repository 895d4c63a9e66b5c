package main

import (
	"context"
	"strings"

	"github.com/kuberefit/kuberefit/internal/controlplane"
	"github.com/kuberefit/kuberefit/pkg/module"
)

func nodeRecover(ctx context.Context, call *module.Call) (module.Result, error) {
	options := settingsDefaults
	if err := call.Options(&options); err != nil {
		return module.Result{}, err
	}
	return options.withMachine(ctx, call, nil, !call.CheckMode, func(machine *controlplane.Machine) (module.Result, error) {
		parked := machine.Host.Parked
		result := module.Result{Changed: len(parked) > 0, Msg: "nothing to do", Values: map[string]any{"restarted": parked}}
		if !result.Changed {
			return result, nil
		}
		result.Msg = "an interrupted run left these out of service: " + strings.Join(parked, ", ")
		call.Warn("%s: %s; a real run starts them before it plans", machine.Host.Name, result.Msg)
		if call.CheckMode {
			return result, nil
		}
		return result, machine.Pods.Recover(ctx)
	})
}
