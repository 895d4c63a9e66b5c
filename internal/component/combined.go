package component

import (
	"context"
	"slices"

	"github.com/kuberefit/kuberefit/internal/health"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// combined is a node's static pods and its kubelet, where the plan has them restart once for both.
type combined struct {
	pods *controlPlane
	node *nodeOf
}

func (c combined) Remaining(ctx context.Context) ([]plan.Step, error) {
	pods, err := c.pods.Remaining(ctx)
	if err != nil {
		return nil, err
	}
	own, err := c.node.Remaining(ctx)
	return append(pods, own...), err
}

func (c combined) Apply(ctx context.Context, steps []plan.Step) (done []plan.Step, err error) {
	at := slices.IndexFunc(append(slices.Clip(steps), plan.Step{Pass: plan.KubeletsPass}), func(step plan.Step) bool { return step.Pass == plan.KubeletsPass })
	pods, own := steps[:at], steps[at:]
	restarts := slices.ContainsFunc(pods, func(step plan.Step) bool { return step.Action == plan.Restart && step.Subject == staticpod.APIServer })
	if restarts && slices.ContainsFunc(own, func(step plan.Step) bool { return step.Action == plan.ReplaceKubelet }) {
		c.node.upgrader.ControlPlane = func(ctx context.Context) (err error) {
			done, err = c.pods.Apply(ctx, pods)
			return err
		}
		finished, err := c.node.Apply(ctx, own)
		return slices.Insert(finished, min(len(finished), slices.IndexFunc(own, func(step plan.Step) bool { return step.Action != plan.InstallTools })), done...), err
	}
	// A call that is repeated after a dropped connection may find one half done.
	if done, err = c.pods.Apply(ctx, pods); err != nil {
		return done, err
	}
	machine := c.node.machine
	machine.Gate.Close(ctx)
	machine.Gate = c.node.gate(health.OfKubernetes)
	finished, err := c.node.Apply(ctx, own)
	return append(done, finished...), err
}
