package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/mask"
)

// Excess is a part of the remaining work that a plan does not have.
type Excess struct {
	Step Step
	// What is the change or the restart, or empty when the plan lacks the whole step.
	What string
}

// String names the step, and what about it was not planned.
func (e Excess) String() string {
	if e.What == "" {
		return fmt.Sprintf("%s (%s)", e.Step, e.Step.Reason)
	}
	return fmt.Sprintf("%s (%s)", e.Step, e.What)
}

// tidying lists the actions that change no setting and stop nothing, and that an interrupted plan may leave to do.
var tidying = []Action{RenewExpired, Start, Stage, SnapshotEtcd, SnapshotRaft, CheckUpgrade, FinishReboot, RunHooks, Uncordon}

// Beyond returns what the remaining steps would change or disturb that the planned ones do not. It returns nothing for
// what an interruption leaves of a plan, even where another node now goes first. Two secrets cannot be told apart.
func Beyond(remaining, planned []Step) []Excess {
	byName, restarted := map[string][]config.Change{}, map[[2]string]bool{}
	for _, step := range planned {
		for _, name := range step.standsFor() {
			byName[name] = append(byName[name], step.Changes...)
		}
		for _, process := range step.Restarts {
			restarted[[2]string{step.Node, process}] = true
		}
	}
	var excesses []Excess
	for _, step := range remaining {
		permitted, found := byName[step.standsFor()[0]]
		onlyRestarts := len(step.Changes) == 0 && slices.Contains([]Action{Restart, RestartKubelet, UpdateAddon, UpdateRuntime}, step.Action)
		unplanned := slices.DeleteFunc(slices.Clone(step.Restarts), func(process string) bool { return restarted[[2]string{step.Node, process}] })
		switch {
		case slices.Contains(tidying, step.Action):
		case !found && (!onlyRestarts || len(unplanned) > 0):
			excesses = append(excesses, Excess{Step: step})
		case len(unplanned) > 0:
			excesses = append(excesses, Excess{step, "it restarts " + strings.Join(unplanned, ", ")})
		default:
			for _, change := range step.Changes {
				if !slices.ContainsFunc(permitted, func(planned config.Change) bool { return covers(planned, change) }) {
					excesses = append(excesses, Excess{step, change.String()})
				}
			}
		}
	}
	return excesses
}

// standsFor returns the step's name, followed by those of the steps that it also permits.
func (s Step) standsFor() []string {
	anywhere, other := s, s
	anywhere.Node = ""
	switch s.Action {
	case UploadConfig:
		return []string{anywhere.String()}
	case UpgradeApply:
		other.Action = UpgradeNode
		return []string{anywhere.String(), other.String()}
	case Drain:
		other.Action = CordonNode
		return []string{s.String(), other.String()}
	}
	return []string{s.String()}
}

func covers(planned, change config.Change) bool {
	return planned.Path == change.Path && (planned.After == change.After || strings.Contains(planned.After, mask.Hidden))
}
