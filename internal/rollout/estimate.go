package rollout

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/component/addons"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/internal/visit"
	"github.com/kuberefit/kuberefit/internal/visit/window"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// These are the lab's times.
const (
	controlPlaneRestart = 16 * time.Second
	nodeRestart         = 14 * time.Second
	staging             = 20 * time.Second
	addonRollout        = 11 * time.Second
	// kube-proxy is replaced one node at a time, and the lab has five.
	proxyPod = addonRollout / 5
)

// These are assumed, since they depend on the machine and on the cluster's data.
const (
	smallStep      = 3 * time.Second
	packageUpgrade = time.Minute
	rebootTime     = 2 * time.Minute
	dataRewrite    = time.Minute
)

// Estimate is how long a plan takes, without its hooks and prompts. It is a part of the stored plan.
type Estimate struct {
	// LeastSeconds holds if evicted pods stop at once, and MostSeconds if each takes its whole grace period.
	LeastSeconds int `json:"least_seconds"`
	MostSeconds  int `json:"most_seconds"`
	// Prompts is true when the run waits for an answer.
	Prompts bool `json:"prompts,omitempty"`
}

func (r *Run) estimate(rounds []Round) (e Estimate) {
	for _, round := range rounds {
		e.LeastSeconds += int(r.roundTime(round, nil).Seconds())
		e.MostSeconds += int(r.roundTime(round, r.drainSeconds).Seconds())
		e.Prompts = e.Prompts || slices.ContainsFunc(round.Visits, func(v Visit) bool { return v.Before.Prompt+v.After.Prompt != "" })
	}
	return e
}

// roundTime is the canary's time, and then that of the longest visit or of the tightest limit, if its work is spread evenly.
func (r *Run) roundTime(round Round, drainSeconds map[string]int64) time.Duration {
	var alone, longest time.Duration
	work := map[window.Claim]time.Duration{}
	for _, each := range round.Visits {
		took := r.visitTime(each.Order, drainSeconds[each.Node])
		if round.Pace == plan.OneAtATime || each.Ticket.Canary != "" && each.Ticket.Canary == each.Host {
			alone += took
			continue
		}
		longest = max(longest, took)
		for _, claim := range append(slices.Clip(each.Ticket.Claims), window.Claim{Name: "Ansible's forks", Limit: r.Forks}) {
			work[claim] += took
		}
	}
	for claim, total := range work {
		if claim.Limit > 0 {
			longest = max(longest, total/time.Duration(claim.Limit))
		}
	}
	return alone + longest
}

func (r *Run) visitTime(order visit.Order, drainSeconds int64) time.Duration {
	var took time.Duration
	for _, processes := range restartsOfVisit(order.Steps) {
		switch {
		case order.Pass == plan.AddonsPass:
		case slices.ContainsFunc(processes, func(process string) bool { return slices.Contains(staticpod.Components, process) }):
			took += controlPlaneRestart
		default:
			took += nodeRestart
		}
	}
	for _, step := range order.Steps {
		switch step.Action {
		case plan.Stage:
			took += staging
		case plan.Drain:
			took += time.Duration(drainSeconds) * time.Second
		case plan.UpgradePackages:
			took += packageUpgrade
		case plan.Reboot:
			took += rebootTime
		case plan.RewriteData:
			took += dataRewrite
		case plan.UpgradeApply, plan.UpgradeNode:
			took += smallStep
		case plan.UpdateAddon:
			if step.Subject == addons.KubeProxy {
				took += proxyPod * time.Duration(max(len(r.objects), len(r.Members)))
			} else {
				took += addonRollout
			}
		}
	}
	for _, wait := range []visit.Wait{order.Before, order.After} {
		if wait.Prompt == "" {
			took += wait.Pause
		}
	}
	return max(took, smallStep)
}

func (p Preview) describeEstimate() string {
	if p.Estimate.MostSeconds == 0 {
		return ""
	}
	text := "about " + roughly(p.Estimate.LeastSeconds)
	if most := roughly(p.Estimate.MostSeconds); most != roughly(p.Estimate.LeastSeconds) {
		text += ", or " + most + " if evicted pods take their whole grace periods"
	}
	var uncounted []string
	if len(p.Hooks) > 0 {
		uncounted = append(uncounted, "hooks")
	}
	if p.Estimate.Prompts {
		uncounted = append(uncounted, "prompts")
	}
	if len(uncounted) > 0 {
		text += "; " + strings.Join(uncounted, " and ") + " come on top"
	}
	return text
}

// roughly rounds up, and claims no more precision than an estimate has.
func roughly(seconds int) string {
	minutes := (seconds + 59) / 60
	if minutes > 20 {
		minutes = (minutes + 4) / 5 * 5
	}
	switch {
	case minutes < 60:
		return counted(minutes, "minute")
	case minutes%60 == 0:
		return counted(minutes/60, "hour")
	}
	return fmt.Sprintf("%s %d minutes", counted(minutes/60, "hour"), minutes%60)
}
