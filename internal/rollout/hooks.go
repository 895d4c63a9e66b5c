package rollout

import (
	"maps"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/visit"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// HooksOf collects a host's hooks from its variables.
func HooksOf(s inventory.Settings) visit.Hooks {
	hooks := visit.Hooks{
		visit.BeforeDrain: s.HooksBeforeDrain, visit.WhileDrained: s.HooksWhileDrained, visit.BeforeUncordon: slices.Concat(s.PostUpgradeHooks, s.HooksBeforeUncordon),
		visit.AfterUncordon: s.HooksAfterUncordon, visit.BeforeWorkers: s.HooksBeforeWorkers,
	}
	maps.DeleteFunc(hooks, func(_ string, files []string) bool { return len(files) == 0 })
	return hooks
}

// hooksOf returns those of one visit to a kubelet. The ones around a drain are left out where pods stay, since they may reboot the node.
func (r *Run) hooksOf(member Member, v plan.Visit) visit.Hooks {
	onlyLast := r.placements[member.Name].owedHooks == visit.AfterUncordon &&
		!slices.ContainsFunc(v.Steps, func(step plan.Step) bool { return step.Action != plan.Uncordon && step.Action != plan.RunHooks })
	hooks := maps.Clone(member.Hooks)
	maps.DeleteFunc(hooks, func(point string, _ []string) bool {
		aroundDrain := point == visit.BeforeDrain || point == visit.WhileDrained
		return point == visit.BeforeWorkers || aroundDrain && !plan.Cordons(v.Steps...) || point == visit.BeforeUncordon && onlyLast
	})
	return hooks
}

func (r *Run) beforeWorkers(p plan.Plan, peers []string) []Round {
	member := r.Speaker()
	files := member.Hooks[visit.BeforeWorkers]
	if member.APIEndpoint == "" || len(files) == 0 {
		return nil
	}
	order := member.order(plan.KubeletsPass, p, peers)
	order.Node, order.Hooks = member.Name, visit.Hooks{visit.BeforeWorkers: files}
	return []Round{{Title: "Run the hooks before the workers", Pace: plan.AllAtOnce, Visits: []Visit{{member.InventoryName, order}}}}
}

// HookRun is one task file that a plan runs on one node.
type HookRun struct {
	Node  string `json:"node"`
	Point string `json:"point"`
	File  string `json:"file"`
}

// hookRuns lists those of the rounds, in order.
func hookRuns(rounds []Round) (runs []HookRun) {
	for _, round := range rounds {
		for _, each := range round.Visits {
			for _, point := range []string{visit.BeforeWorkers, visit.BeforeDrain, visit.WhileDrained, visit.BeforeUncordon, visit.AfterUncordon} {
				for _, file := range each.Hooks[point] {
					runs = append(runs, HookRun{each.Node, point, file})
				}
			}
		}
	}
	return runs
}

func describeHooks(runs []HookRun, m medium) []string {
	var all tally
	for _, run := range runs {
		all.add(strings.ReplaceAll(run.Point, "_", " ")+": "+run.File, run.Node)
	}
	return all.linesIn(m)
}
