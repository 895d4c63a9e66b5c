// Package visit takes one host through its steps. Every kind of host and step goes through the one sequence of [Order.Calls].
package visit

import (
	"slices"
	"time"

	"github.com/kuberefit/kuberefit/internal/cluster/drain"
	"github.com/kuberefit/kuberefit/internal/component"
	"github.com/kuberefit/kuberefit/internal/visit/window"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// The points at which the operator's task files run, in order.
const (
	BeforeWorkers  = "before_workers"
	BeforeDrain    = "before_drain"
	WhileDrained   = "while_drained"
	BeforeUncordon = "before_uncordon"
	AfterUncordon  = "after_uncordon"
)

// Hooks maps a point to its task files.
type Hooks map[string][]string

// Wait is a prompt or, without one, a pause.
type Wait struct {
	Prompt string        `json:"prompt,omitempty"`
	Pause  time.Duration `json:"pause,omitempty"`
}

// Order is one host's share of a round.
type Order struct {
	component.Work
	// ControlPlane is true on a node that can make the API calls itself.
	ControlPlane bool `json:"control_plane,omitempty"`
	// Place says how far the run is with it, as in "worker 37 of 120". It is "" where hosts go all at once.
	Place string `json:"place,omitempty"`
	// Shared are steps of other visits that this one may find left to it.
	Shared []plan.Step `json:"shared,omitempty"`

	Drain drain.Options `json:"drain,omitzero"`
	// EvictsUnmanaged is true when the drain may delete a pod that no controller would bring back.
	EvictsUnmanaged bool `json:"evicts_unmanaged,omitempty"`
	// RebootTimeout is how long the host may take to come back.
	RebootTimeout time.Duration `json:"reboot_timeout,omitempty"`
	// Deadline, unless it is zero, is when the visit may no longer begin.
	Deadline time.Time `json:"deadline,omitzero"`
	// CopyTo is the controller's directory for a copy of the backup.
	CopyTo string `json:"copy_to,omitempty"`
	// Pending is true when the node has the taint of a node that will be drained.
	Pending bool `json:"pending,omitempty"`
	// Ticket is a worker's place in the window.
	Ticket window.Ticket `json:"ticket,omitzero"`
	Hooks  Hooks         `json:"hooks,omitempty"`
	Before Wait          `json:"before,omitzero"`
	After  Wait          `json:"after,omitzero"`
}

// Part is one stretch of the sequence.
type Part string

// The parts, in order. Abandon takes the place of the rest after a failure.
const (
	Check        Part = "check"
	Admit        Part = "admit"
	PauseBefore  Part = "pause-before"
	Drain        Part = "drain"
	OweHooks     Part = "owe-hooks"
	Apply        Part = "apply"
	Return       Part = "return"
	PauseAfter   Part = "pause-after"
	OweLastHooks Part = "owe-last-hooks"
	Uncordon     Part = "uncordon"
	Settle       Part = "settle"
	Leave        Part = "leave"
	Abandon      Part = "abandon"
)

// Call is parts that one run of the module carries out, and what Ansible does before the next.
type Call struct {
	Parts []Part `json:"parts"`
	// Delegated is true when it runs on the control-plane node that makes the API calls for the workers.
	Delegated bool `json:"delegated"`
	// Patience is how many seconds the host may be away before this call reaches it.
	Patience int      `json:"patience,omitempty"`
	Title    string   `json:"title"`
	Place    string   `json:"place"`
	Prompt   string   `json:"prompt,omitempty"`
	Hooks    []string `json:"hooks,omitempty"`
	// Backup names the one that the call completes, for which it needs the hosts' files. CopyTo is the order's.
	Backup string `json:"backup,omitempty"`
	CopyTo string `json:"copy_to,omitempty"`
}

func (c Call) interrupted() bool { return c.Prompt != "" || len(c.Hooks) > 0 }

// Calls returns the sequence, in as few calls as hooks, prompts and credentials allow.
func (o Order) Calls() []Call {
	s := sequence{Order: o}
	cordons, owes := plan.Cordons(o.Steps...), o.owesHooks()

	s.onHost(Check, cordons)
	// A repair may be what brings the API back.
	s.onAPI(Admit, o.Pass != plan.RepairPass && (o.ControlPlane || o.Pass != plan.StagePass && o.Pass != plan.KernelPass))
	s.hooks(BeforeWorkers)
	s.wait(o.Before, PauseBefore)
	s.hooks(BeforeDrain)
	s.onAPI(Drain, cordons)
	s.onAPI(OweHooks, len(o.Hooks[BeforeUncordon]) > 0)
	s.onAPI(OweLastHooks, owes && len(o.Hooks[BeforeUncordon]) == 0)
	s.hooks(WhileDrained)
	s.onHost(Apply, len(o.componentSteps()) > 0 || o.Record || o.Prune || o.Backup != "" || len(o.LabelsAndTaints) > 0)
	if o.has(plan.Reboot) {
		s.calls = append(s.calls, Call{Parts: []Part{Return}, Patience: max(1, int(o.RebootTimeout.Seconds()))})
	}
	s.wait(o.After, PauseAfter)
	s.hooks(BeforeUncordon)
	s.onAPI(OweLastHooks, len(o.Hooks[BeforeUncordon]) > 0 && len(o.Hooks[AfterUncordon]) > 0)
	s.onAPI(Uncordon, o.has(plan.Uncordon))
	s.hooks(AfterUncordon)
	s.onAPI(Settle, o.disturbsPods())
	s.onAPI(Leave, owes || o.isAnnounced() || o.Ticket.Host != "" || o.has(plan.RunHooks) || s.calls[len(s.calls)-1].interrupted())

	for i, call := range s.calls {
		if s.calls[i].Title, s.calls[i].Place = o.title(call.Parts), o.Place; o.Pass == plan.ProtectPass && slices.Contains(call.Parts, Apply) {
			s.calls[i].Backup, s.calls[i].CopyTo = o.Backup, o.CopyTo
		}
	}
	return s.calls
}

type sequence struct {
	Order
	calls []Call
}

func (s *sequence) onAPI(part Part, needed bool) { s.add(part, needed, !s.ControlPlane) }

func (s *sequence) onHost(part Part, needed bool) {
	s.add(part, needed, !s.ControlPlane && s.Pass == plan.NodesPass)
}

func (s *sequence) add(part Part, needed, delegated bool) {
	last := len(s.calls) - 1
	switch {
	case !needed:
	case last >= 0 && s.calls[last].Delegated == delegated && !s.calls[last].interrupted():
		s.calls[last].Parts = append(s.calls[last].Parts, part)
	default:
		s.calls = append(s.calls, Call{Parts: []Part{part}, Delegated: delegated})
	}
}

func (s *sequence) hooks(point string) {
	if files := s.Hooks[point]; len(files) > 0 {
		last := &s.calls[len(s.calls)-1]
		last.Hooks = append(last.Hooks, files...)
	}
}

func (s *sequence) wait(w Wait, pause Part) {
	switch {
	case w.Prompt != "":
		// Ansible prompts before it runs a call's hooks, so a prompt that follows hooks needs a call between.
		s.onAPI(pause, len(s.calls[len(s.calls)-1].Hooks) > 0)
		s.calls[len(s.calls)-1].Prompt = w.Prompt
	case w.Pause > 0:
		s.add(pause, true, s.calls[len(s.calls)-1].Delegated)
	}
}

// ownActions are those that the sequence carries out. All others are a component's.
var ownActions = []plan.Action{plan.CordonNode, plan.Drain, plan.RunHooks, plan.Uncordon}

func withoutOwn(steps []plan.Step) []plan.Step {
	return slices.DeleteFunc(slices.Clone(steps), func(step plan.Step) bool { return slices.Contains(ownActions, step.Action) })
}

func (o Order) componentSteps() []plan.Step { return withoutOwn(o.Steps) }

func (o Order) only(actions ...plan.Action) []plan.Step {
	return slices.DeleteFunc(slices.Clone(o.Steps), func(step plan.Step) bool { return !slices.Contains(actions, step.Action) })
}

func (o Order) has(action plan.Action) bool { return len(o.only(action)) > 0 }

// disturbsPods reports whether the node's pods are evicted, or go unready for a moment.
func (o Order) disturbsPods() bool {
	return o.TouchesNode() && (plan.DisruptionOf(o.Steps...) != plan.NoDisruption || o.has(plan.UpgradePackages) || o.has(plan.FinishReboot))
}

// isAnnounced reports whether the visit ends with an Event on its Node.
func (o Order) isAnnounced() bool {
	return o.Node != "" && (o.ControlPlane || o.TouchesNode()) && o.Pass != plan.RepairPass && plan.DisruptionOf(o.Steps...) != plan.NoDisruption
}

// owesHooks reports whether hooks follow the change, so that the Node must note them until they have run.
func (o Order) owesHooks() bool { return len(o.Hooks[BeforeUncordon])+len(o.Hooks[AfterUncordon]) > 0 }
