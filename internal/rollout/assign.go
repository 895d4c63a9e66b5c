package rollout

import (
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/nodemarks"
	"github.com/kuberefit/kuberefit/internal/window"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// Work is one host's share of a plan.
type Work struct {
	// Actions are those of the kubelets pass, which the role carries out with several tasks.
	Actions []plan.Action `json:"actions"`
	Images  []string      `json:"images"`
	// Titles say in a few words what each pass does on the host.
	Titles map[plan.Pass]string `json:"titles"`
	Hooks  Hooks                `json:"hooks"`
	// Ticket is a worker's place in the window.
	Ticket window.Ticket `json:"ticket,omitzero"`
}

// Assignment tells the playbook which hosts each play needs, in order.
type Assignment struct {
	Record []string                     `json:"record"`
	Stage  []string                     `json:"stage"`
	Marks  map[string]nodemarks.Request `json:"marks"`
	// ConfirmMarks are the hosts whose labels or taints change, and that want a prompt first.
	ConfirmMarks         []string        `json:"confirm_marks"`
	Protect              []string        `json:"protect"`
	ControlPlane         []string        `json:"control_plane"`
	Addons               []string        `json:"addons"`
	ControlPlaneKubelets []string        `json:"control_plane_kubelets"`
	BeforeWorkers        []string        `json:"before_workers"`
	WorkerKubelets       []string        `json:"worker_kubelets"`
	LockstepKubelets     []string        `json:"lockstep_kubelets"`
	Prune                []string        `json:"prune"`
	Verify               []string        `json:"verify"`
	Work                 map[string]Work `json:"work"`
}

// NoAssignment gives every play nothing to do.
func NoAssignment() Assignment {
	none := []string{}
	return Assignment{none, none, map[string]nodemarks.Request{}, none, none, none, none, none, none, none, none, none, none, map[string]Work{}}
}

// Assign translates a plan from nodes to inventory hosts.
func (r *Run) Assign(p plan.Plan) Assignment {
	a, members := NoAssignment(), r.byName()
	pending, touched := r.pendingDrains(p), map[string]bool{}
	for _, step := range p.Steps {
		touched[step.Node] = true
	}
	for _, member := range r.Members {
		if member.Unrecorded {
			a.Record = append(a.Record, member.InventoryName)
		}
		if r.unmarked[member.Name] || pending[member.Name] != r.placements[member.Name].pending {
			a.Marks[member.Name] = r.marksOf(member, pending[member.Name])
		}
		// A worker with no step is not visited again.
		if touched[member.Name] || len(p.Steps) > 0 && member.APIEndpoint != "" {
			a.Verify = append(a.Verify, member.InventoryName)
		}
	}
	for _, step := range p.Steps {
		member := members[step.Node]
		hosts := map[plan.Pass]*[]string{plan.StagePass: &a.Stage, plan.ProtectPass: &a.Protect, plan.ControlPlanePass: &a.ControlPlane, plan.AddonsPass: &a.Addons, plan.KubeletsPass: &a.WorkerKubelets}[step.Pass]
		switch {
		case step.Pass == plan.NodesPass:
			if member.Draining.ConfirmBefore {
				a.ConfirmMarks = slices.Compact(append(a.ConfirmMarks, member.InventoryName))
			}
			continue
		case step.Pass == plan.AddonsPass || step.Pass == plan.ProtectPass:
			member = r.controlPlanes()[0]
		case step.Pass == plan.KubeletsPass && member.APIEndpoint != "":
			hosts = &a.ControlPlaneKubelets
		case step.Pass == plan.KubeletsPass && r.schedule.Lockstep != "":
			hosts = &a.LockstepKubelets
		}
		host := member.InventoryName
		if len(*hosts) == 0 || (*hosts)[len(*hosts)-1] != host {
			*hosts = append(*hosts, host)
		}
		a.Work[host] = a.Work[host].with(step, r.schedule.Tickets[member.Name])
		if slices.Contains([]plan.Action{plan.SnapshotEtcd, plan.UpgradeApply, plan.UpgradeNode}, step.Action) {
			a.Prune = append(a.Prune, host)
		}
	}
	for _, run := range r.hookRuns(p) {
		host := members[run.Node].InventoryName
		if a.Work[host] = a.Work[host].orNone(); run.Point == beforeWorkers {
			a.BeforeWorkers = []string{host}
		}
		a.Work[host].Hooks[run.Point] = append(a.Work[host].Hooks[run.Point], run.File)
	}
	return a
}

func (w Work) orNone() Work {
	if w.Titles == nil {
		return Work{Actions: []plan.Action{}, Images: []string{}, Titles: map[plan.Pass]string{}, Hooks: Hooks{}}
	}
	return w
}

func (w Work) with(step plan.Step, ticket window.Ticket) Work {
	w = w.orNone()
	w.Images, w.Ticket = append(w.Images, step.Images...), ticket
	if step.Pass == plan.KubeletsPass {
		w.Actions = append(w.Actions, step.Action)
	}
	if step.Node = ""; !slices.Contains([]plan.Action{plan.Drain, plan.CordonNode, plan.Uncordon}, step.Action) {
		w.Titles[step.Pass] = strings.TrimPrefix(w.Titles[step.Pass]+", "+step.String(), ", ")
	}
	return w
}
