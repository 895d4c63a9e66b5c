package component

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/component/etcdservice"
	"github.com/kuberefit/kuberefit/internal/component/kernel"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// controlPlane is a node's static pods, or the addons, which its kubeadm renders.
type controlPlane struct {
	*opened
	node     *controlplane.Node
	desired  *controlplane.Desired
	observed *controlplane.Observation
}

func (c *controlPlane) Remaining(ctx context.Context) ([]plan.Step, error) {
	laid, n, err := c.machine.Lay(ctx, c.source(), true)
	if err != nil {
		return nil, err
	}
	if c.desired, err = n.FromInventory(c.Desired.Parameters, c.Target, laid); err != nil {
		return nil, err
	}
	c.node, c.closers = n, append(c.closers, c.desired.Close)
	if c.observed, err = n.ObserveWithKubeadm(ctx, c.desired); err != nil {
		return nil, err
	}
	planned, err := n.Plan(ctx, c.desired, c.observed, c.Desired.Waive)
	// A switch brings the whole manifest, so a change that has turned up since the pass before would come with it.
	return slices.DeleteFunc(planned.Steps, func(step plan.Step) bool {
		return step.Pass != c.Pass && (c.Pass != plan.SwitchPass || step.Pass != plan.ControlPlanePass || step.Subject != staticpod.APIServer || len(step.Changes) == 0)
	}), cmp.Or(err, planned.Err())
}

func (c *controlPlane) Apply(ctx context.Context, steps []plan.Step) ([]plan.Step, error) {
	return c.node.Carry(ctx, c.desired, c.observed, steps, c.Desired.Waive)
}

// etcdOf is a host's members of etcd that are services.
type etcdOf struct {
	*opened
	host *etcdservice.Host
}

func (e *etcdOf) Remaining(ctx context.Context) (_ []plan.Step, err error) {
	if e.host, err = etcdservice.Observe(ctx, e.Node, node.DefaultState, e.Desired.Parameters); e.host == nil {
		return nil, err
	}
	e.host = e.host.Next()
	planned := e.host.Plan()
	// A patch release that is still due would be skipped.
	return slices.DeleteFunc(planned.Steps, func(step plan.Step) bool { return step.Pass != e.Pass && step.Pass != plan.EtcdPatchPass }), planned.Err()
}

func (e *etcdOf) Apply(ctx context.Context, steps []plan.Step) ([]plan.Step, error) {
	for i, step := range steps {
		if err := e.host.Carry(ctx, step); err != nil {
			return steps[:i], fmt.Errorf("%s: %w", step, err)
		}
	}
	return steps, nil
}

// kernelOf is a node's kernel modules and reserved ports.
type kernelOf struct{ *opened }

func (k kernelOf) Remaining(context.Context) ([]plan.Step, error) { return k.Steps, nil }

func (k kernelOf) Apply(ctx context.Context, steps []plan.Step) ([]plan.Step, error) {
	own := kernel.Own(k.machine.State.BackUp)
	for i, step := range steps {
		var err error
		if step.Action == plan.ReservePorts {
			err = own.ReservePorts(step.Changes[0].After, k.Desired.Wants.Kernel.NodePorts)
		} else {
			var modules []string
			for _, change := range step.Changes {
				modules = append(modules, change.Path)
			}
			err = own.LoadModules(ctx, modules)
		}
		if err != nil {
			return steps[:i], err
		}
	}
	return steps, nil
}

// repair puts a control-plane node back in service, with no API server.
type repair struct{ *opened }

func (r repair) Remaining(context.Context) ([]plan.Step, error) {
	return plan.Repair(r.machine.Host.Outage(r.Desired.RenewCertificates)).Steps, nil
}

func (r repair) Apply(ctx context.Context, steps []plan.Step) ([]plan.Step, error) {
	for i, step := range steps {
		do := r.machine.Pods.Recover // It starts them all, in order.
		if step.Action == plan.RenewExpired {
			do = r.machine.RenewExpired
		}
		if err := do(ctx); err != nil {
			return steps[:i], err
		}
	}
	return steps, nil
}
