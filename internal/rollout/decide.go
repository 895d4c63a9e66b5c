package rollout

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/visit/history"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Course is what a run carries from one plan to the next, and on to its report.
type Course struct {
	Started time.Time
	Timeout time.Duration
	Peers   []string
	// Planned counts the steps of the plans so far.
	Planned int
	To      version.Version
	// Verifies is true once the next observation is the last, and Verified when that has found nothing left to do.
	Verifies, Verified bool
	// Findings are those of the latest plan.
	Findings []plan.Finding
	// Entry is the run's in the history, or nil while it has no step.
	Entry       *history.Run
	TakesBackup bool
	// BackedUp names the hosts that get a new backup, ours or kubeadm's.
	BackedUp []string
	// Via has the releases on the way to To. Withheld has the settings that some of them lack, each with the last that does.
	Via      []version.Version
	Withheld map[string]version.Version
	// PlannedVia is the plan's, for the report, since Via is cleared before the last observation.
	PlannedVia []version.Version
	// Played counts the rounds so far.
	Played int
}

// Decision is what follows from observing the hosts.
type Decision struct {
	// Preview is nil when there is no plan to show.
	Preview *Preview
	Rounds  []Round
	Course  Course
	// Begins is true when these rounds are the plan's own, and the history is to have its entry.
	Begins bool
	// Stop says why the run fails here, or is "".
	Stop string
}

// Planner returns the checked plan for the run's members. It waits a little while unsettled is true of that plan.
type Planner func(unsettled func(plan.Plan) bool) (plan.Plan, error)

// Decide plans. earlier is nil after the run's first observation.
func (r *Run) Decide(earlier *Course, planner Planner) (Decision, error) {
	const factsAndTidying = 2
	d, err := r.decide(earlier, planner)
	if d.Preview != nil {
		d.Preview.Cluster, d.Preview.Date, d.Preview.Kuberefit = r.clusterName(), time.Now().UTC().Truncate(time.Second), r.Release
	}
	if d.Course.Played += len(d.Rounds); d.Course.Played+factsAndTidying > plays && !d.Course.Verified {
		d.Rounds, d.Stop = nil, fmt.Sprintf("This run would need more than the playbook's %d plays; set kube_version to an earlier minor version first.", plays)
	}
	return d, err
}

func (r *Run) decide(earlier *Course, planner Planner) (Decision, error) {
	d := Decision{Course: Course{Started: time.Now()}}
	if earlier != nil {
		d.Course = *earlier
	}
	d.Course.Timeout, d.Course.Peers, r.Via = r.Steering.Timeout, r.Peers(), d.Course.Via
	var outages []plan.Outage
	again := Round{Title: "Plan again", Pace: plan.AllAtOnce, Observes: slices.Clone(r.Unreachable)}
	for _, member := range r.Members {
		outages, again.Observes = append(outages, member.Outage), append(again.Observes, member.InventoryName)
	}
	repair := plan.Repair(outages...)
	switch {
	case len(repair.Steps) > 0 && earlier != nil:
		return d, fmt.Errorf("%s is needed now, and was not when the run began; run again", repair.Steps[0])
	case len(repair.Steps) > 0:
		d.Preview = &Preview{Format: previewFormat, Plan: repair}
		if d.Stop = r.objection(*d.Preview); d.Stop == "" {
			d.Rounds, d.Course.Planned = append(r.Rounds(repair), again), len(repair.Steps)
		}
		return d, nil
	case slices.ContainsFunc(r.Members, func(m Member) bool { return m.Incomplete }) || r.withhold(&d.Course):
		d.Rounds = []Round{again}
		if i := slices.IndexFunc(r.Members, func(m Member) bool { return m.Route != nil }); i >= 0 {
			var err error
			if d.Course.Via, err = r.settleRoute(r.Members[i].Route); err != nil {
				d.Rounds, d.Stop = nil, fmt.Sprintf("%v [%s]", err, plan.VersionCheck)
			}
		}
		return d, nil
	case d.Course.Verifies:
		return r.verify(d, planner)
	}
	// The last observation only has a way ahead of it if the control plane has stayed.
	if !slices.Contains(r.Steering.SkippedPasses(), plan.ControlPlanePass) {
		d.Course.Via, d.Course.Withheld = nil, nil
	}
	planned, err := planner(unsettled)
	if err != nil {
		return d, err
	}
	if r.deadline, err = r.Steering.DeadlineFrom(d.Course.Started); err != nil {
		return d, err
	}
	d.Course.Findings, planned.Findings = planned.Findings, slices.Concat(r.earlierRuns(planned), planned.Findings)
	if len(planned.Steps) > 0 && !r.deadline.IsZero() && time.Now().After(r.deadline) {
		planned.Findings = append(planned.Findings, plan.Finding{Check: plan.VariableCheck, Blocking: true, Message: "refit_deadline passed at " + r.deadline.Format(time.RFC3339) + "; set a later one, or delete it"})
	}
	rounds := r.Rounds(planned)
	d.Preview = new(r.Preview(planned, rounds))
	if d.Stop = r.objection(*d.Preview); d.Stop != "" {
		return d, nil
	}
	if d.Rounds, d.Course.To = rounds, planned.To; len(planned.Steps) > 0 {
		d.Rounds, d.Course.Verifies, d.Course.Entry, d.Begins = append(rounds, r.Verification(planned)), true, r.entry(planned, d.Course.Started), true
	}
	d.Course.Planned, d.Course.PlannedVia, d.Course.TakesBackup = d.Course.Planned+len(planned.Steps), planned.Via, takesBackup(planned)
	for _, round := range rounds {
		for _, each := range round.Visits {
			migrates := slices.ContainsFunc(each.Steps, func(step plan.Step) bool { return step.Action == plan.UpgradeApply || step.Action == plan.UpgradeNode })
			if migrates || each.Pass == plan.ProtectPass {
				d.Course.BackedUp = append(d.Course.BackedUp, each.Host)
			}
		}
	}
	return d, nil
}

