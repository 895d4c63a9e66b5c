package rollout

import (
	"maps"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/inventory"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// The points at which the operator's task files run, in order. The playbook refers to these names.
const (
	beforeDrain    = "before_drain"
	whileDrained   = "while_drained"
	beforeUncordon = "before_uncordon"
	afterUncordon  = "after_uncordon"
	beforeWorkers  = "before_workers"
)

// Hooks maps a point to its task files.
type Hooks map[string][]string

// HooksOf collects a host's hooks from its variables.
func HooksOf(s inventory.Settings) Hooks {
	hooks := Hooks{
		beforeDrain: s.HooksBeforeDrain, whileDrained: s.HooksWhileDrained, beforeUncordon: slices.Concat(s.PostUpgradeHooks, s.HooksBeforeUncordon),
		afterUncordon: s.HooksAfterUncordon, beforeWorkers: s.HooksBeforeWorkers,
	}
	maps.DeleteFunc(hooks, func(_ string, files []string) bool { return len(files) == 0 })
	return hooks
}

// HookRun is one task file that a plan runs on one node.
type HookRun struct {
	Node  string `json:"node"`
	Point string `json:"point"`
	File  string `json:"file"`
}

// hookRuns lists them in order. Those around a drain are left out where pods stay, since they may reboot the node.
func (r *Run) hookRuns(p plan.Plan) []HookRun {
	emptied := map[string]bool{}
	for _, step := range p.Steps {
		emptied[step.Node] = emptied[step.Node] || step.Action == plan.Drain || step.Action == plan.CordonNode
	}
	var runs []HookRun
	add := func(member Member, points ...string) {
		for _, point := range points {
			for _, file := range member.Hooks[point] {
				runs = append(runs, HookRun{member.Name, point, file})
			}
		}
	}
	members, controlPlanes := r.byName(), r.controlPlanes()
	for _, name := range p.Nodes(plan.KubeletsPass) {
		if members[name].ControlPlane == nil && len(controlPlanes) > 0 {
			add(controlPlanes[0], beforeWorkers)
			controlPlanes = nil
		}
		if emptied[name] {
			add(members[name], beforeDrain, whileDrained)
		}
		add(members[name], beforeUncordon, afterUncordon)
	}
	return runs
}

func describeHooks(runs []HookRun) []string {
	var all tally
	for _, run := range runs {
		all.add(strings.ReplaceAll(run.Point, "_", " ")+": "+run.File, run.Node)
	}
	return all.lines()
}
