package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/node"
	"github.com/kuberefit/kuberefit/internal/nodemarks"
	"github.com/kuberefit/kuberefit/pkg/module"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

type nodeMarksOptions struct {
	settingsOptions
	Nodes json.RawMessage `json:"nodes" module:"required"`
	Peers []string        `json:"peers"`
}

var nodeMarksDefaults = nodeMarksOptions{settingsOptions: settingsDefaults}

func nodeMarks(ctx context.Context, call *module.Call) (module.Result, error) {
	options := nodeMarksDefaults
	if err := call.Options(&options); err != nil {
		return module.Result{}, err
	}
	var requests map[string]nodemarks.Request
	if err := json.Unmarshal(options.Nodes, &requests); err != nil {
		return module.Result{}, fmt.Errorf("nodes must be the hosts.marks result of upgrade_plan: %w", err)
	}
	client, err := cluster.Connect(ctx, node.AdminConf, options.Settings.Timeout, options.Peers...)
	if err != nil {
		return module.Result{}, err
	}
	var updates map[string]nodemarks.Update
	err = aloneWhileLocked(ctx, call, client, options.Settings.RunID, func(ctx context.Context) (err error) {
		updates, err = nodemarks.ReconcileAll(ctx, client, requests, call.CheckMode)
		return err
	})
	var steps []plan.Step
	var wrote bool
	for _, name := range slices.Sorted(maps.Keys(updates)) {
		update := updates[name]
		wrote = wrote || update.Needed()
		for _, step := range []plan.Step{{Action: plan.Label, Node: name, Changes: update.Labels}, {Action: plan.Taint, Node: name, Changes: update.Taints}} {
			if len(step.Changes) > 0 {
				steps = append(steps, step)
			}
		}
	}
	result, err := stepsResult(call, steps, nil, err)
	if result.Changed = wrote; wrote && len(steps) == 0 {
		result.Msg = "the record of what the variables own, or of the drains to come"
	}
	return result, err
}
