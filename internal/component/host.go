package component

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/health"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// Host is the machine that the module runs on, with its work.
type Host struct {
	Work
	Desired inventory.Host
	Warn    func(format string, args ...any)
	// Wrote is set by a write that is no step, such as that of a record.
	Wrote bool
	// Archives has the files of the control-plane and etcd hosts, by name. The stage pass adds this host's, and the protect pass stores all.
	Archives map[string][]byte

	machine *controlplane.Machine
}

// opened is a host while it is locked against other tasks.
type opened struct {
	*Host
	closers []func()
}

func (h *Host) withMachine(ctx context.Context, use func(*controlplane.Machine) error) error {
	options := controlplane.Options{BinDir: h.Desired.BinDir, Peers: h.Peers, Timeout: h.Timeout, Warn: h.Warn, RefuseUntilReady: h.Desired.RefuseUntilReady, Changes: true}
	return controlplane.WithMachine(ctx, options, use)
}

// Open observes the host anew, and hands over the component of the pass.
func (h *Host) Open(ctx context.Context, use func(Component) error) error {
	o := &opened{Host: h}
	c, err := o.component()
	if err != nil {
		return err
	}
	if h.Pass == plan.NodesPass { // It needs only the API, and may run on a host outside the run.
		return use(c)
	}
	if h.Desired.OnlyEtcd {
		release, err := node.DefaultState.Lock(ctx, h.Timeout)
		if err != nil {
			return err
		}
		defer release()
		return use(c)
	}
	return h.withMachine(ctx, func(machine *controlplane.Machine) error {
		h.machine, machine.Leads = machine, h.Leads
		machine.Gate = h.gate(health.OfKubernetes)
		defer func() {
			machine.Gate.Close(ctx)
			for _, end := range o.closers {
				end()
			}
		}()
		return use(c)
	})
}

// Cordoned asks with the open host's own credential.
func (h *Host) Cordoned(ctx context.Context) (bool, error) {
	client, err := cluster.Connect(ctx, h.machine.Kubeconfig, h.Timeout, h.machine.Host.APIEndpoint)
	if err != nil {
		return false, err
	}
	var object corev1.Node
	_, err = cluster.Find(ctx, client, "/api/v1/nodes/"+h.Node, &object)
	return object.Spec.Unschedulable, err
}

// AwaitPeers waits until every other API server and etcd member is healthy.
func (h *Host) AwaitPeers(ctx context.Context, client *kube.Client) error {
	if slices.Contains(h.Desired.Waive, plan.HealthCheck) {
		return nil
	}
	return h.withMachine(ctx, func(machine *controlplane.Machine) error {
		_, err := machine.AwaitPeers(ctx, client, h.Desired.Waive)
		return err
	})
}

// source is where the host's desired state comes from.
func (o *opened) source() overlay.Source {
	return overlay.Source{Wants: &o.Desired.Wants, Version: o.Desired.Wants.Version}
}
