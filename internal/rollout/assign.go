package rollout

import (
	"slices"

	"github.com/kuberefit/kuberefit/pkg/plan"
)

// Work is one host's share of a plan.
type Work struct {
	// Actions are those of the kubelets pass, which the role carries out with several tasks.
	Actions []plan.Action `json:"actions"`
	Images  []string      `json:"images"`
}

// Assignment tells the playbook which hosts each play needs, in order.
type Assignment struct {
	Stage                []string        `json:"stage"`
	ControlPlane         []string        `json:"control_plane"`
	Addons               []string        `json:"addons"`
	ControlPlaneKubelets []string        `json:"control_plane_kubelets"`
	WorkerKubelets       []string        `json:"worker_kubelets"`
	Verify               []string        `json:"verify"`
	Work                 map[string]Work `json:"work"`
}

// Assign translates a plan from nodes to inventory hosts.
func Assign(p plan.Plan, members []Member) Assignment {
	a := Assignment{Stage: []string{}, ControlPlane: []string{}, Addons: []string{}, ControlPlaneKubelets: []string{}, WorkerKubelets: []string{}, Verify: []string{}, Work: map[string]Work{}}
	byName := map[string]Member{}
	for _, member := range members {
		byName[member.Name] = member
		if len(p.Steps) > 0 {
			a.Verify = append(a.Verify, member.InventoryName)
		}
	}
	for _, step := range p.Steps {
		member := byName[step.Node]
		hosts := map[plan.Pass]*[]string{plan.StagePass: &a.Stage, plan.ControlPlanePass: &a.ControlPlane, plan.AddonsPass: &a.Addons, plan.KubeletsPass: &a.WorkerKubelets}[step.Pass]
		switch {
		case step.Pass == plan.AddonsPass:
			member = members[slices.IndexFunc(members, func(m Member) bool { return m.APIEndpoint != "" })]
		case step.Pass == plan.KubeletsPass && member.APIEndpoint != "":
			hosts = &a.ControlPlaneKubelets
		}
		host := member.InventoryName
		if len(*hosts) == 0 || (*hosts)[len(*hosts)-1] != host {
			*hosts = append(*hosts, host)
		}
		work := a.Work[host]
		work = Work{Actions: append([]plan.Action{}, work.Actions...), Images: append(append([]string{}, work.Images...), step.Images...)}
		if step.Pass == plan.KubeletsPass {
			work.Actions = append(work.Actions, step.Action)
		}
		a.Work[host] = work
	}
	return a
}
