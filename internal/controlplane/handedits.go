package controlplane

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/cri"
	"github.com/kuberefit/kuberefit/internal/kubeadm"
	"github.com/kuberefit/kuberefit/internal/merge"
	"github.com/kuberefit/kuberefit/internal/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

var argsOf = map[string]config.Component{
	staticpod.Etcd: config.EtcdArgs, staticpod.APIServer: config.APIServerArgs,
	staticpod.ControllerManager: config.ControllerManagerArgs, staticpod.Scheduler: config.SchedulerArgs,
}

// findHandEdits marks the changes that undo what the stored configuration does not account for. When a file is the
// whole desired state there are none: whatever it does not say is meant to go.
func (n *Node) findHandEdits(ctx context.Context, d *Desired, state *plan.ControlPlane) error {
	suspect := func(pod plan.StaticPod, change config.Change) bool {
		if d.overlay == nil || change.Before == "" || change.Path == "image" || d.overlay.Vetted(pod.Name, n.Present[pod.Name]) {
			return false
		}
		// A node that an earlier run left out still has what the ConfigMap had then.
		flag, isFlag := strings.CutPrefix(change.Path, "--")
		return !isFlag || !merge.Same(d.overlay.Earlier(merge.At(string(argsOf[pod.Name])).Flag(flag)), []any{change.Before})
	}
	anySuspect := slices.ContainsFunc(state.StaticPods, func(pod plan.StaticPod) bool {
		return slices.ContainsFunc(pod.Changes, func(change config.Change) bool { return suspect(pod, change) })
	})
	if !anySuspect {
		return nil
	}
	baseline, err := n.baseline(ctx, d)
	if err != nil {
		return err
	}
	if baseline == nil {
		n.Warn("unverified on %s: the installed kubeadm is not of the running version, so edits made directly in the manifests cannot be told from the new version's changes; read the plan", n.Host.Name)
		return nil
	}
	for i, pod := range state.StaticPods {
		edited := staticpod.Diff(baseline[pod.Name], n.Present[pod.Name])
		for _, change := range pod.Changes {
			if suspect(pod, change) && slices.ContainsFunc(edited, func(edit config.Change) bool { return edit.Path == change.Path }) {
				state.StaticPods[i].HandEdits = append(state.StaticPods[i].HandEdits, change)
			}
		}
	}
	return nil
}

// baseline renders the manifests as the kubeadm that wrote them would today. It is nil when that kubeadm is gone.
func (n *Node) baseline(ctx context.Context, d *Desired) (staticpod.Set, error) {
	installed := n.Host.Program("kubeadm")
	// After an interrupted swap, the manifests that still have to change are the oldest.
	var running version.Version
	for _, component := range staticpod.Components[1:] {
		if m := n.Present[component]; m != nil && (running.IsZero() || m.Version().Less(running)) {
			running = m.Version()
		}
	}
	tool := n.Tool
	if tool.Version.Minor() != running.Minor() {
		if installed.Version.Minor() != running.Minor() {
			return nil, nil
		}
		var err error
		if tool, err = n.Kubeadm(ctx, installed.Path, n.Stored); err != nil {
			return nil, err
		}
	}
	own, err := n.withOwnFields(n.Stored, d.overlay.Own...)
	if err != nil {
		return nil, err
	}
	before := &Desired{Upgrade: kubeadm.Upgrade{Version: running, PatchesDir: d.presentPatches()}}
	if etcd := n.Present[staticpod.Etcd]; etcd != nil && own.Get("etcd", "external") == nil {
		if err := own.Set(cri.Tag(etcd.Image()), "etcd", "local", "imageTag"); err != nil {
			return nil, err
		}
	}
	if err := n.setLocal(before, nil, own); err != nil {
		return nil, err
	}
	return n.Render(ctx, tool, before.Local)
}

// presentPatches returns the directory of the patches that the manifests were rendered with, if any.
func (d *Desired) presentPatches() string {
	if d.presentFile.Find(config.Cluster) == nil {
		return ExistingDir(d.overlay.PatchesDir)
	}
	return ExistingDir(cmp.Or(d.presentFile.Find(config.Upgrade).Text("node", "patches", "directory"), d.presentFile.Find(config.Init).Text("patches", "directory")))
}
