package rollout

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kuberefit/kuberefit/internal/visit/window"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// placement is what the cluster says about a member's Node.
type placement struct {
	zone   string
	cordon plan.Cordon
	// pending is true when it has the taint kuberefit.io/pending.
	pending bool
	// owedHooks is the point from which its hooks have yet to run, or "".
	owedHooks string
}

// arrangeWorkers keeps the schedule of a plan's workers, and returns the nodes with them in its order.
func (r *Run) arrangeWorkers(p plan.Plan, nodes []string) []string {
	r.schedule = r.scheduleOf(p)
	others := slices.DeleteFunc(slices.Clone(nodes), func(name string) bool { return r.schedule.Tickets[name].Host != "" })
	return append(others, r.schedule.Order...)
}

func (r *Run) scheduleOf(p plan.Plan) window.Schedule {
	due := map[string]bool{}
	for _, name := range p.Nodes(plan.KubeletsPass) {
		due[name] = true
	}
	var workers []window.Worker
	for _, m := range r.Members {
		if placed := r.placements[m.Name]; m.APIEndpoint == "" && !m.OnlyEtcd {
			workers = append(workers, window.Worker{
				Host: m.InventoryName, Node: m.Name, Zone: placed.zone, Rules: m.Window,
				Due: due[m.Name], Resumed: placed.cordon == plan.OwnCordon || placed.owedHooks != "", DrainSeconds: r.drainSeconds[m.Name],
			})
		}
	}
	return window.Arrange(workers)
}

// checkWindow warns of limits that will not be what the operator wrote.
func (r *Run) checkWindow() (found []plan.Finding) {
	warn := func(format string, args ...any) {
		found = append(found, plan.Finding{Check: plan.VariableCheck, Message: fmt.Sprintf(format, args...)})
	}
	if size := r.schedule.Size; r.Forks > 0 && r.Forks < size {
		warn("the window is %d workers, yet Ansible has %d forks and will run no more at once; add --forks %[1]d", size, r.Forks)
	}
	if r.schedule.Size <= 1 {
		return found
	}
	var zoneless []string
	for _, m := range r.Members {
		if r.schedule.Tickets[m.Name].Host != "" && m.Window.PerZone != "" && r.placements[m.Name].zone == "" {
			zoneless = append(zoneless, m.Name)
		}
	}
	if len(zoneless) > 0 {
		warn("refit_window_per_zone does not cover %s, for lack of the label topology.kubernetes.io/zone", nodeList(zoneless))
	}
	return found
}

// pendingDrains names the nodes that evicted pods should avoid. A lone drain needs no such hint, nor does a cordoned node.
func (r *Run) pendingDrains(p plan.Plan) map[string]bool {
	pending, drains := map[string]bool{}, 0
	for _, step := range p.Steps {
		if step.Action == plan.Drain {
			pending[step.Node], drains = r.placements[step.Node].cordon == "", drains+1
		}
	}
	if drains < 2 || !r.Steering.PreferDoneNodes {
		return nil
	}
	return pending
}

func describeSchedule(s *window.Schedule, m medium) []string {
	if s == nil {
		return nil
	}
	if s.OneAtATime != "" {
		return []string{"Workers go one at a time, since " + s.OneAtATime + " needs Ansible's linear strategy."}
	}
	pace := fmt.Sprintf("Workers go up to %d at a time", s.Size)
	switch {
	case s.Size == 1:
		pace = "Workers go one at a time"
	case s.Canary != "":
		pace = fmt.Sprintf("Workers go up to %d at a time, after %s alone", s.Size, s.Canary)
	}
	var limits tally
	for _, name := range slices.Sorted(maps.Keys(s.Limits)) {
		if s.Limits[name] < s.Size {
			limits.add(fmt.Sprint(s.Limits[name]), name)
		}
	}
	lines := []string{pace + "."}
	for _, limit := range limits.keys {
		lines = append(lines, fmt.Sprintf("At most %s at a time in %s%s.", limit, map[bool]string{true: "each of "}[len(limits.nodes[limit]) > 1], m.list(limits.nodes[limit])))
	}
	if s.Tolerance > 0 {
		lines = append(lines, "The run goes on after up to "+counted(s.Tolerance, "failed worker")+".")
	}
	return lines
}
