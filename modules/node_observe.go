package main

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"runtime"
	"strings"

	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/rollout"
	"github.com/kuberefit/kuberefit/pkg/mask"
	"github.com/kuberefit/kuberefit/pkg/module"
)

type nodeObserveOptions struct {
	rollout.Variables
	// Assumed has the values that the controller gave to names which neither the inventory nor Ansible defines.
	Assumed map[string]any `json:"assumed" module:"public"`
	// Key seals the desired state.
	Key string `json:"key" module:"required,secret"`
	// Course is there from the run's second observation on.
	Course parcel[rollout.Course] `json:"course"`
}

// nodeObserve returns an observation and a desired state, or what it needs first: variables evaluated with its context, or files from the controller.
func nodeObserve(ctx context.Context, call *module.Call) (result module.Result, err error) {
	options := nodeObserveOptions{Variables: rollout.Variables{Settings: inventory.Defaults()}}
	if err := call.Options(&options); err != nil {
		return result, errors.New(strings.ReplaceAll(err.Error(), "option settings.", "variable "))
	}
	access := controlplane.Options{BinDir: options.Settings.BinDir, Timeout: options.Settings.Timeout, Warn: call.Warn, Preview: call.CheckMode}
	if options.Course.value != nil {
		access.Peers = options.Course.value.Peers
	}
	observe := func(name string, own map[string]any, look func() (*rollout.Member, inventory.Host, error)) error {
		if result.Msg = name; contradicts(own, options.Assumed) {
			result.Values = map[string]any{"context": own}
			return nil
		}
		member, desired, err := look()
		if needs, is := errors.AsType[rollout.Needs](err); is {
			result.Values = map[string]any{"needs": wrap(needs.Requests(options.Settings.Downloads))}
			return nil
		}
		if err != nil {
			return err
		}
		desired.Secrets = mask.Find(asJSON([]any{options.Settings, options.Overlay}))
		sealed, err := seal(options.Key, desired)
		result.Values = map[string]any{"observation": member, "desired": sealed, "serves": member.ControlPlane != nil}
		return err
	}
	if options.OnlyEtcd() {
		err = observe("etcd host", map[string]any{"image_arch": runtime.GOARCH, "host_architecture": runtime.GOARCH}, func() (*rollout.Member, inventory.Host, error) {
			return rollout.ObserveEtcdHost(ctx, options.Variables, call.CheckMode)
		})
		return result, err
	}
	err = controlplane.WithMachine(ctx, access, func(machine *controlplane.Machine) error {
		return observe("node "+machine.Host.Name, machine.Host.Context, func() (*rollout.Member, inventory.Host, error) {
			return rollout.ObserveHost(ctx, machine, options.Variables, options.Course.value)
		})
	})
	return result, err
}

func contradicts(observed, assumed map[string]any) bool {
	for name, value := range assumed {
		if own, known := observed[name]; known && !reflect.DeepEqual(asJSON(own), asJSON(value)) {
			return true
		}
	}
	return false
}

// asJSON is for values that came from JSON, or are as plain.
func asJSON(value any) (tree any) {
	text, _ := json.Marshal(value)
	_ = json.Unmarshal(text, &tree)
	return tree
}
