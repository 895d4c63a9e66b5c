package rollout

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/kuberefit/kuberefit/internal/visit/window"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

func TestTheEstimateFollowsThePlan(t *testing.T) {
	// Each of 21 workers takes 14 s and a grace period of 30 s. Their taints take 3 s.
	const taints, restart, whole = 3, 14, 44
	for name, each := range map[string]struct {
		edit        func(*Run, *Member)
		least, most int
	}{
		"one at a time":      {func(_ *Run, m *Member) { m.Window.Size = "1" }, 21 * restart, 21 * whole},
		"a window of ten":    {func(*Run, *Member) {}, 3 * restart, 3 * whole},
		"no canary":          {func(_ *Run, m *Member) { m.Window = window.Rules{NoCanary: true} }, restart, whole},
		"five forks":         {func(r *Run, _ *Member) { r.Forks = 5 }, 5 * restart, 5 * whole},
		"two in the zone":    {func(r *Run, m *Member) { m.Window.PerZone, r.placements[m.Name] = "2", placement{zone: "a"} }, 11 * restart, 11 * whole},
		"one slow drain":     {func(r *Run, _ *Member) { r.drainSeconds["w9"] = 600 }, 3 * restart, whole + restart + 600},
		"a pause":            {func(_ *Run, m *Member) { m.Draining.PauseAfter = time.Minute }, 3 * (restart + 60), 3 * (whole + 60)},
		"a reboot each time": {func(_ *Run, m *Member) { m.System.Reboots = plan.RebootAlways }, 3 * (2*restart + 120), 3 * (whole + restart + 120)},
	} {
		var workers []string
		for i := range 21 {
			workers = append(workers, fmt.Sprint("w", i))
		}
		s := newFakeSite(workers, func(*plan.Cluster, *plan.ControlPlane) {}, "1.33.4")
		for i := range workers {
			member := &s.Members[3+i]
			member.Kubelet.Changes, member.Kubelet.DrainReason, member.Window.Size = aChange, "pods cannot stay", "10"
			each.edit(s.Run, member)
		}
		assert.Equal(t, Estimate{LeastSeconds: taints + each.least, MostSeconds: taints + each.most}, s.preview(t).Estimate, name)
	}
}

func TestAnEstimateIsRough(t *testing.T) {
	for seconds, want := range map[int]string{3: "1 minute", 181: "4 minutes", 1261: "25 minutes", 3500: "1 hour", 7300: "2 hours 5 minutes"} {
		assert.Equal(t, want, roughly(seconds))
	}
}
