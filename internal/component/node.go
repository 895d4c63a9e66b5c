package component

import (
	"context"
	"fmt"
	"slices"

	"github.com/kuberefit/kuberefit/internal/component/containerruntime"
	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/component/kubelet"
	"github.com/kuberefit/kuberefit/internal/component/loadbalancer"
	"github.com/kuberefit/kuberefit/internal/component/system"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/health"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// Software is what a node runs beside Kubernetes, and how far that is from the variables.
type Software struct {
	plan.System
	// Images are those that it needs.
	Images  []string
	Runtime *containerruntime.Runtime

	balancer *loadbalancer.Update
}

// ObserveSoftware changes nothing that runs. With refresh it fetches the lists of the OS packages.
func ObserveSoftware(ctx context.Context, machine *controlplane.Machine, parameters inventory.Parameters, refresh bool) (s Software, err error) {
	if s.Runtime, err = containerruntime.Observe(ctx, machine, parameters); err != nil {
		return s, err
	}
	s.System.Runtime, s.Crictl, s.RuntimeUnfinished, s.Images = s.Runtime.Changes, s.Runtime.Crictl, s.Runtime.Unfinished, s.Runtime.Images
	if s.balancer, err = loadbalancer.Observe(parameters.Software); err != nil {
		return s, err
	}
	if s.balancer != nil {
		s.LoadBalancer, s.Images = &s.balancer.StaticPod, append(s.Images, s.balancer.Image())
	}
	err = system.System{Machine: machine, Parameters: parameters}.Observe(ctx, refresh, &s.System)
	return s, err
}

// nodeOf is all that shares a node's drain: its runtime, its load balancer, its kubelet with kubeadm and kubectl, its packages and its reboot.
type nodeOf struct {
	*opened
	upgrader *kubelet.Upgrader
	software Software
}

func (n *nodeOf) Remaining(ctx context.Context) ([]plan.Step, error) {
	laid, _, err := n.machine.Lay(ctx, n.source(), false)
	if err != nil {
		return nil, err
	}
	if n.software, err = ObserveSoftware(ctx, n.machine, n.Desired.Parameters, false); err != nil {
		return nil, err
	}
	n.upgrader = &kubelet.Upgrader{Machine: n.machine, Parameters: n.Desired.Parameters}
	steps, err := n.upgrader.Plan(ctx, laid, plan.Goal{Version: n.Target, KeepSchedulable: n.InPlace, CordonOnly: n.CordonOnly, Skip: n.Skip}, n.software.System)
	// Under system_upgrade_reboot: always, the reason may be a hook's drain, which only the whole plan knows of.
	isReboot := func(step plan.Step) bool { return step.Action == plan.Reboot }
	if at := slices.IndexFunc(n.Steps, isReboot); at >= 0 && !slices.ContainsFunc(steps, isReboot) {
		steps = append(steps, n.Steps[at])
	}
	return steps, err
}

var ofKubelet = []plan.Action{plan.InstallTools, plan.UpgradeNode, plan.ConfigureKubelet, plan.ReplaceKubelet, plan.RestartKubelet}

var changeOf = map[plan.Action]health.Change{plan.UpdateRuntime: health.OfRuntime, plan.UpgradePackages: health.OfPackages, plan.Reboot: health.OfReboot, plan.FinishReboot: health.OfReboot}

func (n *nodeOf) Apply(ctx context.Context, steps []plan.Step) (done []plan.Step, err error) {
	for len(steps) > 0 {
		others := slices.IndexFunc(append(slices.Clip(steps), plan.Step{}), func(step plan.Step) bool { return !slices.Contains(ofKubelet, step.Action) })
		if others > 0 {
			finished, err := n.upgrader.Carry(ctx, steps[:others])
			n.machine.Gate.Close(ctx)
			if done, steps = append(done, finished...), steps[others:]; err != nil {
				return done, err
			}
			continue
		}
		if err := n.carry(ctx, steps[0]); err != nil {
			return done, fmt.Errorf("%s: %w", steps[0], err)
		}
		if steps[0].Action != plan.Reboot { // That one is done when the node is back.
			done = append(done, steps[0])
		}
		steps = steps[1:]
	}
	return done, nil
}

// carry gives each step a gate of its own, so that a regression names and undoes the step that caused it.
func (n *nodeOf) carry(ctx context.Context, step plan.Step) error {
	gate, probe := n.gate(changeOf[step.Action]), n.machine.ProbeHost(n.upgrader.Client())
	defer gate.Close(ctx)
	if gate != nil && (step.Action == plan.UpdateRuntime || step.Action == plan.UpgradePackages) {
		gate.KeepNode(ctx, probe)
	}
	switch step.Action {
	case plan.FinishReboot:
		return n.system().Finish(ctx, gate)
	case plan.UpdateRuntime:
		return n.software.Runtime.Update(ctx, gate)
	case plan.InstallCrictl:
		return n.software.Runtime.InstallCrictl(ctx)
	case plan.UpdateLoadBalancer:
		return n.software.balancer.Apply(ctx, n.machine)
	case plan.UpgradePackages:
		gate.Recorded()
		if err := n.system().UpgradePackages(ctx); err != nil {
			return err
		}
		return gate.Require(ctx)
	}
	release, err := n.system().Reboot(ctx, n.upgrader.Client(), gate)
	if err == nil {
		n.closers = append(n.closers, release)
	}
	return err
}

func (h *Host) system() system.System {
	return system.System{Machine: h.machine, Parameters: h.Desired.Parameters}
}

// gate returns nil when the operator has waived all checks.
func (h *Host) gate(change health.Change) *health.Gate {
	if h.Health.Waives("all") {
		return nil
	}
	return &health.Gate{Rules: h.Health, Node: h.machine.Host.Name, Timeout: h.Timeout, Warn: h.Warn, Change: change}
}

// Return checks the node after its reboot, unless that is still to come.
func (h *Host) Return(ctx context.Context) (back bool, err error) {
	if up, err := system.StillUp(node.DefaultState); up || err != nil {
		return false, err
	}
	return true, h.withMachine(ctx, func(machine *controlplane.Machine) error {
		h.machine = machine
		gate := h.gate(health.OfReboot)
		defer gate.Close(ctx)
		return h.system().Finish(ctx, gate)
	})
}
