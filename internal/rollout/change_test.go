package rollout

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/visit/history"
	"github.com/kuberefit/kuberefit/internal/visit/lock"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

func upgradingRun() (*Run, plan.Cluster) {
	run, observed := newRun("new", 1)
	for i := range run.Members {
		run.Members[i].Wants = parse("1.34.3")
	}
	for _, n := range observed.Nodes[:2] {
		n.ControlPlane.StaticPods[0].Changes = []config.Change{{Path: "image", Before: "kube-apiserver:v1.33.4", After: "kube-apiserver:v1.34.3", Source: "kube_version"}}
	}
	return run, observed
}

func TestAChangeHasOneBackup(t *testing.T) {
	for name, each := range map[string]struct {
		outcome, to string
		age         time.Duration
		moved       bool
		holders     int
		takers      string
		goesOn      bool
	}{
		"half upgraded, weeks later":          {history.Running, "1.34.3", 500 * time.Hour, true, 2, "", true},
		"half upgraded, one copy deleted":     {history.Failed, "1.34.3", time.Hour, true, 1, "", true},
		"done under a limit":                  {history.Done, "1.34.3", time.Hour, true, 2, "", true},
		"killed while it took the backup":     {history.Running, "1.34.3", time.Hour, false, 1, "host-cp2", true},
		"rolled back on the first node, once": {history.RolledBack, "1.34.3", 500 * time.Hour, false, 2, "host-cp1 host-cp2", false},
		"restored":                            {history.Restored, "1.34.3", time.Hour, true, 2, "host-cp1 host-cp2", false},
		"an unfinished change to less":        {history.Failed, "1.33.9", time.Hour, true, 2, "host-cp1 host-cp2", false},
	} {
		run, observed := upgradingRun()
		run.History = history.Runs{{ID: "a", Change: "a", Started: time.Now().Add(-each.age), From: current, To: parse(each.to), Outcome: each.outcome, Backup: "first"}}
		for i := range each.holders {
			run.Members[i].Backups = []string{"first"}
		}
		if each.moved {
			observed.Nodes[0].ControlPlane.Version = parse(each.to)
		}
		decision := decide(t, run, observed, nil)
		var takers []string
		for _, round := range decision.Rounds {
			if round.Title == "Take the backup" {
				takers = hostsOf(round)
			}
		}
		assert.Equal(t, each.takers, strings.Join(takers, " "), name)
		assert.Equal(t, each.goesOn, decision.Course.Entry.Change == "a", name)
		assert.Equal(t, each.goesOn, decision.Course.Entry.Backup == "first", name)
	}
}

func TestThePlanSaysHowToBackOut(t *testing.T) {
	run, observed := upgradingRun()
	preview := decide(t, run, observed, nil).Preview
	assert.Equal(t, "cp1: restart kube-apiserver", preview.NoReturn.String())
	assert.Contains(t, preview.Lines(), `  Once kube-apiserver has restarted on cp1, the only way back is the playbook kuberefit.kubeadm.roll_back, which loses what was written since the backup.`)

	run, observed = newRun("new", 1)
	preview = decide(t, run, observed, nil).Preview
	assert.Nil(t, preview.NoReturn)
	assert.Contains(t, preview.BackOut, "To go back, give the variables their earlier values and run again.")
}

func TestThePreviewTellsOfAnEarlierRun(t *testing.T) {
	run, observed := upgradingRun()
	run.History = history.Runs{{ID: "a", Actor: history.Actor{User: "root", Machine: "bastion"}, To: parse("1.34.3"), Outcome: history.Running}}
	run.Holder, run.placements = lock.Holder{Run: "a", Owner: "root on bastion", Left: time.Minute}, map[string]placement{"w1": {cordon: plan.OwnCordon}}
	warnings := func() string { return strings.Join(Warnings(decide(t, run, observed, nil).Preview.Plan), "\n") }
	assert.Regexp(t, "^the cluster's lock is held by root on bastion, run a; .* expires in 1m0s .*\nw1: an earlier run has cordoned it.*$", warnings())
	run.Dead = []string{"a"}
	assert.Regexp(t, "^the run that root on bastion began at .* was interrupted", warnings())
}

func TestADeadlineReachesEveryVisit(t *testing.T) {
	run, observed := upgradingRun()
	run.Steering.Deadline = "1h"
	decision := decide(t, run, observed, nil)
	require.NotEmpty(t, decision.Rounds)
	for _, round := range decision.Rounds {
		for _, each := range round.Visits {
			assert.Equal(t, decision.Course.Started.Add(time.Hour), each.Deadline)
		}
	}
	run.Steering.Deadline = "2020-01-01T00:00Z"
	assert.Contains(t, decide(t, run, observed, nil).Stop, "refit_deadline passed at 2020-01-01T00:00:00Z")
}

func TestTheRunAfterARestoreKeepsTheBackupFromBeforeTheUpgrade(t *testing.T) {
	run, observed := newRun("new", 0)
	upgraded := version.MustParse("1.34.3")
	run.History = history.Runs{{ID: "r", Change: "r", From: upgraded, To: current, Outcome: history.Restored, Backup: "before"}}
	for i := range run.Members {
		run.Members[i].Backups = []string{"before"}
	}
	assert.NotEmpty(t, run.findChange(observed, upgraded, time.Now()).takers, "after a rollback the upgrade begins anew")

	for _, n := range observed.Nodes {
		n.ControlPlane.Version = upgraded
	}
	run.change = run.findChange(observed, upgraded, time.Now())
	assert.Equal(t, "before", run.change.backup)
	assert.Empty(t, run.change.takers)
	lines, _ := run.backOut(plan.Plan{From: current, To: upgraded, Steps: []plan.Step{{Action: plan.UpgradeApply}}})
	assert.Contains(t, lines[1], "the only way back is the playbook kuberefit.kubeadm.roll_back")
}