func (r *Run) objection(preview Preview) string {
	if refusals := Refusals(preview.Plan); len(refusals) > 0 {
		return strings.Join(refusals, "\n")
	}
	if err := preview.DriftError(); r.Steering.FailOnDrift && err != nil {
		return fmt.Sprintf("refit_fail_on_drift is set, and %v.", err)
	}
	if r.Approved == nil {
		return ""
	}
	if err := preview.Within(*r.Approved); err != nil {
		return fmt.Sprintf("refit_approved_plan does not cover this run: %v. Write a new plan with --check -e refit_plan_file=FILE, and have that approved.", err)
	}
	return ""
}

// verify requires an empty plan, and that nothing is unhealthy which was healthy before.
func (r *Run) verify(d Decision, planner Planner) (Decision, error) {
	before := d.Course.Findings
	planned, err := planner(func(p plan.Plan) bool { return unsettled(p) || newlyUnhealthy(before, p) != nil })
	if err != nil {
		return d, err
	}
	d.Course.Findings = planned.Findings
	if err := newlyUnhealthy(before, planned); err != nil {
		d.Stop = fmt.Sprintf("The cluster is less healthy than before the run: %v", err)
		// Binaries that wait for a later run are staged, and not installed.
	} else if slices.ContainsFunc(planned.Steps, func(step plan.Step) bool { return step.Action != plan.Stage }) || planned.Err() != nil {
		d.Preview, d.Stop = new(r.Preview(planned, nil)), "Work remains after the run; run again."
	} else {
		d.Rounds, d.Course.Verified = r.Closing(planned, d.Course.BackedUp), true
	}
	return d, nil
}

func isAboutHealth(f plan.Finding) bool {
	return f.Check == plan.HealthCheck || f.Check == plan.EtcdHealthCheck
}

// unsettled reports whether every refusal is one that a cluster may still show just after a restart.
func unsettled(p plan.Plan) bool {
	return p.Err() != nil && !slices.ContainsFunc(p.Findings, func(f plan.Finding) bool { return f.Blocking && !isAboutHealth(f) })
}

func newlyUnhealthy(before []plan.Finding, p plan.Plan) error {
	// The parentheses hold a probe's error, which differs from one attempt to the next.
	subject := func(f plan.Finding) string { return f.Node + strings.Split(f.Message, "(")[0] }
	var problems []error
	for _, finding := range p.Findings {
		if isAboutHealth(finding) && len(p.Steps) == 0 && !slices.ContainsFunc(before, func(known plan.Finding) bool { return subject(known) == subject(finding) }) {
			problems = append(problems, errors.New(finding.String()))
		}
	}
	return errors.Join(problems...)
}
