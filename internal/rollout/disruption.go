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

const bystanders = "a controller manager or scheduler that leads may also restart while its API server is away"

func disruption(steps []plan.Step) []string {
	var restarts, all tally
	drained, rebooted := map[string]int{}, map[string]int{}
	for _, step := range steps {
		switch step.Action {
		case plan.Drain:
			drained[step.Node]++
		case plan.Reboot:
			rebooted[step.Node]++
		}
		for _, process := range step.Restarts {
			restarts.add(step.Node, process)
		}
	}
	for _, node := range restarts.keys {
		var counts tally
		for _, process := range restarts.nodes[node] {
			counts.add(process, "")
		}
		var processes []string
		for _, process := range counts.keys {
			processes = append(processes, process+times(len(counts.nodes[process])))
		}
		line := "restart " + strings.Join(processes, ", ") + map[bool]string{true: "; drain", false: "; no drain"}[drained[node] > 0] + times(drained[node])
		if rebooted[node] > 0 {
			line += "; reboot" + times(rebooted[node])
		}
		if node == "" {
			line = "roll " + strings.Join(processes, ", ")
		}
		all.add(line, node)
		if slices.Contains(counts.keys, staticpod.APIServer) && !slices.Contains(counts.keys, staticpod.Scheduler) {
			all.add(bystanders, node)
		}
	}
	return all.lines()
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
func apiServerRestarts(steps []plan.Step) (nodes []string) {
	for _, step := range steps {
		if slices.Contains(step.Restarts, staticpod.APIServer) && !slices.Contains(nodes, step.Node) {
			nodes = append(nodes, step.Node)
		}
	}
	return nodes
}

// startingAPIServers says what clients will meet.
func (p Preview) startingAPIServers() []string {
	var all tally
	for _, node := range apiServerRestarts(p.Steps) {
		line := "a starting API server may answer 403, since refit_refuse_until_ready is false"
		if slices.Contains(p.Refusing, node) {
			line = "a starting API server refuses other hosts until it is ready"
		}
		all.add(line, node)
	}
	return all.lines()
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

func describeLeaders(steps []plan.Step) (lines []string) {
	leaders := firstToLead(steps)
	for _, node := range slices.Sorted(maps.Keys(leaders)) {
		lines = append(lines, node+": the new "+strings.Join(leaders[node], " and ")+" must lead before the run goes on, so a leader on another node restarts")
	}
	return lines
}
