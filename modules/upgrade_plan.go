package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/node"
	"github.com/kuberefit/kuberefit/internal/rollout"
	"github.com/kuberefit/kuberefit/pkg/module"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

type upgradePlanOptions struct {
	settingsOptions
	Observations json.RawMessage `json:"observations" module:"required"`
	Verify       json.RawMessage `json:"verify"`
	Unreachable  []string        `json:"unreachable"`
	Limited      bool            `json:"limited"`
	Forks        int             `json:"forks"`
}

var upgradePlanDefaults = upgradePlanOptions{settingsOptions: settingsDefaults}

type upgradePlanValues struct {
	Plan     rollout.Preview    `json:"plan"`
	Started  time.Time          `json:"started"`
	Summary  []string           `json:"summary"`
	Markdown string             `json:"markdown"`
	Stop     string             `json:"stop"`
	Hosts    rollout.Assignment `json:"hosts"`
	Writes   bool               `json:"writes"`
}

func upgradePlan(ctx context.Context, call *module.Call) (module.Result, error) {
	options := upgradePlanDefaults
	if err := call.Options(&options); err != nil {
		return module.Result{}, err
	}
	run, earlier, err := options.decode()
	if err != nil {
		return module.Result{}, err
	}
	planned, err := planRun(ctx, run)
	if err != nil {
		return module.Result{}, err
	}
	preview := run.Preview(planned)
	values := upgradePlanValues{Plan: preview, Started: time.Now(), Summary: preview.Lines(), Hosts: run.Assign(planned)}
	result := module.Result{Msg: fmt.Sprintf("%d steps", len(planned.Steps)), Values: &values}
	if options.Settings.PlanMarkdownFile != "" {
		values.Markdown = preview.Markdown()
	}
	switch refusals := rollout.Refusals(planned); {
	case earlier != nil && len(planned.Steps)+len(refusals) > 0:
		values.Stop = "Work remains after the run; run again."
	case earlier != nil:
		values.Summary = rollout.Report(earlier.Plan.Plan, time.Since(earlier.Started))
	case len(refusals) > 0:
		values.Stop = "Refused, and nothing in the cluster was changed: " + strings.Join(refusals, " | ")
	case options.Settings.FailOnDrift && preview.DriftError() != nil:
		values.Stop = fmt.Sprintf("refit_fail_on_drift is set, and %v.", preview.DriftError())
	}
	if call.CheckMode || values.Stop != "" {
		values.Hosts = rollout.NoAssignment()
	}
	values.Writes = len(values.Hosts.Verify)+len(values.Hosts.Record)+len(values.Hosts.Marks) > 0
	if call.CheckMode {
		// This task stands for the whole run, which ends here.
		result.Changed, result.Diffs = len(planned.Steps) > 0, []module.Diff{{Prepared: strings.Join(values.Summary, "\n") + "\n"}}
	}
	return result, nil
}

func planRun(ctx context.Context, run *rollout.Run) (plan.Plan, error) {
	var endpoints []string
	for _, member := range run.Members {
		endpoints = append(endpoints, member.APIEndpoint)
	}
	client, err := cluster.Connect(ctx, node.AdminConf, run.Settings.Timeout, endpoints...)
	if err != nil {
		return plan.Plan{}, err
	}
	// A rerun may come straight after a restart.
	const settling = 20 * time.Second
	for deadline := time.Now().Add(min(settling, run.Settings.Timeout)); ; time.Sleep(time.Second) {
		planned, err := run.CheckedPlan(ctx, client)
		if err != nil || !rollout.Unsettled(planned) || time.Now().After(deadline) {
			return planned, err
		}
	}
}

func (o upgradePlanOptions) decode() (run *rollout.Run, earlier *upgradePlanValues, err error) {
	run = &rollout.Run{Settings: o.Settings, Unreachable: o.Unreachable, Limited: o.Limited, Forks: o.Forks}
	err = json.Unmarshal(o.Observations, &run.Members)
	if slices.ContainsFunc(run.Members, func(m rollout.Member) bool {
		return m.Name == "" || m.ControlPlane != nil && (len(m.ControlPlane.Cluster.Nodes) != 1 || m.ControlPlane.Cluster.Nodes[0].ControlPlane == nil)
	}) {
		err = errors.New("one has no node")
	}
	if err != nil {
		return nil, nil, fmt.Errorf("observations must list the observation results of node_compare: %w", err)
	}
	if len(o.Verify) > 0 {
		if err := json.Unmarshal(o.Verify, &earlier); err != nil {
			return nil, nil, fmt.Errorf("verify must be an earlier result of this module: %w", err)
		}
	}
	return run, earlier, nil
}
