package rollout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/pkg/plan"
)

// Summary returns a plan as lines of text. Nodes with the same steps are listed together.
func Summary(p plan.Plan) []string {
	lines := []string{fmt.Sprintf("Kubernetes %s -> %s", p.From, p.To)}
	if p.From == p.To {
		lines[0] = "Kubernetes stays at " + p.To.String()
	}
	if len(p.Steps) == 0 {
		lines = append(lines, "Nothing to do.")
	}
	for _, pass := range []plan.Pass{plan.StagePass, plan.ControlPlanePass, plan.AddonsPass, plan.KubeletsPass} {
		for _, group := range fold(p.Steps, pass) {
			lines = append(lines, strings.TrimSuffix(fmt.Sprintf("%s: %s", pass, strings.Join(group.nodes, ", ")), ": "))
			lines = append(lines, group.lines...)
		}
	}
	return lines
}

// Warnings returns the findings that do not block.
func Warnings(p plan.Plan) []string {
	var warnings []string
	for _, finding := range p.Findings {
		if !finding.Blocking {
			warnings = append(warnings, finding.String())
		}
	}
	return warnings
}

type group struct {
	nodes, lines []string
}

// fold merges neighbours only, so that the order of the nodes still shows.
func fold(steps []plan.Step, pass plan.Pass) []group {
	var each []group
	for _, step := range steps {
		if step.Pass != pass {
			continue
		}
		if len(each) == 0 || each[len(each)-1].nodes[0] != step.Node {
			each = append(each, group{nodes: []string{step.Node}})
		}
		last := &each[len(each)-1]
		last.lines = append(last.lines, describe(step)...)
	}
	var folded []group
	for _, next := range each {
		if last := len(folded) - 1; last >= 0 && slices.Equal(folded[last].lines, next.lines) {
			folded[last].nodes = append(folded[last].nodes, next.nodes...)
		} else {
			folded = append(folded, next)
		}
	}
	return folded
}

func describe(step plan.Step) []string {
	step.Node = ""
	lines := []string{fmt.Sprintf("  %s: %s", step, step.Reason)}
	// A new kubeadm respells probes and ports; those lines would bury the ones that matter.
	var minor []string
	for _, change := range step.Changes {
		if field, _, _ := strings.Cut(change.Path, "."); step.Action == plan.Restart && (strings.HasSuffix(field, "Probe") || field == "ports") {
			minor = append(minor, field)
			continue
		}
		lines = append(lines, "      "+change.String())
	}
	if len(minor) > 0 {
		lines = append(lines, "      also: "+strings.Join(slices.Compact(minor), ", ")+" (see --diff)")
	}
	for _, image := range step.Images {
		lines = append(lines, "      "+image)
	}
	if len(step.Restarts) > 1 {
		lines = append(lines, "      restarts "+strings.Join(step.Restarts, ", "))
	}
	return lines
}
