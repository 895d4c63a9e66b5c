package rollout

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/kuberefit/kuberefit/internal/visit"
	"github.com/kuberefit/kuberefit/internal/visit/history"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// upgraded returns a made-up run that has got through one control-plane node and so many workers.
func upgraded(workers int) (Course, Progress, time.Time) {
	began, to := time.Date(2026, 3, 1, 22, 0, 0, 0, time.UTC), version.MustParse("1.34.3")
	course := Course{Started: began, To: to, Planned: 3 + 3*workers, TakesBackup: true, Entry: &history.Run{From: current, Backup: "20260301T220000Z-v1.33.4"}}
	progress := Progress{Command: "ansible-playbook -i inventory kuberefit.kubeadm.upgrade_cluster", Hosts: []HostProgress{{"cp1", 41.26, []plan.Step{
		{Action: plan.SnapshotEtcd}, {Node: "cp1", Action: plan.Restart, Subject: "etcd"},
		{Node: "cp1", Action: plan.Restart, Subject: "kube-apiserver", Changes: []config.Change{{Source: "event_ttl_duration"}}},
	}}}}
	for i := range workers {
		name := fmt.Sprint("w", i+1)
		steps := []plan.Step{{Node: name, Action: plan.Drain}, {Node: name, Action: plan.ReplaceKubelet}, {Node: name, Action: plan.Uncordon}}
		progress.Hosts = append(progress.Hosts, HostProgress{name, float64(14 + i%40), steps})
	}
	return course, progress, began.Add(3 * time.Minute)
}

func assertGoldenReport(t *testing.T, name string, report Report) {
	report.Run, report.Kuberefit = "0123456789", "0.1.0"
	assertGolden(t, name+".txt", strings.Join(slices.Concat(report.Lines(), []string{"", report.Verdict()}), "\n")+"\n")
	if len(report.Hosts) < 10 {
		assertGolden(t, name+".md", report.Markdown())
		text, err := json.MarshalIndent(report, "", "  ")
		assert.NoError(t, err)
		assertGolden(t, name+".json", string(text)+"\n")
	}
}

func TestTheReportOfAFinishedRun(t *testing.T) {
	for name, workers := range map[string]int{"report": 2, "report-300": 300} {
		course, progress, now := upgraded(workers)
		course.Verified = true
		assertGoldenReport(t, name, course.Report(progress, now))
	}
}

func TestTheReportOfAFailure(t *testing.T) {
	course, progress, now := upgraded(3)
	progress.Hosts, progress.Left = progress.Hosts[:2], []Remainder{{"Update the workers", []string{"w2", "w3"}}}
	progress.Failures = []visit.Failure{{
		Host: "w2", Node: "w2", Doing: "drain", Limits: []string{"drain_timeout"},
		Cause: "waited 6m0s for node w2 to drain: a pod is still on the node: default/web-1: Cannot evict pod as it would violate the pod's disruption budget.",
	}}
	report := course.Report(progress, now)
	report.State = StateOf([]plan.Node{
		{Name: "cp1", Kubelet: course.To, ControlPlane: &plan.ControlPlane{Version: course.To}}, {Name: "cp2", Kubelet: course.To, ControlPlane: &plan.ControlPlane{Unhealthy: "refused"}},
		{Name: "w1", Kubelet: course.To}, {Name: "w2", Kubelet: current, Cordon: plan.OwnCordon}, {Name: "w3", Kubelet: current},
	})
	assertGoldenReport(t, "report-failed", report)
}

func TestTheOutcomeOfARun(t *testing.T) {
	for want, edit := range map[string]func(*Progress){
		history.Done:       func(*Progress) {},
		history.Stopped:    func(p *Progress) { p.Stopped, p.Left = "somebody has asked", []Remainder{{}} },
		history.RolledBack: func(p *Progress) { p.Failures = []visit.Failure{{RolledBack: true}} },
		history.Failed: func(p *Progress) {
			p.Stopped, p.Failures = "a worker has failed", []visit.Failure{{RolledBack: true}, {}}
		},
		Refused: func(p *Progress) { p.Hosts, p.Failures = nil, []visit.Failure{{}} },
	} {
		course, progress, now := upgraded(1)
		edit(&progress)
		report := course.Report(progress, now)
		assert.Equal(t, want, report.Outcome)
		assert.Equal(t, want == history.Done, report.Verdict() == "")
		assert.Equal(t, want == Refused, report.Backup == "", "a backup that was not taken is not named")
	}
}

func TestAnErrorOfManyHostsIsStatedOnce(t *testing.T) {
	const cause = "variable kube_version: 1.34 has no patch release"
	report := Course{}.Report(Progress{Failures: []visit.Failure{{Host: "cp1", Cause: cause}, {Host: "w1", Cause: cause}}}, time.Now())
	assert.Equal(t, []string{"Refused, and nothing in the cluster was changed.", "", "What failed on cp1, w1", "  " + cause}, report.Lines())
}

func TestTheReportNamesTheVersionsOnTheWay(t *testing.T) {
	course, progress, now := upgraded(2)
	course.PlannedVia = []version.Version{version.MustParse("1.32.3"), version.MustParse("1.33.4")}
	const passed = "The control plane went through v1.32.3, v1.33.4 on the way."
	assert.Contains(t, course.Report(progress, now).Markdown(), passed)
	progress.Stopped = "the deadline has passed"
	assert.NotContains(t, course.Report(progress, now).Markdown(), passed)
}
