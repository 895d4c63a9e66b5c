package controlplane

import (
	"context"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/cri"
	"github.com/kuberefit/kuberefit/internal/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

var argsOf = map[string]config.Component{
	staticpod.Etcd: config.EtcdArgs, staticpod.APIServer: config.APIServerArgs,
	staticpod.ControllerManager: config.ControllerManagerArgs, staticpod.Scheduler: config.SchedulerArgs,
}

// findHandEdits marks the changes that neither the new version nor a variable accounts for. When a file is the
// whole desired state there are none: whatever it does not say is meant to go.
func (n *Node) findHandEdits(ctx context.Context, d *Desired, state *plan.ControlPlane) error {
	suspect := func(pod plan.StaticPod, change config.Change) bool {
		flag, isFlag := strings.CutPrefix(change.Path, "--")
		return change.Before != "" && change.Path != "image" && (!isFlag || !d.overlay.Sets(argsOf[pod.Name], flag))
	}
	anySuspect := slices.ContainsFunc(state.StaticPods, func(pod plan.StaticPod) bool {
		return slices.ContainsFunc(pod.Changes, func(change config.Change) bool { return suspect(pod, change) })
	})
	if d.overlay == nil || !anySuspect {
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
	local := d.Local.Clone()
	own := local.Find(config.Cluster)
	if err := own.Set(running, "kubernetesVersion"); err != nil {
		return nil, err
	}
	if etcd := n.Present[staticpod.Etcd]; etcd != nil && own.Get("etcd", "external") == nil {
		if err := own.Set(cri.Tag(etcd.Image()), "etcd", "local", "imageTag"); err != nil {
			return nil, err
		}
	}
	return n.Render(ctx, tool, local)
}
