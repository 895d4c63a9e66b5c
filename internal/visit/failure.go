package visit

import (
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/undo"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// Failure is why a host did not get through its steps.
type Failure struct {
	// Host is the inventory's name, and Node is empty where the steps are the cluster's.
	Host string `json:"host,omitempty"`
	Node string `json:"node,omitempty"`
	// Doing names the steps under way.
	Doing string `json:"step,omitempty"`
	// Cause has the telling line first, and then any evidence.
	Cause string `json:"cause"`
	// Variables are those that ask for the change, and Limits those that say when to give up.
	Variables []string `json:"variables,omitempty"`
	Limits    []string `json:"limits,omitempty"`
	// RolledBack is true when the host runs what it ran before.
	RolledBack bool `json:"rolled_back"`
}

var limits = map[Part][]string{
	Drain: {"drain_timeout", "drain_retries", "drain_fallback_enabled"}, Return: {"refit_reboot_timeout"},
	Admit: {"refit_timeout"}, Uncordon: {"refit_timeout"}, Settle: {"refit_timeout", "refit_health_waive"},
}

// Explain describes the error that [Runner.Run] has returned.
func (r *Runner) Explain(err error) Failure {
	failure := Failure{Node: r.Node, Doing: r.Describe(r.At), Cause: err.Error(), Limits: limits[r.At], RolledBack: undo.IsDone(err)}
	if r.At != Apply {
		return failure
	}
	left := slices.DeleteFunc(r.componentSteps(), func(step plan.Step) bool {
		return slices.ContainsFunc(r.Done, func(done plan.Step) bool { return done.String() == step.String() })
	})
	// An error begins with its step, which is what the operator reads on the line before.
	for _, step := range left {
		for _, name := range []string{step.String(), plan.Step{Node: step.Node, Action: step.Action}.String()} {
			if cause, isOwn := strings.CutPrefix(failure.Cause, name+": "); isOwn {
				failure.Cause, left = cause, slices.DeleteFunc(slices.Clone(left), func(other plan.Step) bool { return !strings.HasPrefix(other.String(), name) && !feeds(other) })
				failure.Doing = Names(slices.DeleteFunc(slices.Clone(left), func(other plan.Step) bool { return other.Action != step.Action && other.Action != plan.ReplaceKubelet }))
			}
		}
	}
	telling, _, _ := strings.Cut(failure.Cause, "\n")
	failure.Variables = behind(left, telling)
	return failure
}

// feeds reports whether a step's changes only show when a later step starts something.
func feeds(step plan.Step) bool {
	return step.Action == plan.WriteFile || step.Action == plan.ConfigureKubelet || step.Action == plan.ReplaceKubelet
}

// behind names the variables of the changes that the cause quotes, or else of all.
func behind(steps []plan.Step, cause string) []string {
	var all, quoted []string
	for _, step := range steps {
		for _, change := range step.Changes {
			name := VariableOf(change)
			if name == "" && (change.Path == "kubelet" || change.Path == "image" && strings.HasPrefix(step.Subject, "kube-")) {
				name = "kube_version"
			}
			if all = append(all, name); strings.Contains(cause, strings.TrimLeft(change.Path, "-")) || len(change.After) > 3 && strings.Contains(cause, change.After) {
				quoted = append(quoted, name)
			}
		}
	}
	tidy := func(names []string) []string {
		return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return name == "" })
	}
	if quoted = tidy(quoted); len(quoted) > 0 {
		return quoted
	}
	return tidy(all)
}

// VariableOf names the one behind a change, or is "".
func VariableOf(change config.Change) string {
	return strings.Replace(change.Source, overlay.Withdrawn, " (deleted)", 1)
}
