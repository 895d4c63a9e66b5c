package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/component/nodetaint"
	"github.com/kuberefit/kuberefit/pkg/module"
	"github.com/kuberefit/kuberefit/pkg/taint"
)

type nodeTaintOptions struct {
	Name         string        `json:"name" module:"required"`
	Taints       []taintOption `json:"taints"`
	State        string        `json:"state" module:"choices=present|absent"`
	Kubeconfig   string        `json:"kubeconfig" module:"path"`
	ControlPlane *bool         `json:"control_plane"`
	Prune        bool          `json:"prune"`
}

var nodeTaintDefaults = nodeTaintOptions{State: "present", Kubeconfig: "/etc/kubernetes/admin.conf"}

func nodeTaint(ctx context.Context, call *module.Call) (module.Result, error) {
	options := nodeTaintDefaults
	if err := call.Options(&options); err != nil {
		return module.Result{}, err
	}
	request, err := options.request()
	if err != nil {
		return module.Result{}, err
	}
	client, err := kube.Connect(options.Kubeconfig)
	if err != nil {
		return module.Result{}, err
	}
	reconcile := nodetaint.Reconcile
	if call.CheckMode {
		reconcile = nodetaint.Preview
	}
	outcome, err := reconcile(ctx, client, options.Name, request)
	if err != nil {
		return module.Result{}, err
	}
	return taintResult(options.Name, outcome), nil
}

func (o nodeTaintOptions) request() (taint.Request, error) {
	absent := o.State == "absent"
	if absent && o.Prune {
		return taint.Request{}, errors.New("prune needs state=present, where taints lists the ones to keep")
	}
	request := taint.Request{ControlPlane: o.ControlPlane, Prune: o.Prune}
	for _, option := range o.Taints {
		edit, err := option.edit(absent)
		if err != nil {
			return taint.Request{}, err
		}
		request.Edits = append(request.Edits, edit)
	}
	return request, request.Validate()
}

// taintOption is a string in kubectl's syntax, or else a map.
type taintOption struct {
	spec   string
	fields taint.Edit
}

func (o *taintOption) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &o.spec) == nil {
		return nil
	}
	var fields struct {
		Key    string
		Value  any
		Effect corev1.TaintEffect
		// Accepted, so that the taints which the module returns can be passed back to it.
		TimeAdded string
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	decoder.UseNumber()
	if decoder.Decode(&fields) != nil {
		return fmt.Errorf("a taint is a string such as key=value:NoSchedule, or a map of key, value and effect, not %s", data)
	}
	o.fields = taint.Edit{Key: fields.Key, Effect: fields.Effect}
	if fields.Value != nil {
		o.fields.Value = fmt.Sprint(fields.Value)
	}
	return nil
}

func (o taintOption) edit(remove bool) (taint.Edit, error) {
	if o.spec == "" {
		o.fields.Remove = remove
		return o.fields, nil
	}
	if remove {
		return taint.Parse(strings.TrimSuffix(strings.TrimSpace(o.spec), "-") + "-")
	}
	return taint.Parse(o.spec)
}

func taintResult(name string, outcome nodetaint.Outcome) module.Result {
	result := module.Result{
		Changed:  outcome.Changed,
		Verbatim: true,
		Msg:      name + ": the taints are as requested",
		Values:   map[string]any{"taints": append([]corev1.Taint{}, outcome.After.Taints...)},
	}
	if !outcome.Changed {
		return result
	}
	before, after := nodetaint.Specs(outcome.Before.Taints), nodetaint.Specs(outcome.After.Taints)
	header := "taints of node " + name
	var changes []string
	for _, spec := range after {
		if !slices.Contains(before, spec) {
			changes = append(changes, "add "+spec)
		}
	}
	for _, spec := range before {
		if !slices.Contains(after, spec) {
			changes = append(changes, "remove "+spec)
		}
	}
	if len(changes) == 0 {
		before, after = nodetaint.Specs(outcome.Before.Owned), nodetaint.Specs(outcome.After.Owned)
		header, changes = header+" that may be pruned", []string{"record which taints may be pruned"}
	}
	result.Msg = name + ": " + strings.Join(changes, ", ")
	result.Diffs = []module.Diff{{Header: header, Before: strings.Join(append(before, ""), "\n"), After: strings.Join(append(after, ""), "\n")}}
	return result
}
