package rollout

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/component"
	"github.com/kuberefit/kuberefit/internal/component/labelsandtaints"
	"github.com/kuberefit/kuberefit/internal/visit"
	"github.com/kuberefit/kuberefit/internal/visit/window"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Round is a round of a plan in terms of the inventory's hosts. It is one play.
type Round struct {
	Title string
	Pace  plan.Pace
	// Visits are in order. A round that has Observes instead observes those hosts, and plans again.
	Visits   []Visit
	Observes []string
	// Relayed is true when the play of the first visit's host has all the visits carried out in turn. A host may then have several.
	Relayed bool
}

// plays is how many rounds the playbook has room for.
const plays = 18

// Visit is an order and the host that gets it.
type Visit struct {
	Host string
	visit.Order
}

var titles = map[plan.Pass]string{
	plan.RepairPass: "Repair the control plane", plan.StagePass: "Stage binaries and images", plan.ProtectPass: "Take the backup", plan.NodesPass: "Update labels and taints",
	plan.KernelPass: "Prepare the nodes' kernels", plan.EtcdPass: "Prepare etcd for its new version", plan.SwitchPass: "Switch the API servers over", plan.RewritePass: "Rewrite the stored data",
	plan.EtcdPatchPass: "Prepare etcd for its new version", plan.EtcdServicePass: "Update etcd",
	plan.ControlPlanePass: "Update the control plane", plan.AddonsPass: "Update the addons", plan.KubeletsPass: "Update the control plane's kubelets",
}

// Rounds gives each visit of the plan its host, its hooks and its prompts. It adds the writes that are no steps, and no step.
func (r *Run) Rounds(p plan.Plan) (rounds []Round) {
	for i, hop := range p.Hops() {
		for _, round := range r.roundsOf(hop, i == 0, p.To) {
			round.number(map[bool]string{true: fmt.Sprintf(", to %s, version %d of %d", hop.To, i+1, len(p.Via)+1)}[len(p.Via) > 0])
			rounds = append(rounds, round)
		}
	}
	if len(p.Via) > 0 {
		return relay(rounds)
	}
	return rounds
}

// number tells each visit how far the run is with it.
func (r Round) number(hop string) {
	for i := range r.Visits {
		order, kind := &r.Visits[i].Order, "control-plane node"
		switch {
		case r.Pace == plan.AllAtOnce:
			continue
		case order.Pass == plan.EtcdPatchPass || order.Pass == plan.EtcdServicePass:
			kind = "etcd host"
		case !order.ControlPlane:
			kind = "worker"
		}
		order.Place = fmt.Sprintf("%s %d of %d%s", kind, i+1, len(r.Visits), hop)
	}
}

// relay joins the rounds that go one host at a time and have no hooks, since several hops would need more plays than the playbook has.
func relay(rounds []Round) (joined []Round) {
	for _, round := range rounds {
		inTurn := round.Pace == plan.OneAtATime || round.Pace == plan.AllAtOnce && (len(round.Visits) == 1 || round.Visits[0].Pass == plan.ProtectPass)
		if !inTurn || slices.ContainsFunc(round.Visits, func(v Visit) bool { return len(v.Hooks) > 0 }) {
			joined = append(joined, round)
			continue
		}
		if len(joined) == 0 || !joined[len(joined)-1].Relayed {
			joined = append(joined, Round{Pace: plan.OneAtATime, Relayed: true})
		}
		last := &joined[len(joined)-1]
		last.Title, last.Visits = "Take the control plane to "+round.Visits[0].Target.String(), append(last.Visits, round.Visits...)
	}
	return joined
}

