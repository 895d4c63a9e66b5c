package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/kuberefit/kuberefit/internal/binaries"
	"github.com/kuberefit/kuberefit/internal/controlplane"
	"github.com/kuberefit/kuberefit/pkg/module"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

type nodeStageOptions struct {
	settingsOptions
	Version version.Version `json:"version" module:"required"`
	Images  []string        `json:"images"`
}

var nodeStageDefaults = nodeStageOptions{settingsOptions: settingsDefaults}

func nodeStage(ctx context.Context, call *module.Call) (module.Result, error) {
	options := nodeStageDefaults
	if err := call.Options(&options); err != nil {
		return module.Result{}, err
	}
	return options.withMachine(ctx, call, nil, !call.CheckMode, func(machine *controlplane.Machine) (module.Result, error) {
		dir, discard, err := stageDir(call, options.Version)
		if err != nil {
			return module.Result{}, err
		}
		defer discard()
		source := options.Settings.Source(options.Version)
		var fetched bool
		if outdated := machine.Host.Outdated(source); len(outdated) > 0 {
			if _, fetched, err = binaries.Stage(ctx, dir, source, outdated...); err != nil {
				return module.Result{}, err
			}
		}
		pull := machine.Pull
		if call.CheckMode {
			pull = machine.Runtime.Missing
		}
		var pulled []string
		if options.Settings.PullImages {
			pulled, err = pull(ctx, options.Images)
		} else if missing, errMissing := machine.Runtime.Missing(ctx, options.Images); len(missing) > 0 || errMissing != nil {
			err = cmp.Or(errMissing, fmt.Errorf("download_container is false, and the node lacks %s; import them, or let them be pulled", strings.Join(missing, ", ")))
		}
		step := plan.Step{Node: machine.Host.Name, Action: plan.Stage}
		return module.Result{
			Changed: fetched || len(pulled) > 0,
			Msg:     strings.Join(append([]string{"the programs of " + options.Version.String()}, pulled...), ", "),
			Values:  map[string]any{"steps": []string{step.String()}, "pulled": append([]string{}, pulled...)},
		}, err
	})
}
