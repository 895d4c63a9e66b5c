package main

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/rollout"
	"github.com/kuberefit/kuberefit/internal/status"
	"github.com/kuberefit/kuberefit/pkg/module"
)

type clusterStatusOptions struct {
	// Part is "host" on every host, and then "report" on one.
	Part string `json:"part" module:"required,choices=host|report"`

	rollout.Variables
	// Assumed is as for node_observe. Unusable says why the host's variables are left out.
	Assumed  map[string]any `json:"assumed" module:"public"`
	Unusable string         `json:"unusable" module:"public"`

	// Hosts are the first part's answers as JSON texts, which are masked already.
	Hosts   []string        `json:"hosts" module:"public"`
	Silent  []status.Unread `json:"silent"`
	Limited bool            `json:"limited"`
	// Dead names the runs that the controller knows to have died.
	Dead []string `json:"dead"`
}

// clusterStatus fails only on its options, since a broken cluster is what it is there to describe.
func clusterStatus(ctx context.Context, call *module.Call) (module.Result, error) {
	options := clusterStatusOptions{Variables: rollout.Variables{Settings: inventory.Defaults()}}
	if err := call.Options(&options); err != nil {
		return module.Result{}, errors.New(strings.ReplaceAll(err.Error(), "option settings.", "variable "))
	}
	if options.Part == "report" {
		return options.report(ctx)
	}
	reader := status.Reader{Variables: options.Variables, Unusable: options.Unusable}
	if own := reader.Open(ctx); contradicts(own, options.Assumed) {
		return module.Result{Values: map[string]any{"context": own}}, nil
	}
	host := reader.Read(ctx)
	return module.Result{Values: map[string]any{"host": host, "rank": host.Rank()}}, nil
}

func (o clusterStatusOptions) report(ctx context.Context) (module.Result, error) {
	all := status.Status{Hosts: make([]status.Host, len(o.Hosts)), Unread: o.Silent, Limited: o.Limited, Dead: o.Dead}
	for i, text := range o.Hosts {
		if json.Unmarshal([]byte(text), &all.Hosts[i]) != nil {
			return module.Result{}, errors.New("hosts must list this module's answers for the part host")
		}
	}
	all.ReadCluster(ctx)
	return module.Result{Values: map[string]any{"lines": all.Lines()}}, nil
}
