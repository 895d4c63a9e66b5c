package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kuberefit/kuberefit/internal/component/backup"
	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/internal/visit/history"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// raisesMinor reports whether a step gives etcd or an API server a new minor version, after which the stored data may be in a newer form.
func raisesMinor(step plan.Step) bool {
	minor := func(text string) int {
		plain, _ := version.Parse(text)
		return cmp.Or(plain, cri.TagVersion(text)).Minor()
	}
	return step.Action == plan.Restart && (step.Subject == staticpod.APIServer || step.Subject == staticpod.Etcd) && slices.ContainsFunc(step.Changes, func(change config.Change) bool {
		return (change.Path == "image" || change.Path == "version") && minor(change.Before) < minor(change.After)
	})
}

// backOut says how, and returns the step after which only a restore can.
func (r *Run) backOut(p plan.Plan) (lines []string, noReturn *plan.Step) {
	if len(p.Steps) == 0 || p.Nodes(plan.RepairPass) != nil {
		return nil, nil
	}
	lines = []string{"To stop after the hosts in progress, run the playbook kuberefit.kubeadm.stop. To lift the run's cordons too, run kuberefit.kubeadm.abandon."}
	way := "the only way back is the playbook kuberefit.kubeadm.roll_back, which loses what was written since the backup"
	if r.backupOf(p) == "" {
		way = "there is no way back, since this run has no backup"
	}
	at := slices.IndexFunc(p.Steps, raisesMinor)
	switch begun := slices.ContainsFunc(r.History, func(run history.Run) bool { return run.Change == r.change.id && run.From.Minor() < p.From.Minor() }); {
	case begun:
		lines = append(lines, "An earlier run has given the control plane a new minor version, so "+way+".")
	case at >= 0:
		noReturn = &p.Steps[at]
		lines = append(lines, fmt.Sprintf("Once %s has restarted on %s, %s.", noReturn.Subject, noReturn.Node, way))
	case p.From.Minor() < p.To.Minor(): // The stored version is behind the API servers, as after a restore of etcd.
		lines = append(lines, "An earlier run has given the control plane a new minor version, so "+way+".")
	case p.From != p.To:
		lines = append(lines, fmt.Sprintf(`To go back, set kube_version: "%s" and the other variables' earlier values, and run again.`, p.From.Bare()))
	default:
		lines = append(lines, "To go back, give the variables their earlier values and run again.")
	}
	if slices.ContainsFunc(p.Steps, func(step plan.Step) bool {
		return step.Action == plan.UpdateRuntime || step.Action == plan.UpgradePackages
	}) {
		lines = append(lines, "Going back leaves the container runtime and the OS packages as they are.")
	}
	if slices.ContainsFunc(p.Steps, func(step plan.Step) bool {
		return step.Pass == plan.EtcdServicePass && len(step.Changes) > 0 && step.Changes[0].Path == "version"
	}) {
		lines = append(lines, "An earlier etcd_version does not take etcd back; only kuberefit.kubeadm.roll_back does.")
	}
	if takesBackup(p) {
		lines = append(lines, fmt.Sprintf("The backup will be in %s on %s.", backup.Dir(node.DefaultState), nodeList(slices.Concat(r.change.holders, r.change.takers))))
	} else if len(r.change.holders) > 0 {
		lines = append(lines, fmt.Sprintf("The backup %s, on %s, is from before this change and is kept.", r.change.backup, nodeList(r.change.holders)))
	}
	return lines, noReturn
}
