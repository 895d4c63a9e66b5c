package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kuberefit/kuberefit/internal/component/backup"
	"github.com/kuberefit/kuberefit/internal/visit"
	"github.com/kuberefit/kuberefit/internal/visit/history"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// freshFor is how long the backup of a change that has moved no version yet still serves its rerun.
const freshFor = 24 * time.Hour

// change is the one that a run begins, or goes on with.
type change struct {
	// id is "" for a new one.
	id, backup string
	// holders are the hosts that have its backup, and takers those that are to take it.
	holders, takers []string
}

// findChange has a rerun keep the backup from before the first run, since a later one would be of a half-upgraded cluster.
func (r *Run) findChange(observed plan.Cluster, to version.Version, now time.Time) (c change) {
	last := r.History.Last()
	var first history.Run
	if i := slices.IndexFunc(r.History, func(run history.Run) bool { return run.Change == last.Change }); i >= 0 {
		first = r.History[i]
	}
	moved, arrived := observed.Version != first.From, observed.Version == last.To
	for _, n := range observed.Nodes {
		if n.ControlPlane != nil {
			moved, arrived = moved || n.ControlPlane.Version != first.From, arrived && n.ControlPlane.Version == last.To
		}
	}
	// A run under --limit is done, and its change is not.
	goesOn := last.Unfinished() && (moved || now.Sub(first.Started) < freshFor) || last.Outcome == history.Done && moved && !arrived
	if goesOn && !last.To.Less(to) {
		c.id, c.backup = last.Change, last.Backup
	}
	// Data from before an upgrade has been restored under the upgraded hosts. A new backup would be of neither version.
	if last.Outcome == history.Restored && !arrived && to == last.From {
		c.backup = last.Backup
	}
	for _, member := range r.controlPlanes() {
		if slices.Contains(member.Backups, c.backup) {
			c.holders = append(c.holders, member.InventoryName)
		} else {
			c.takers = append(c.takers, member.InventoryName)
		}
	}
	switch {
	case len(c.holders) > 0 && moved:
		c.takers = nil
	case len(c.holders) == 0 && (moved || c.backup == ""):
		c.backup = backup.Name(now, observed.Version)
	}
	return c
}

func takesBackup(p plan.Plan) bool {
	return slices.ContainsFunc(p.Steps, func(step plan.Step) bool { return step.Action == plan.SnapshotEtcd })
}

// backupOf names the backup that a plan takes or relies on, or is "".
func (r *Run) backupOf(p plan.Plan) string {
	if takesBackup(p) || len(r.change.holders) > 0 {
		return r.change.backup
	}
	return ""
}

// entry returns the plan's line in the history, without what only the controller knows.
func (r *Run) entry(p plan.Plan, started time.Time) *history.Run {
	return &history.Run{Change: r.change.id, Started: started.UTC().Truncate(time.Second), From: p.From, To: p.To, Variables: VariablesOf(p.Steps), Outcome: history.Running, Backup: r.backupOf(p)}
}

// VariablesOf names those behind the changes of steps.
func VariablesOf(steps []plan.Step) (names []string) {
	for _, step := range steps {
		for _, change := range step.Changes {
			if name := visit.VariableOf(change); name != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// earlierRuns tells of the lock, and of what a run has left behind.
func (r *Run) earlierRuns(p plan.Plan) (found []plan.Finding) {
	tell := func(node, format string, args ...any) {
		found = append(found, plan.Finding{Check: plan.EarlierRunCheck, Node: node, Message: fmt.Sprintf(format, args...)})
	}
	last, held := r.History.Last(), r.Holder.IsAlive(r.Dead)
	if held {
		tell("", "the cluster's lock is held by %s", r.Holder)
	}
	if last.Unfinished() && len(p.Steps) > 0 && (!held || r.Holder.Run != last.ID) {
		outcome := cmp.Or(map[string]string{history.Running: "was interrupted", history.Failed: last.Outcome, history.RolledBack: "failed and was rolled back"}[last.Outcome], "was "+last.Outcome)
		tell("", "the run that %s began at %s %s", last.Actor, last.Started.Format(time.RFC3339), outcome)
	}
	for _, member := range r.Members {
		if r.placements[member.Name].cordon == plan.OwnCordon {
			tell(member.Name, "an earlier run has cordoned it; a rerun lifts that, and so does the playbook kuberefit.kubeadm.abandon")
		}
	}
	return found
}
