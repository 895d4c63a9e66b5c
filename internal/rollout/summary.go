package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

func (p Preview) headline() string {
	if p.Nodes(plan.RepairPass) != nil {
		return "The control plane needs repair. The rest is planned once it has been repaired."
	}
	route := []string{p.From.String()}
	for _, hop := range p.Hops() {
		route = append(route, hop.To.String())
	}
	headline := "Kubernetes " + strings.Join(slices.Compact(route), " -> ") + "."
	if p.From == p.To {
		headline = fmt.Sprintf("Kubernetes stays at %s.", p.To)
		if slices.ContainsFunc(p.Steps, func(step plan.Step) bool {
			return step.Action == plan.ReplaceKubelet || step.Action == plan.UpgradeNode
		}) {
			headline = fmt.Sprintf("The upgrade to Kubernetes %s is unfinished.", p.To)
		}
	}
	switch {
	case p.Err() != nil:
		headline += " The run is refused."
	case len(p.Steps) == 0 && len(p.Differences) > 0:
		headline += " Nothing to do here, but what is left to Kubespray has drifted."
	case len(p.Steps) == 0:
		headline += " Nothing to do."
	}
	return headline
}

// summary is what someone who approves the change must know.
func (p Preview) summary(m medium) (lines []string) {
	if len(p.Steps) == 0 || p.Nodes(plan.RepairPass) != nil {
		return nil
	}
	add := func(label, text string) {
		if text != "" {
			lines = append(lines, label+": "+text+".")
		}
	}
	for _, loss := range securityLosses(p.Steps) {
		add("SECURITY", loss)
	}
	add("Other versions", otherVersions(p.Steps))
	add("Variables", strings.Join(p.summaryVariables(m), ", "))
	add("Nodes", p.summaryOfNodes())
	add("Pods", p.summaryOfPods())
	add("API servers", p.summaryOfAPIServers(m))
	add("Time", p.describeEstimate())
	return lines
}

func (p Preview) summaryVariables(m medium) []string {
	const most = 4
	names := withoutRepeats(strings.Split(strings.Join(VariablesOf(p.Steps), ", "), ", "))
	if m == onScreen && len(names) > most+1 {
		return append(names[:most-1], fmt.Sprintf("%s and %d more", names[most-1], len(names)-most))
	}
	return names
}

// otherVersions names what gets a new one beside Kubernetes, each with its last.
func otherVersions(steps []plan.Step) string {
	var all tally
	for _, step := range steps {
		for _, change := range step.Changes {
			name := cmp.Or(step.Subject, staticpod.Etcd)
			switch tag := cri.Tag(change.After); {
			case step.Action == plan.UpdateRuntime || step.Action == plan.InstallCrictl:
				all.add(change.Path, cmp.Or(tag, change.After))
			case change.Path == "version" && len(step.Restarts) > 0:
				all.add(name, change.After)
			case change.Path == "image" && tag != cri.Tag(change.Before) && change.Source != kubeVersion:
				all.add(name, cmp.Or(tag, change.After))
			}
		}
	}
	var versions []string
	for _, name := range all.keys {
		versions = append(versions, name+" goes to "+all.nodes[name][len(all.nodes[name])-1])
	}
	return strings.Join(versions, ", ")
}

// nodesWith returns the node of each step that has one of these actions.
func nodesWith(steps []plan.Step, action plan.Action) (nodes []string) {
	for _, step := range steps {
		if step.Action == action {
			nodes = append(nodes, step.Node)
		}
	}
	return nodes
}

func (p Preview) summaryOfNodes() string {
	var changed []string
	for _, step := range p.Steps {
		if step.Action != plan.Stage {
			changed = append(changed, step.Node)
		}
	}
	are := func(nodes []string, what string) string {
		switch count := len(withoutRepeats(nodes)); count {
		case 0:
			return "none is " + what
		case 1:
			return "1 is " + what
		default:
			return fmt.Sprintf("%d are %s", count, what)
		}
	}
	drains := nodesWith(p.Steps, plan.Drain)
	parts := []string{are(changed, "changed"), are(drains, "drained")}
	if len(drains) > len(withoutRepeats(drains)) {
		parts[1] += fmt.Sprintf(" (%d drains in all)", len(drains))
	}
	if cordons := nodesWith(p.Steps, plan.CordonNode); len(cordons) > 0 {
		parts = append(parts, are(cordons, "only cordoned"))
	}
	return strings.Join(parts, ", ") + " and " + are(nodesWith(p.Steps, plan.Reboot), "rebooted")
}

func (p Preview) summaryOfPods() string {
	if p.Evictions == 0 {
		return "none is evicted"
	}
	return counted(p.Evictions, "eviction") + ", counting the pods where they run now"
}

func (p Preview) summaryOfAPIServers(m medium) string {
	nodes := restartsIn(visitsOf(p.Plan)).of(staticpod.APIServer)
	switch distinct := withoutRepeats(nodes); len(distinct) {
	case 0:
		return "none restarts"
	case 1:
		return counted(len(nodes), "restart") + ", on " + distinct[0]
	default:
		return counted(len(nodes), "restart") + ", one at a time, on " + m.list(distinct)
	}
}
