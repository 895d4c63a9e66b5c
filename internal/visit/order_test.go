package visit

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/component"
	"github.com/kuberefit/kuberefit/internal/visit/window"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

var (
	drainStep   = plan.Step{Node: "n", Action: plan.Drain, Reason: "pods cannot stay"}
	restartStep = plan.Step{Node: "n", Action: plan.RestartKubelet, Restarts: []string{"kubelet"}}
	drained     = []plan.Step{drainStep, restartStep, {Node: "n", Action: plan.Uncordon}}
)

func orderOf(pass plan.Pass, steps ...plan.Step) Order {
	steps = slices.Clone(steps)
	for i := range steps {
		steps[i].Pass = pass
	}
	return Order{Work: component.Work{Pass: pass, Node: "n", Steps: steps, Timeout: time.Hour}}
}

func sketch(o Order) string {
	var calls []string
	for _, call := range o.Calls() {
		calls = append(calls, strings.TrimSpace(fmt.Sprint(map[bool]string{true: "api", false: "host"}[call.Delegated], call.Parts, " ", call.Prompt, strings.Join(call.Hooks, ","))))
	}
	return strings.Join(calls, " | ")
}

func TestTheSequence(t *testing.T) {
	worker := orderOf(plan.KubeletsPass, drained...)
	worker.Ticket = window.Ticket{Host: "n"}
	assert.Equal(t, "host[check] | api[admit drain] | host[apply] | api[uncordon settle leave]", sketch(worker))
	assert.Equal(t, "host[apply]", sketch(orderOf(plan.StagePass, plan.Step{Action: plan.Stage})))

	own := orderOf(plan.KubeletsPass, drained...)
	own.ControlPlane = true
	assert.Equal(t, "host[check admit drain apply uncordon settle leave]", sketch(own))

	own.Hooks = Hooks{BeforeDrain: {"a"}, WhileDrained: {"b"}, BeforeUncordon: {"c"}, AfterUncordon: {"d"}}
	own.Before, own.After = Wait{Pause: time.Second}, Wait{Prompt: "ask;"}
	assert.Equal(t, "host[check admit pause-before] a | host[drain owe-hooks] b | host[apply] ask;c | host[owe-last-hooks uncordon] d | host[settle leave]", sketch(own),
		"the peers' health is checked before any hook")
}

// fakeHost needs each of these lists of steps in turn, and then the last one for good.
type fakeHost struct {
	needs    [][]plan.Step
	cordoned bool
	applied  []plan.Step
}

func (h *fakeHost) Open(_ context.Context, use func(component.Component) error) error { return use(h) }

func (h *fakeHost) Cordoned(context.Context) (bool, error) { return h.cordoned, nil }

func (h *fakeHost) Return(context.Context) (bool, error) { return false, nil }

func (h *fakeHost) Remaining(context.Context) ([]plan.Step, error) {
	now := h.needs[0]
	h.needs = h.needs[min(1, len(h.needs)-1):]
	return now, nil
}

func (h *fakeHost) Apply(_ context.Context, steps []plan.Step) ([]plan.Step, error) {
	h.applied = steps
	return steps, nil
}

func TestAVisitTouchesNothingBeyondItsPlan(t *testing.T) {
	scheduler := plan.Step{Node: "n", Action: plan.Restart, Subject: "kube-scheduler", Reason: "it is not running", Restarts: []string{"kube-scheduler"}}
	for want, c := range map[string]struct {
		planned []plan.Step
		host    fakeHost
	}{
		"n: drain (pods cannot stay)":                   {[]plan.Step{restartStep}, fakeHost{needs: [][]plan.Step{drained}}},
		"n was uncordoned after its drain":              {drained, fakeHost{needs: [][]plan.Step{drained}}},
		"n: restart kube-scheduler (it is not running)": {[]plan.Step{restartStep}, fakeHost{needs: [][]plan.Step{{scheduler, restartStep}}}},
		"": {[]plan.Step{restartStep}, fakeHost{needs: [][]plan.Step{{scheduler, restartStep}, {restartStep}}}},
	} {
		synctest.Test(t, func(t *testing.T) {
			runner := &Runner{Order: orderOf(plan.KubeletsPass, c.planned...), Host: &c.host}
			err := runner.Run(t.Context(), []Part{Apply})
			if want == "" {
				require.NoError(t, err, "a component that comes back by itself is waited for")
				assert.Equal(t, []plan.Step{restartStep}, runner.Done)
				return
			}
			assert.ErrorContains(t, err, want)
			assert.Empty(t, c.host.applied)
		})
	}
}

func TestARepeatedCallDrainsNothing(t *testing.T) {
	runner := &Runner{Order: orderOf(plan.KubeletsPass, drained...), Host: &fakeHost{needs: [][]plan.Step{nil}}}
	require.NoError(t, runner.Run(t.Context(), []Part{Check, Drain, Apply}))
	assert.Empty(t, runner.Done)
}

func TestARebootIsOnlyDoneWhenTheHostIsBack(t *testing.T) {
	order := orderOf(plan.KubeletsPass, drainStep, plan.Step{Node: "n", Action: plan.Reboot}, drained[2])
	assert.Equal(t, "host[check] | api[admit drain] | host[apply] | host[return] | api[uncordon settle leave]", sketch(order))
	order.ControlPlane, order.RebootTimeout = true, time.Minute
	assert.Equal(t, "host[check admit drain apply] | host[return uncordon settle leave]", sketch(order))
	assert.Equal(t, 60, order.Calls()[1].Patience)

	runner := &Runner{Order: order, Host: &fakeHost{}}
	assert.ErrorContains(t, runner.Run(t.Context(), order.Calls()[1].Parts), "the host has not rebooted yet")
	assert.Empty(t, runner.Done)
}
