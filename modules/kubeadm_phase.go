package main

import (
	"context"
	"time"

	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/component/phase"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/pkg/module"
)

type kubeadmPhaseOptions struct {
	Phase      string        `json:"phase" module:"required"`
	Command    string        `json:"command" module:"choices=init|join|upgrade apply|upgrade node"`
	Config     string        `json:"config" module:"path"`
	Args       []string      `json:"args"`
	BinDir     string        `json:"bin_dir" module:"path"`
	Kubeconfig string        `json:"kubeconfig" module:"path"`
	Wait       bool          `json:"wait"`
	Timeout    time.Duration `json:"timeout"`
}

var kubeadmPhaseDefaults = kubeadmPhaseOptions{Command: "init", Kubeconfig: node.AdminConf, Wait: true, Timeout: inventory.DefaultTimeout}

func kubeadmPhase(ctx context.Context, call *module.Call) (module.Result, error) {
	options := kubeadmPhaseDefaults
	if err := call.Options(&options); err != nil {
		return module.Result{}, err
	}
	work, err := phase.Prepare(ctx, phase.Request{
		Options: controlplane.Options{Kubeconfig: options.Kubeconfig, Timeout: options.Timeout, Warn: call.Warn},
		Command: options.Command, Phase: options.Phase, ConfigPath: options.Config, BinDir: options.BinDir, Args: options.Args, Wait: options.Wait,
	})
	if err != nil {
		return module.Result{Values: newKubeadmValues(nil, err)}, err
	}
	defer work.Close()
	warnIfUntested(call, work.Tool)
	if !call.CheckMode {
		err = work.Run(ctx)
	}

	values := newKubeadmValues(work.Tool, err)
	result := module.Result{Changed: work.Changed, Msg: "nothing to do"}
	switch {
	case !work.Predicted:
		result.Msg = "kubeadm runs this phase as it is; what it changes is not known beforehand"
	case work.Changed:
		result.Msg = "changes:"
	}
	for _, item := range work.Items {
		result.Msg += " " + item.Name
		if len(item.Changes) > 0 {
			result.Diffs = append(result.Diffs, changesDiff(item.Name, item.Changes))
		}
		if item.Restart {
			values.Restarted = append(values.Restarted, item.Name)
		}
	}
	result.Values = values
	return result, err
}
