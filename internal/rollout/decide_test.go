package rollout

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

func encode(t *testing.T, preview *Preview) string {
	text, err := json.Marshal(preview)
	require.NoError(t, err)
	return string(text)
}

func decide(t *testing.T, run *Run, observed plan.Cluster, earlier *Course) Decision {
	t.Helper()
	decision, err := run.Decide(earlier, func(func(plan.Plan) bool) (plan.Plan, error) { return run.Plan(observed) })
	require.NoError(t, err)
	return decision
}

func titlesOf(rounds []Round) (all []string) {
	for _, round := range rounds {
		all = append(all, round.Title)
	}
	return all
}

func TestThePlaybookHasAPlayForEveryRound(t *testing.T) {
	run, observed := newRun("new", 2)
	for i := range run.Members {
		run.Members[i].Wants, run.Members[i].Hooks = version.MustParse("1.34.3"), map[string][]string{"before_workers": {"cni.yml"}}
	}
	observed.Nodes[0].Labels, observed.Addons = aChange, []plan.Addon{{Name: "kube-proxy", Image: "new", Changes: aChange}}
	run.Members[0].Kernel.ReservedPorts, observed.Unrewritten = aChange, []string{"secrets"}
	observed.Nodes[0].ControlPlane.Switch, observed.Nodes[0].ControlPlane.EtcdPatch = aChange, aChange
	rounds := decide(t, run, observed, nil).Rounds
	assert.Equal(t, []string{
		"Stage binaries and images", "Take the backup", "Update labels and taints", "Prepare the nodes' kernels", "Prepare etcd for its new version",
		"Update the control plane", "Switch the API servers over", "Rewrite the stored data", "Update the addons",
		"Update the control plane's kubelets", "Run the hooks before the workers", "Update the workers", "Verify",
	}, titlesOf(rounds))
	playbook, err := os.ReadFile("../../playbooks/parts/rounds.yml")
	require.NoError(t, err)
	// An etcd that is a service has two rounds in place of the one above.
	const factsRepairPlanAndTidying = 4
	assert.LessOrEqual(t, len(rounds)+1+factsRepairPlanAndTidying, plays)
	assert.Equal(t, plays, strings.Count(string(playbook), "import_playbook: round.yml"))
}

func TestARepairIsAPlanOfItsOwn(t *testing.T) {
	run, observed := newRun("new", 1)
	run.Members[1].Outage, run.Members[1].Incomplete = plan.Outage{Node: "cp2", Expired: []string{"apiserver"}, Stopped: []string{"etcd"}}, true
	decision := decide(t, run, observed, nil)
	assert.Subset(t, decision.Preview.Lines(), []string{
		"  1. Repair: cp2", "     Renew certificates, since these have expired: apiserver. [renew-expired-certificates]", "     Start etcd, since an interrupted run left it out of service. [start]",
	})
	assert.Equal(t, []string{"Repair the control plane", "Plan again"}, titlesOf(decision.Rounds))
	assert.Equal(t, []string{"host-cp1", "host-cp2", "host-w1"}, decision.Rounds[1].Observes)

	run.Steering.FailOnDrift = true
	assert.Empty(t, decide(t, run, observed, nil).Rounds, "a drift check changes nothing")

	_, err := run.Decide(&decision.Course, nil)
	assert.ErrorContains(t, err, "cp2: renew-expired-certificates is needed now")
}

func TestVerifyingRequiresTheEarlierHealth(t *testing.T) {
	sick := func(probe string) []plan.Finding {
		return []plan.Finding{{Check: plan.EtcdHealthCheck, Message: "etcd member cp2 is not healthy (" + probe + "); repair it"}}
	}
	run, observed := newRun("new", 0)
	course := decide(t, run, observed, nil).Course
	assert.Equal(t, "Work remains after the run; run again.", decide(t, run, observed, &course).Stop)

	observed.Config, observed.Nodes[0].ControlPlane.StaticPods, observed.Nodes[1].ControlPlane.StaticPods = nil, nil, nil
	assert.True(t, decide(t, run, observed, &course).Course.Report(Progress{}, time.Now()).Verified)
	observed.Findings = sick("timeout")
	assert.Contains(t, decide(t, run, observed, &course).Stop, "less healthy than before the run: etcd member cp2 is not healthy")

	course.Findings = sick("refused")
	decision := decide(t, run, observed, &course)
	assert.Empty(t, decision.Stop)
	report := strings.Join(decision.Course.Report(Progress{}, time.Now()).Lines(), "\n")
	assert.Contains(t, report, "Warnings\n  etcd member cp2 is not healthy")
	assert.NotContains(t, report, "verified")
}

func TestAnApprovedPlan(t *testing.T) {
	run, observed := newRun("new", 1)
	approved := encode(t, decide(t, run, observed, nil).Preview)
	for want, change := range map[string]func(*Run, *plan.Cluster){
		"": func(r *Run, _ *plan.Cluster) { r.Members[2].Kubelet.Changes = nil },
		"w1: configure-kubelet (maxPods: (unset) -> 8)": func(r *Run, _ *plan.Cluster) {
			r.Members[2].Kubelet.Changes = []config.Change{{Path: "maxPods", After: "8"}}
		},
		"w1: drain (pods cannot stay)":                 func(r *Run, _ *plan.Cluster) { r.Members[2].Kubelet.DrainReason = "pods cannot stay" },
		"cp1: restart-kubelet (it is stale)":           func(r *Run, _ *plan.Cluster) { r.Members[0].Kubelet.Stale = "it is stale" },
		"w1: the hook new.yml":                         func(r *Run, _ *plan.Cluster) { r.Members[2].Hooks = map[string][]string{"after_uncordon": {"new.yml"}} },
		"it goes to v1.33.4, and this run would go to": func(_ *Run, c *plan.Cluster) { c.Version = version.MustParse("1.33.9") },
		"it is not a file that refit_plan_file wrote":  func(r *Run, _ *plan.Cluster) { r.Approved = new("") },
		"it is in format 2":                            func(r *Run, _ *plan.Cluster) { r.Approved = new(`{"version": 2}`) },
	} {
		run, observed := newRun("new", 1)
		run.Approved = &approved
		change(run, &observed)
		decision := decide(t, run, observed, nil)
		assert.Contains(t, decision.Stop, want)
		assert.Equal(t, want == "", len(decision.Rounds) > 0, decision.Stop)
	}
}
