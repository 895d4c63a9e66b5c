// Package component joins each pass of a plan to the code that observes and changes its part of a host or of the cluster.
package component

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kuberefit/kuberefit/internal/component/labelsandtaints"
	"github.com/kuberefit/kuberefit/internal/health"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Component is one thing that steps change.
type Component interface {
	// Remaining returns the steps that it needs now, a drain among them. It changes nothing.
	Remaining(ctx context.Context) ([]plan.Step, error)
	// Apply carries those out and returns the ones that it finished. If what it starts is not healthy, it puts back what ran before.
	Apply(ctx context.Context, steps []plan.Step) ([]plan.Step, error)
}

// components has a line for each pass.
var components = map[plan.Pass]func(*opened) Component{
	plan.RepairPass:       func(o *opened) Component { return repair{o} },
	plan.StagePass:        func(o *opened) Component { return stage{o} },
	plan.ProtectPass:      func(o *opened) Component { return snapshot{o} },
	plan.NodesPass:        func(o *opened) Component { return labelsAndTaints{o} },
	plan.KernelPass:       func(o *opened) Component { return kernelOf{o} },
	plan.EtcdPass:         func(o *opened) Component { return &controlPlane{opened: o} },
	plan.SwitchPass:       func(o *opened) Component { return &controlPlane{opened: o} },
	plan.RewritePass:      func(o *opened) Component { return storedData{o} },
	plan.ControlPlanePass: func(o *opened) Component { return &controlPlane{opened: o} },
	plan.AddonsPass:       func(o *opened) Component { return &controlPlane{opened: o} },
	plan.KubeletsPass:     func(o *opened) Component { return &nodeOf{opened: o} },
	plan.EtcdPatchPass:    func(o *opened) Component { return &etcdOf{opened: o} },
	plan.EtcdServicePass:  func(o *opened) Component { return &etcdOf{opened: o} },
}

// Work is what a component gets of a plan.
type Work struct {
	Pass plan.Pass `json:"pass"`
	// Node is empty when the steps are the cluster's.
	Node   string          `json:"node,omitempty"`
	Steps  []plan.Step     `json:"steps,omitempty"`
	Target version.Version `json:"target,omitzero"`
	// Peers are the API servers, as host:port. Timeout bounds each wait for them.
	Peers   []string      `json:"peers,omitempty"`
	Timeout time.Duration `json:"timeout"`

	// Health has the operator's rules for the gate. Leads names the changed controllers that must lead from this node before another gets them.
	Health health.Rules `json:"health,omitzero"`
	Leads  []string     `json:"leads,omitempty"`

	// InPlace is true where the plan drains no node, whatever its change, and CordonOnly where it cordons this one instead.
	InPlace    bool `json:"in_place,omitempty"`
	CordonOnly bool `json:"cordon_only,omitempty"`
	// Skip has the passes that the tags leave out.
	Skip []plan.Pass `json:"skip,omitempty"`
	// LabelsAndTaints holds what each Node should have, for the nodes pass.
	LabelsAndTaints map[string]labelsandtaints.Request `json:"marks,omitempty"`
	// Record stores which settings the variables own, and Prune removes old backups. They go with the stage pass.
	Record bool `json:"record,omitempty"`
	Prune  bool `json:"prune,omitempty"`
	// Backup names the change's. The stage pass saves the host's files for it, and the protect pass completes it.
	Backup string `json:"backup,omitempty"`
	// Shares is true on a host whose files go into every copy of it. A worker keeps its own.
	Shares bool `json:"shares,omitempty"`
}

// TouchesNode reports whether it has steps for the kubelet, or for what shares its drain.
func (w Work) TouchesNode() bool {
	return slices.ContainsFunc(w.Steps, func(step plan.Step) bool { return step.Pass == plan.KubeletsPass })
}

func (o *opened) component() (Component, error) {
	if o.Pass == plan.ControlPlanePass && o.TouchesNode() {
		return combined{&controlPlane{opened: o}, &nodeOf{opened: o}}, nil
	}
	if build := components[o.Pass]; build != nil {
		return build(o), nil
	}
	return nil, fmt.Errorf("no component carries out the pass %q", o.Pass)
}
