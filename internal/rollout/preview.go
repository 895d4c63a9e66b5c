package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/rollout/leftover"
	"github.com/kuberefit/kuberefit/internal/visit/window"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

const previewFormat = 1

// Preview is a plan with what an operator should know beside it. It is a stored format.
type Preview struct {
	Format int `json:"version"`
	// Cluster names it, Date is when it was observed, and Kuberefit is the release that planned.
	Cluster   string    `json:"cluster,omitempty"`
	Date      time.Time `json:"date,omitzero"`
	Kuberefit string    `json:"kuberefit,omitempty"`
	plan.Plan
	// Evictions counts the pods that are now on the nodes which will be drained, once for each drain.
	Evictions int      `json:"evictions,omitempty"`
	Estimate  Estimate `json:"estimate,omitzero"`
	// BackOut says how to. NoReturn, unless it is nil, is the step after which that takes a restore.
	BackOut  []string   `json:"back_out,omitempty"`
	NoReturn *plan.Step `json:"no_return,omitempty"`
	// Window is nil unless several workers have work.
	Window *window.Schedule `json:"window,omitempty"`
	// Avoided are the nodes that are tainted until their drains, so that evicted pods prefer the others.
	Avoided []string `json:"avoided,omitempty"`
	// Refusing are the nodes whose API servers restart, and refuse connections until they are ready.
	Refusing []string    `json:"refusing,omitempty"`
	Hooks    []HookRun   `json:"hooks,omitempty"`
	Drift    []NodeDrift `json:"drift,omitempty"`
	// Differences are the drift in what is left to Kubespray.
	Differences []NodeDifference `json:"differences,omitempty"`
	// Unexplained lists the flags that no variable accounts for.
	Unexplained     []string `json:"unexplained,omitempty"`
	LeftToKubespray []string `json:"left_to_kubespray,omitempty"`
}

// NodeDrift is a drift on one node.
type NodeDrift struct {
	Node string `json:"node"`
	controlplane.Drift
}

// NodeDifference is a difference as one node sees it.
type NodeDifference struct {
	Node string `json:"node"`
	leftover.Difference
}

// Preview completes a plan.
func (r *Run) Preview(p plan.Plan, rounds []Round) Preview {
	preview := Preview{Format: previewFormat, Plan: p, Hooks: hookRuns(rounds)}
	if len(p.Steps) > 0 {
		preview.Estimate = r.estimate(rounds)
	}
	for _, name := range nodesWith(p.Steps, plan.Drain) {
		preview.Evictions += r.evictions[name]
	}
	if preview.BackOut, preview.NoReturn = r.backOut(p); len(r.schedule.Order) > 1 {
		preview.Window = new(r.schedule)
	}
	pending := map[string]bool{}
	for _, hop := range p.Hops() {
		maps.Copy(pending, r.pendingDrains(hop))
	}
	preview.Avoided = slices.DeleteFunc(withoutRepeats(nodesWith(p.Steps, plan.Drain)), func(name string) bool { return !pending[name] })
	members := r.byName()
	preview.Refusing = slices.DeleteFunc(apiServerRestarts(p), func(name string) bool { return !members[name].RefusesUntilReady })
	var leftovers []string
	for _, member := range r.Members {
		leftovers, preview.Unexplained = append(leftovers, member.Leftovers...), append(preview.Unexplained, member.Unexplained...)
		for _, difference := range member.Differences {
			preview.Differences = append(preview.Differences, NodeDifference{member.Name, difference})
		}
		if member.ControlPlane == nil {
			continue
		}
		for _, drift := range member.ControlPlane.Drift {
			preview.Drift = append(preview.Drift, NodeDrift{member.Name, drift})
		}
	}
	slices.Sort(preview.Unexplained)
	preview.Unexplained = slices.Compact(preview.Unexplained)
	if len(leftovers) > 0 || slices.ContainsFunc(r.Members, func(m Member) bool { return m.KubesprayLayout() }) {
		preview.LeftToKubespray = inventory.DescribeLeftovers(leftovers)
	}
	return preview
}

// clusterName adds an address, since nearly every cluster has its installer's default name.
func (r *Run) clusterName() string {
	address := append(r.Peers(), "")[0]
	if seen := r.Speaker().ControlPlane; seen != nil && seen.ClusterName != "" {
		return seen.ClusterName + " at " + cmp.Or(seen.Endpoint, address)
	}
	return address
}

// Warnings returns the findings that do not block.
func Warnings(p plan.Plan) []string { return tallyFindings(warningsOf(p)).lines() }

// Refusals returns those that do. A cause comes first, and what only follows from it is left out.
func Refusals(p plan.Plan) []string { return tallyFindings(causes(p.Findings)).lines() }

func warningsOf(p plan.Plan) []plan.Finding {
	return slices.DeleteFunc(slices.Clone(p.Findings), func(f plan.Finding) bool { return f.Blocking })
}

// tallyFindings gives a finding that several nodes share only once.
func tallyFindings(findings []plan.Finding) *tally {
	var all tally
	for _, finding := range findings {
		node := finding.Node
		finding.Node = ""
		all.add(finding.String(), node)
	}
	return &all
}

// describeFindings only counts, on a screen, what a check has to say about ever more nodes and pods.
func describeFindings(findings []plan.Finding, m medium) []string {
	const mostWarnings, mostRefusals = 4, 12
	var kept []plan.Finding
	var rest tally
	place, counts := map[string]int{}, map[plan.Check]int{}
	for _, f := range findings {
		if f.Node != "" && place[f.Message] == 0 {
			counts[f.Check]++
			place[f.Message] = counts[f.Check]
		}
		if m == inDocument || place[f.Message] <= mostWarnings || f.Blocking && place[f.Message] <= mostRefusals {
			kept = append(kept, f)
		} else {
			rest.add(string(f.Check), f.Message)
		}
	}
	lines := tallyFindings(kept).linesIn(m)
	for _, check := range rest.keys {
		lines = append(lines, fmt.Sprintf("and %d more from this check; refit_plan_markdown_file gets them all [%s]", len(withoutRepeats(rest.nodes[check])), check))
	}
	return lines
}

// DriftError says how far the cluster is from the inventory, or is nil.
func (p Preview) DriftError() error {
	var distances []string
	if len(p.Steps) > 0 {
		distances = append(distances, fmt.Sprintf("the cluster is %d steps from the inventory", len(p.Steps)))
	}
	if len(p.Differences) > 0 {
		distances = append(distances, "what is left to Kubespray differs from the inventory: "+strings.Join(p.describeDifferences(onScreen), " | "))
	}
	if len(distances) == 0 {
		return nil
	}
	return errors.New(strings.Join(distances, ", and "))
}

func (p Preview) describeDifferences(m medium) []string {
	var all tally
	for _, d := range p.Differences {
		all.add(fmt.Sprintf("%s: inventory %s; running %s", d.Variable, m.value(d.Inventory), m.value(d.Running)), d.Node)
	}
	return all.linesIn(m)
}
