package plan

import (
	"slices"

	"github.com/kuberefit/kuberefit/pkg/version"
)

// Disruption is how much a step or a visit disturbs a node.
type Disruption string

// The disruptions, from the least.
const (
	NoDisruption      Disruption = "none"
	RestartDisruption Disruption = "restart"
	DrainDisruption   Disruption = "drain"
	RebootDisruption  Disruption = "reboot"
)

// DisruptionOf returns the greatest disruption among steps. A cordon counts as a drain.
func DisruptionOf(steps ...Step) Disruption {
	switch {
	case slices.ContainsFunc(steps, func(s Step) bool { return s.Action == Reboot }):
		return RebootDisruption
	case Cordons(steps...):
		return DrainDisruption
	case slices.ContainsFunc(steps, func(s Step) bool { return len(s.Restarts) > 0 }):
		return RestartDisruption
	}
	return NoDisruption
}

// Cordons reports whether steps take a node out of scheduling.
func Cordons(steps ...Step) bool {
	return slices.ContainsFunc(steps, func(s Step) bool { return s.Action == Drain || s.Action == CordonNode })
}

// Pace says how the visits of a round follow each other.
type Pace string

// The paces.
const (
	AllAtOnce  Pace = "all-at-once"
	OneAtATime Pace = "one-at-a-time"
	// Window starts the visits in their order, as many together as the caller's limits allow.
	Window Pace = "window"
)

// Visit is all the steps for one node at one time. A process restarts once in it, however many steps name it.
type Visit struct {
	// Node is empty for steps that only need the API, which any control-plane node can carry out.
	Node       string     `json:"node,omitempty"`
	Disruption Disruption `json:"disruption"`
	// Steps are left out of JSON, where [Plan.Steps] has them.
	Steps []Step `json:"-"`
}

// Round is visits that share a pass and a pace. A round ends before the next one starts.
type Round struct {
	Pass   Pass    `json:"pass"`
	Pace   Pace    `json:"pace"`
	Visits []Visit `json:"visits"`
	// Hop is that of its steps.
	Hop version.Version `json:"hop,omitzero"`
}

// add appends a step to the last visit, or opens the visit and the round that it needs.
func (p *Plan) add(step Step, pace Pace) { p.addTo(step.Pass, step, pace) }

func (p *Plan) addTo(pass Pass, step Step, pace Pace) {
	p.Steps = append(p.Steps, step)
	if last := len(p.Rounds) - 1; last < 0 || p.Rounds[last].Pass != pass || p.Rounds[last].Pace != pace || p.Rounds[last].Hop != step.Hop {
		p.Rounds = append(p.Rounds, Round{Pass: pass, Pace: pace, Hop: step.Hop})
	}
	round, node := &p.Rounds[len(p.Rounds)-1], step.Node
	if step.Pass == NodesPass {
		node = ""
	}
	if last := len(round.Visits) - 1; last < 0 || round.Visits[last].Node != node {
		round.Visits = append(round.Visits, Visit{Node: node, Disruption: NoDisruption})
	}
	visit := &round.Visits[len(round.Visits)-1]
	visit.Steps = append(visit.Steps, step)
	visit.Disruption = DisruptionOf(visit.Steps...)
}