// roundsOf returns those of one hop. The first stages for the final version too.
func (r *Run) roundsOf(p plan.Plan, first bool, final version.Version) []Round {
	members, pending, peers, leaders, schedule := r.byName(), r.pendingDrains(p), r.Peers(), firstToLead(p.Steps), r.schedule
	if len(r.Via) > 0 {
		schedule = r.scheduleOf(p)
	}
	labelsAndTaints, backsUp := r.labelsAndTaints(pending, first), takesBackup(p)
	shared := slices.DeleteFunc(slices.Clone(p.Steps), func(step plan.Step) bool { return step.Action != plan.UploadConfig })
	var rounds []Round
	for _, planned := range r.withBookkeeping(p, first, len(labelsAndTaints) > 0) {
		round := Round{Title: titles[planned.Pass], Pace: planned.Pace}
		for _, each := range planned.Visits {
			member, named := members[each.Node]
			if !named {
				member = r.Speaker()
				// A kube-proxy whose API server has just restarted is slow to see the health checks' Service.
				if changed := p.Nodes(plan.ControlPlanePass); planned.Pass == plan.AddonsPass && len(changed) > 0 {
					member = members[changed[0]]
				}
			}
			order := member.order(planned.Pass, p, peers)
			order.Node, order.Steps, order.Deadline = each.Node, each.Steps, r.deadline
			switch planned.Pass {
			case plan.StagePass:
				order.Record, order.Target = member.Unrecorded, final
				if backsUp {
					// The control plane loses its old backups at the end, and no other host is visited then.
					order.Backup, order.Shares, order.Prune = r.change.backup, member.sharesFiles(), member.ControlPlane == nil
				}
			case plan.ProtectPass:
				if order.Backup = r.change.backup; len(round.Visits) == 0 {
					order.CopyTo = r.Steering.BackupCopyDir
				}
			case plan.NodesPass:
				order.LabelsAndTaints, order.Before = labelsAndTaints, r.promptForLabelsAndTaints(each.Steps, members)
			case plan.ControlPlanePass:
				// A node whose own address is a shared value leaves its upload to the next.
				order.Shared, order.Leads = shared, leaders[each.Node]
				order.Before, order.After = member.waits("update the control plane on "+member.InventoryName, "go on; the control plane on "+member.InventoryName+" is updated, and the node is NOT drained")
			case plan.EtcdPass, plan.SwitchPass:
				order.Before, _ = member.waits("restart the API server on "+member.InventoryName, "")
			case plan.EtcdPatchPass, plan.EtcdServicePass:
				order.Before, _ = member.waits("update etcd on "+member.InventoryName, "")
			case plan.AddonsPass:
				order.Before, _ = member.waits("roll the addons on every node", "")
			case plan.KubeletsPass:
				order.Before, order.After = member.waits("update "+member.InventoryName, "release "+member.InventoryName)
				order.Hooks = r.hooksOf(member, each)
			}
			if order.TouchesNode() {
				order.InPlace, order.CordonOnly = r.Steering.SkipsDrains() || r.alone, !member.Draining.DrainNodes
				order.Skip, order.RebootTimeout = r.Steering.SkippedPasses(), member.RebootTimeout
				order.EvictsUnmanaged = slices.Contains(r.Steering.Waived(), plan.UnmanagedPodCheck)
				order.Drain, order.Pending = member.Draining.Options(), pending[member.Name]
			}
			if planned.Pace == plan.Window && schedule.OneAtATime == "" {
				order.Ticket = schedule.Tickets[member.Name]
				if order.Ticket.Hop = planned.Hop.String(); member.Etcd != nil {
					order.Ticket.Claims = append(slices.Clip(order.Ticket.Claims), window.Claim{Name: "etcd's quorum", Amount: 1, Limit: 1})
				}
			}
			round.Visits = append(round.Visits, Visit{member.InventoryName, order})
		}
		if planned.Pace == plan.Window {
			slices.SortStableFunc(round.Visits, func(a, b Visit) int { return a.Ticket.Rank - b.Ticket.Rank })
			if round.Title = "Update the workers"; schedule.OneAtATime != "" {
				round.Pace = plan.OneAtATime
			}
			rounds = append(rounds, r.beforeWorkers(p, peers)...)
		}
		rounds = append(rounds, round)
	}
	return rounds
}

// withBookkeeping returns the plan's rounds, with a visit of no steps wherever only a record or the taint of a node that will be drained is to be written.
func (r *Run) withBookkeeping(p plan.Plan, records, labelsAndTaints bool) []plan.Round {
	if p.Nodes(plan.RepairPass) != nil {
		return p.Rounds
	}
	of := func(pass plan.Pass) plan.Round {
		if i := slices.IndexFunc(p.Rounds, func(round plan.Round) bool { return round.Pass == pass }); i >= 0 {
			return p.Rounds[i]
		}
		return plan.Round{Pass: pass, Pace: plan.AllAtOnce}
	}
	stage, protect, nodes := of(plan.StagePass), of(plan.ProtectPass), of(plan.NodesPass)
	staged, backsUp := map[string]bool{}, takesBackup(p)
	for _, each := range stage.Visits {
		staged[each.Node] = true
	}
	stage.Visits = slices.Clone(stage.Visits)
	for _, member := range r.Members {
		if (records && member.Unrecorded || backsUp && member.sharesFiles()) && !staged[member.Name] {
			stage.Visits = append(stage.Visits, plan.Visit{Node: member.Name})
		}
	}
	if protect.Visits = nil; records && len(p.Steps) > 0 {
		protect.Visits = r.backupVisits(p)
	}
	if len(nodes.Visits) == 0 && labelsAndTaints {
		nodes.Visits = []plan.Visit{{}}
	}
	first := slices.DeleteFunc([]plan.Round{stage, protect, nodes}, func(round plan.Round) bool { return len(round.Visits) == 0 })
	return append(first, slices.DeleteFunc(slices.Clone(p.Rounds), func(round plan.Round) bool {
		return round.Pass == stage.Pass || round.Pass == protect.Pass || round.Pass == nodes.Pass
	})...)
}

