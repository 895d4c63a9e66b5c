package main

import (
	"context"
	"fmt"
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
		host := machine.Host
		renews := len(host.Expired) > 0 && (options.Settings.RenewCertificates == nil || *options.Settings.RenewCertificates)
		result := module.Result{Changed: renews || len(host.Parked) > 0, Msg: "nothing to do", Values: map[string]any{"restarted": host.Parked}}
		if renews {
			result.Msg = "these certificates have expired: " + strings.Join(host.Expired, ", ")
			if call.CheckMode {
				return result, fmt.Errorf("%s: %s; a real run renews them before it plans, and until then there is no preview", host.Name, result.Msg)
			}
			call.Warn("%s: %s; they are renewed first", host.Name, result.Msg)
			if err := machine.RenewExpired(ctx); err != nil {
				return result, err
			}
		}
		if len(host.Parked) == 0 {
			return result, nil
		}
		result.Msg = "an interrupted run left these out of service: " + strings.Join(host.Parked, ", ")
		call.Warn("%s: %s; a real run starts them before it plans", host.Name, result.Msg)
		if call.CheckMode {
			return result, nil
		}
		return result, machine.Pods.Recover(ctx)
	})
}
