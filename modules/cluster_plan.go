package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/kuberefit/kuberefit/internal/rollout"
	"github.com/kuberefit/kuberefit/internal/visit"
	"github.com/kuberefit/kuberefit/pkg/module"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

type clusterPlanOptions struct {
	// Observations are JSON texts, since thousands of trees would take far more memory. They are masked already.
	Observations []string               `json:"observations" module:"required,public"`
	Unreachable  []string               `json:"unreachable"`
	Limited      bool                   `json:"limited"`
	Forks        int                    `json:"forks"`
	Approved     *string                `json:"approved" module:"public"`
	Course       parcel[rollout.Course] `json:"course"`
	// Dead names the runs that the controller knows to have died, and this one.
	Dead []string `json:"dead"`
	// Documents asks for the plan as "json" and as "markdown".
	Documents []string `json:"documents" module:"choices=json|markdown"`
	// Kuberefit is the collection's release, which the documents name.
	Kuberefit string `json:"kuberefit"`
}

type clusterPlanValues struct {
	Summary   []string               `json:"summary"`
	Documents map[string]any         `json:"documents"`
	Rounds    []roundValues          `json:"rounds"`
	Course    parcel[rollout.Course] `json:"course"`
	Stop      string                 `json:"stop"`
	Begins    bool                   `json:"begins"`
	// Refused is true when the summary has the reasons for Stop.
	Refused bool `json:"refused"`
}

type roundValues struct {
	Title    string        `json:"title"`
	Pace     plan.Pace     `json:"pace"`
	Visits   []visitValues `json:"visits,omitempty"`
	Observes []string      `json:"observes,omitempty"`
	Relayed  bool          `json:"relayed,omitempty"`
}

type visitValues struct {
	Host  string               `json:"host"`
	Order parcel[visit.Order]  `json:"order"`
	Calls parcel[[]visit.Call] `json:"calls"`
}

func clusterPlan(ctx context.Context, call *module.Call) (module.Result, error) {
	var options clusterPlanOptions
	if err := call.Options(&options); err != nil {
		return module.Result{}, err
	}
	run, err := options.decode()
	if err != nil {
		return module.Result{}, err
	}
	decision, err := run.Decide(options.Course.value, func(unsettled func(plan.Plan) bool) (plan.Plan, error) { return run.SettledPlan(ctx, unsettled) })
	if err != nil {
		return module.Result{}, err
	}
	values := clusterPlanValues{Documents: map[string]any{}, Course: wrap(decision.Course), Stop: decision.Stop, Begins: decision.Begins}
	result := module.Result{Msg: "no plan to show", Values: &values}
	if preview := decision.Preview; preview != nil {
		result.Msg, values.Summary = fmt.Sprintf("%d steps", len(preview.Steps)), preview.Lines()
		values.Refused = preview.Err() != nil && !decision.Course.Verifies
		if slices.Contains(options.Documents, "json") {
			values.Documents["json"] = preview
		}
		if slices.Contains(options.Documents, "markdown") {
			values.Documents["markdown"] = preview.Markdown()
		}
		if call.CheckMode { // This task stands for the whole run, which ends here.
			result.Changed, decision.Rounds = len(preview.Steps) > 0, nil
		}
	}
	for _, round := range decision.Rounds {
		each := roundValues{Title: round.Title, Pace: round.Pace, Observes: round.Observes, Relayed: round.Relayed}
		for _, v := range round.Visits {
			each.Visits = append(each.Visits, visitValues{v.Host, wrap(v.Order), wrap(v.Calls())})
		}
		values.Rounds = append(values.Rounds, each)
	}
	return result, nil
}

func (o clusterPlanOptions) decode() (*rollout.Run, error) {
	verifies := o.Course.value != nil && o.Course.value.Verifies
	run := &rollout.Run{Members: make([]rollout.Member, len(o.Observations)), Unreachable: o.Unreachable, Limited: o.Limited || verifies, Forks: o.Forks, Approved: o.Approved, Dead: o.Dead, Release: o.Kuberefit}
	for i, text := range o.Observations {
		m := &run.Members[i]
		if json.Unmarshal([]byte(text), m) != nil || m.Name == "" || m.ControlPlane != nil && (len(m.ControlPlane.Cluster.Nodes) != 1 || m.ControlPlane.Cluster.Nodes[0].ControlPlane == nil) {
			return nil, errors.New("observations must list the observation results of node_observe")
		}
	}
	if len(run.Members) == 0 {
		return nil, errors.New("there is no host to plan for")
	}
	run.Steering = run.Speaker().Steering
	return run, nil
}