func (m Member) sharesFiles() bool { return m.ControlPlane != nil || m.Etcd != nil }

// backupVisits has one for each node that is to take the backup, the first with the plan's step. A rerun still owes the controller's copy.
func (r *Run) backupVisits(p plan.Plan) (visits []plan.Visit) {
	hosts := r.change.takers
	if !takesBackup(p) {
		if r.Steering.BackupCopyDir == "" || len(r.change.holders) == 0 {
			return nil
		}
		hosts = r.change.holders[:1]
	}
	for _, member := range r.controlPlanes() {
		if slices.Contains(hosts, member.InventoryName) {
			visits = append(visits, plan.Visit{Node: member.Name})
		}
	}
	if takesBackup(p) {
		visits[0].Steps = slices.DeleteFunc(slices.Clone(p.Steps), func(step plan.Step) bool { return step.Pass != plan.ProtectPass })
	}
	return visits
}

// Speaker is the host whose variables steer the run, and that carries out the steps which are the cluster's.
func (r *Run) Speaker() Member { return append(r.controlPlanes(), r.Members[0])[0] }

// Peers returns the members' API servers.
func (r *Run) Peers() (endpoints []string) {
	for _, member := range r.Members {
		if member.APIEndpoint != "" {
			endpoints = append(endpoints, member.APIEndpoint)
		}
	}
	return endpoints
}

func (m Member) order(pass plan.Pass, p plan.Plan, peers []string) visit.Order {
	return visit.Order{Work: component.Work{Pass: pass, Target: p.To, Peers: peers, Timeout: m.Steering.Timeout, Health: m.Health}, ControlPlane: m.APIEndpoint != ""}
}

func (m Member) waits(next, then string) (before, after visit.Wait) {
	before.Pause, after.Pause = m.Draining.PauseBefore, m.Draining.PauseAfter
	if m.Draining.ConfirmBefore {
		before.Prompt = next
	}
	if m.Draining.ConfirmAfter {
		after.Prompt = then
	}
	return before, after
}

// isUnattended reports whether no hook, prompt or pause marks the host's drain as a step of its own.
func (m Member) isUnattended() bool {
	before, after := m.waits("begin", "end")
	hooks := maps.Clone(m.Hooks)
	delete(hooks, visit.BeforeWorkers)
	return len(hooks) == 0 && before == visit.Wait{} && after == visit.Wait{}
}

// labelsAndTaints has, after the first hop, only the taints of nodes that will be drained.
func (r *Run) labelsAndTaints(pending map[string]bool, first bool) map[string]labelsandtaints.Request {
	requests := map[string]labelsandtaints.Request{}
	for _, member := range r.Members {
		if !first && pending[member.Name] {
			requests[member.Name] = labelsandtaints.Request{SkipLabels: true, SkipTaints: true, Pending: true}
		} else if first && (r.unmarked[member.Name] || pending[member.Name] != r.placements[member.Name].pending) {
			requests[member.Name] = r.labelsAndTaintsOf(member, pending[member.Name])
		}
	}
	return requests
}

func (r *Run) promptForLabelsAndTaints(steps []plan.Step, members map[string]Member) (wait visit.Wait) {
	var hosts []string
	for _, step := range steps {
		if member := members[step.Node]; member.Draining.ConfirmBefore {
			hosts = append(hosts, member.InventoryName)
		}
	}
	if len(hosts) > 0 {
		wait.Prompt = "label and taint " + strings.Join(slices.Compact(hosts), ", ")
	}
	return wait
}

// Verification returns the round that observes again: the control plane, and the workers that had a step.
func (r *Run) Verification(p plan.Plan) Round {
	round, touched := Round{Title: "Verify", Pace: plan.AllAtOnce}, map[string]bool{}
	for _, step := range p.Steps {
		touched[step.Node] = true
	}
	for _, member := range r.Members {
		if touched[member.Name] || member.APIEndpoint != "" {
			round.Observes = append(round.Observes, member.InventoryName)
		}
	}
	return round
}

// Closing returns the round after a verified run, if it needs one: deleted variables are forgotten, and the nodes that have a new backup lose old ones.
func (r *Run) Closing(p plan.Plan, backedUp []string) []Round {
	round, peers := Round{Title: "Tidy up", Pace: plan.AllAtOnce}, r.Peers()
	for _, member := range r.Members {
		order := member.order(plan.StagePass, p, peers)
		if order.Node, order.Record, order.Prune = member.Name, member.Unrecorded, slices.Contains(backedUp, member.InventoryName); order.Record || order.Prune {
			round.Visits = append(round.Visits, Visit{member.InventoryName, order})
		}
	}
	return slices.DeleteFunc([]Round{round}, func(round Round) bool { return len(round.Visits) == 0 })
}
