package rollout

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

func visitsOf(p plan.Plan) (visits [][]plan.Step) {
	for _, round := range p.Rounds {
		for _, each := range round.Visits {
			visits = append(visits, each.Steps)
		}
	}
	return visits
}

// restarts has, by node, a process for each time that it restarts. The addons have the node "".
type restarts struct{ tally }

func restartsIn(visits [][]plan.Step) (all restarts) {
	for _, steps := range visits {
		for _, process := range slices.Concat(restartsOfVisit(steps)...) {
			all.add(steps[0].Node, process)
		}
	}
	return all
}

// restartsOfVisit returns the processes that restart together. The runtime and a reboot each have a restart of their own, and the other steps share one.
func restartsOfVisit(steps []plan.Step) (groups [][]string) {
	shared := -1
	for _, step := range steps {
		switch {
		case len(step.Restarts) == 0:
		case step.Action == plan.UpdateRuntime || step.Action == plan.Reboot:
			groups = append(groups, step.Restarts)
		case shared < 0:
			shared, groups = len(groups), append(groups, step.Restarts)
		default:
			groups[shared] = withoutRepeats(slices.Concat(groups[shared], step.Restarts))
		}
	}
	return groups
}

// of returns a node for each restart of a process.
func (r restarts) of(process string) (nodes []string) {
	for _, node := range r.keys {
		for _, each := range r.nodes[node] {
			if each == process {
				nodes = append(nodes, node)
			}
		}
	}
	return nodes
}

// disruptionByNode says what steps do to each node.
func disruptionByNode(restarted restarts, steps []plan.Step, m medium) []string {
	var all, drains, reboots tally
	for _, node := range nodesWith(steps, plan.Drain) {
		drains.add(node, "")
	}
	for _, node := range nodesWith(steps, plan.Reboot) {
		reboots.add(node, "")
	}
	for _, node := range restarted.keys {
		var counts tally
		for _, process := range restarted.nodes[node] {
			counts.add(process, "")
		}
		var processes []string
		for _, process := range counts.keys {
			processes = append(processes, process+times(len(counts.nodes[process])))
		}
		if node == "" {
			all.add("roll out "+strings.Join(processes, ", "), node)
			continue
		}
		line := "restart " + strings.Join(processes, ", ") + "; no drain"
		if count := len(drains.nodes[node]); count > 0 {
			line = "restart " + strings.Join(processes, ", ") + "; drain" + times(count)
		}
		if count := len(reboots.nodes[node]); count > 0 {
			line += "; reboot" + times(count)
		}
		all.add(line, node)
	}
	return all.linesIn(m)
}

func times(count int) string {
	switch {
	case count > 2:
		return fmt.Sprintf(" (%d times)", count)
	case count == 2:
		return " (twice)"
	}
	return ""
}

// apiServerRestarts names each node whose API server restarts, once.
func apiServerRestarts(p plan.Plan) []string {
	return withoutRepeats(restartsIn(visitsOf(p)).of(staticpod.APIServer))
}

// describeDisruption adds what clients and the other components will meet.
func (p Preview) describeDisruption(m medium) []string {
	restarted := restartsIn(visitsOf(p.Plan))
	var notes tally
	for _, node := range apiServerRestarts(p.Plan) {
		if slices.Contains(p.Refusing, node) {
			notes.add("a starting API server refuses connections from other hosts until it is ready", node)
		} else {
			notes.add("a starting API server may answer 403, since refit_refuse_until_ready is false", node)
		}
		if !slices.Contains(restarted.nodes[node], staticpod.Scheduler) {
			notes.add("a controller manager or scheduler that is the leader may also restart while its API server is unavailable", node)
		}
	}
	leaders := firstToLead(p.Steps)
	for _, node := range slices.Sorted(maps.Keys(leaders)) {
		notes.add("the new "+strings.Join(leaders[node], " and ")+" must become the leader before the run goes on, so a leader on another node restarts", node)
	}
	lines := append(disruptionByNode(restarted, p.Steps, m), notes.linesIn(m)...)
	if len(p.Avoided) > 0 {
		lines = append(lines, "Nodes that will be drained get the taint kuberefit.io/pending, so that evicted pods avoid them.")
	}
	return lines
}

// firstToLead returns, for the first node that changes the controller manager or the scheduler, which of them it changes.
func firstToLead(steps []plan.Step) map[string][]string {
	leaders, chosen := map[string][]string{}, map[string]bool{}
	for _, step := range steps {
		if controlplane.ChangesController(step) && !chosen[step.Subject] {
			leaders[step.Node], chosen[step.Subject] = append(leaders[step.Node], step.Subject), true
		}
	}
	return leaders
}
