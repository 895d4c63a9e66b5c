package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/controlplane"
	"github.com/kuberefit/kuberefit/internal/node"
	"github.com/kuberefit/kuberefit/internal/rollout"
	"github.com/kuberefit/kuberefit/pkg/module"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// planFormat is the version of the plan as a file.
const planFormat = 1

type upgradePlanOptions struct {
	settingsOptions
	Nodes        json.RawMessage `json:"nodes" module:"required"`
	Observations json.RawMessage `json:"observations"`
	MustBeEmpty  bool            `json:"must_be_empty"`
}

var upgradePlanDefaults = upgradePlanOptions{settingsOptions: settingsDefaults}

type planFile struct {
	Format int `json:"version"`
	plan.Plan
}

type upgradePlanValues struct {
	Plan    planFile           `json:"plan"`
	Summary []string           `json:"summary"`
	Hosts   rollout.Assignment `json:"hosts"`
}

func upgradePlan(ctx context.Context, call *module.Call) (module.Result, error) {
	options := upgradePlanDefaults
	if err := call.Options(&options); err != nil {
		return module.Result{}, err
	}
	members, observations, err := options.decode()
	if err != nil {
		return module.Result{}, err
	}
	var endpoints []string
	for _, member := range members {
		endpoints = append(endpoints, member.APIEndpoint)
	}
	client, err := cluster.Connect(ctx, node.AdminConf, options.Settings.Timeout, endpoints...)
	if err != nil {
		return module.Result{}, err
	}
	observed, err := rollout.Observe(ctx, client, observations)
	if err != nil {
		return module.Result{}, err
	}
	planned, err := rollout.Plan(observed, members, observations, options.Settings)
	if err != nil {
		return module.Result{}, err
	}
	for _, warning := range rollout.Warnings(planned) {
		call.Warn("%s", warning)
	}
	if err := planned.Err(); err != nil {
		return module.Result{}, fmt.Errorf("refused, and nothing in the cluster was changed:\n%w", err)
	}

	values := upgradePlanValues{Plan: planFile{planFormat, planned}, Summary: rollout.Summary(planned), Hosts: rollout.Assign(planned, members)}
	result := module.Result{Msg: fmt.Sprintf("%d steps", len(planned.Steps)), Values: values}
	if call.CheckMode {
		// This task stands for the whole run, which ends here.
		values.Hosts = rollout.Assign(plan.Plan{}, members)
		result.Changed, result.Diffs, result.Values = len(planned.Steps) > 0, stepDiffs(planned.Steps), values
	}
	if options.MustBeEmpty && len(planned.Steps) > 0 {
		err = errors.New("work remains after the run; run again:\n" + strings.Join(values.Summary, "\n"))
	}
	return result, err
}

func (o upgradePlanOptions) decode() (members []rollout.Member, observations []controlplane.Observation, err error) {
	if err := json.Unmarshal(o.Nodes, &members); err != nil {
		return nil, nil, fmt.Errorf("nodes must list the node results of node_info: %w", err)
	}
	if len(o.Observations) > 0 {
		err = json.Unmarshal(o.Observations, &observations)
	}
	for _, observation := range observations {
		if nodes := observation.Cluster.Nodes; len(nodes) != 1 || nodes[0].ControlPlane == nil {
			err = errors.New("one has no node")
		}
	}
	if err != nil {
		return nil, nil, fmt.Errorf("observations must list the observation results of control_plane_info: %w", err)
	}
	return members, observations, nil
}
