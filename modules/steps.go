package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/host/command"
	"github.com/kuberefit/kuberefit/internal/host/kubeadm"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/module"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// kubeadmValues are what a command task would have returned.
type kubeadmValues struct {
	Restarted []string `json:"restarted"`
	RC        int      `json:"rc"`
	Stdout    string   `json:"stdout"`
	Stderr    string   `json:"stderr"`
}

func newKubeadmValues(tool *kubeadm.Tool, failure error) kubeadmValues {
	var output command.Output
	if tool != nil {
		output = tool.Output
	}
	// A task that tests rc must not take our own failure for a success.
	if failure != nil && output.Code == 0 {
		output.Code = 1
	}
	return kubeadmValues{Restarted: []string{}, RC: output.Code, Stdout: output.Stdout, Stderr: output.Stderr}
}

func warnIfUntested(call *module.Call, tool *kubeadm.Tool) {
	if warning := kubeadm.Untested(tool.Version); warning != "" {
		call.Warn("%s", warning)
	}
}

type stepValues struct {
	kubeadmValues
	Steps []string `json:"steps"`
}

// stepsResult reports the steps that were done, or in check mode would be.
func stepsResult(call *module.Call, steps []plan.Step, tool *kubeadm.Tool, failure error) (module.Result, error) {
	values := stepValues{kubeadmValues: newKubeadmValues(tool, failure), Steps: []string{}}
	for _, step := range steps {
		values.Steps = append(values.Steps, step.String())
		for _, process := range step.Restarts {
			if !slices.Contains(values.Restarted, process) {
				values.Restarted = append(values.Restarted, process)
			}
		}
	}
	result := module.Result{Changed: len(steps) > 0, Msg: "nothing to do", Diffs: stepDiffs(steps), Values: values}
	if result.Changed {
		result.Msg = fmt.Sprintf("%s: %s", map[bool]string{true: "would do", false: "done"}[call.CheckMode], strings.Join(values.Steps, "; "))
	}
	return result, failure
}

// stepDiffs shows a change that several nodes share only once.
func stepDiffs(steps []plan.Step) []module.Diff {
	type shared struct {
		step  plan.Step
		nodes []string
	}
	var all []shared
	for _, step := range steps {
		at := slices.IndexFunc(all, func(s shared) bool {
			return s.step.Action == step.Action && s.step.Subject == step.Subject && slices.Equal(s.step.Changes, step.Changes)
		})
		if at >= 0 {
			all[at].nodes = append(all[at].nodes, step.Node)
		} else if len(step.Changes) > 0 {
			all = append(all, shared{step, []string{step.Node}})
		}
	}
	var diffs []module.Diff
	for _, s := range all {
		s.step.Node = strings.Join(s.nodes, ", ")
		diffs = append(diffs, changesDiff(s.step.String(), s.step.Changes))
	}
	return diffs
}

func changesDiff(header string, changes []config.Change) module.Diff {
	diff := module.Diff{Header: header}
	for _, change := range changes {
		if change.Before != "" {
			diff.Before += change.Path + ": " + change.Before + "\n"
		}
		if change.After != "" {
			diff.After += change.Path + ": " + change.After + "\n"
		}
		if change.Before == change.After { // Both are masked.
			diff.After += "# " + change.Path + " has a new value\n"
		}
	}
	return diff
}
