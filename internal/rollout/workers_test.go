package rollout

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/component/labelsandtaints"
	"github.com/kuberefit/kuberefit/internal/visit/window"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// newFleet has five workers in two zones, of which all but the last need a drain.
func newFleet(t *testing.T, edit func(*Run)) (*Run, plan.Plan) {
	run, observed := newRun("new", 5)
	run.placements, run.drainSeconds = map[string]placement{}, map[string]int64{"w4": 600}
	for i := range run.Members[2:] {
		member := &run.Members[2+i]
		member.Kubelet.DrainReason, member.Window = "pods cannot stay", window.Rules{Size: "3", PerZone: "2", Tolerance: "1"}
		run.placements[member.Name] = placement{zone: fmt.Sprint(i % 2)}
	}
	run.Members[6].Kubelet.Changes, run.Members[6].Kubelet.DrainReason = nil, ""
	edit(run)
	planned, err := run.Plan(observed)
	require.NoError(t, err)
	return run, planned
}

func TestThePreviewShowsTheWindow(t *testing.T) {
	run, planned := newFleet(t, func(r *Run) { r.Forks, r.placements["w2"] = 2, placement{} })
	text := strings.Join(run.Preview(planned, nil).Lines(), "\n")
	for _, line := range []string{
		"Workers: w1, w4, w2, w3", "up to 3 at a time, after w1 alone.", "At most 2 at a time in each of zone 0, zone 1.", "goes on after up to 1 failed worker.",
		"the window is 3 workers, yet Ansible has 2 forks", "refit_window_per_zone does not cover w2",
	} {
		assert.Contains(t, text, line)
	}
	workers := run.Rounds(planned)[2]
	assert.Equal(t, []string{"host-w1", "host-w4", "host-w2", "host-w3"}, hostsOf(workers))
	assert.Equal(t, "host-w1", workers.Visits[3].Ticket.Canary)
	assert.NotContains(t, run.Verification(planned).Observes, "host-w5")
}

func TestAPromptTakesALinearPlay(t *testing.T) {
	run, planned := newFleet(t, func(r *Run) { r.Members[3].Window.OneAtATime = "upgrade_node_confirm" })
	workers := run.Rounds(planned)[2]
	assert.Equal(t, plan.OneAtATime, workers.Pace)
	assert.Equal(t, []string{"host-w1", "host-w2", "host-w3", "host-w4"}, hostsOf(workers))
	assert.Zero(t, workers.Visits[0].Ticket)
}

func TestOnlyNodesThatWillBeDrainedAreTainted(t *testing.T) {
	for _, prefer := range []bool{true, false} {
		run, planned := newFleet(t, func(r *Run) {
			r.Steering.PreferDoneNodes = prefer
			r.placements["w2"], r.placements["w3"], r.placements["w5"] = placement{cordon: plan.OperatorCordon}, placement{pending: true}, placement{pending: true}
		})
		want := map[string]labelsandtaints.Request{"w1": {Pending: true}, "w4": {Pending: true}, "w5": {}}
		if !prefer {
			want = map[string]labelsandtaints.Request{"w3": {}, "w5": {}}
		}
		assert.Equal(t, want, run.Rounds(planned)[0].Visits[0].LabelsAndTaints)
	}
}
