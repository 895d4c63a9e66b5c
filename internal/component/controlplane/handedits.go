package controlplane

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/internal/host/kubeadm"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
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
		if n.Present[pod.Name].Annotation(earlierTokensAnnotation) != "" && (strings.Contains(change.Path, earlierTokensAnnotation) || change.Path == "--"+issuerFlag || change.Path == "--"+audiencesFlag) {
			return false
		}
		// A node that an earlier run left out still has what the ConfigMap had then.
		flag, isFlag := strings.CutPrefix(change.Path, "--")
		place, value := merge.At(string(argsOf[pod.Name])).Flag(flag), []any{change.Before}
		return !isFlag || !merge.Same(place.Get(overlay.Tree(n.Stored)), value) && !merge.Same(d.overlay.Earlier(place), value)
	}
	anySuspect := slices.ContainsFunc(state.StaticPods, func(pod plan.StaticPod) bool {
		return slices.ContainsFunc(pod.Changes, func(change config.Change) bool { return suspect(pod, change) })
	})
	if !anySuspect || n.Earlier != nil { // The first hop has found them.
		return nil
	}
	baseline, err := n.baseline(ctx, d)
	if err != nil {
		return err
	}
	for i, pod := range state.StaticPods {
		for _, change := range handEdits(pod.Changes, baseline[pod.Name], n.Present[pod.Name]) {
			if suspect(pod, change) {
				state.StaticPods[i].HandEdits = append(state.StaticPods[i].HandEdits, change)
			}
		}
	}
	return nil
}

// handEdits returns the changes at places where a manifest departs from its baseline. With no baseline it errs towards
// an edit: any change may undo one, but for what each kubeadm spells in its own way.
func handEdits(changes []config.Change, baseline, present *staticpod.Manifest) []config.Change {
	if baseline == nil {
		return slices.DeleteFunc(slices.Clone(changes), func(change config.Change) bool {
			return strings.Contains(change.Path, "Probe") || strings.Contains(change.Path, "ports")
		})
	}
	edited := staticpod.Diff(baseline, present)
	return slices.DeleteFunc(slices.Clone(changes), func(change config.Change) bool {
		return !slices.ContainsFunc(edited, func(edit config.Change) bool { return edit.Path == change.Path })
	})
}

// earlierKubeadm returns one of the running minor version, which it fetches if need be, or "".
func (n *Node) earlierKubeadm(ctx context.Context, d *Desired, running version.Version) string {
	if installed := n.Host.Binary("kubeadm"); installed.Version.Minor() == running.Minor() {
		return installed.Path
	}
	path, err := n.Host.KubeadmAt(ctx, d.parameters.Downloads.Instead(d.Upgrade.Version, running).Source(running), n.StageDir(running))
	if err != nil {
		n.Warn("%s: without kubeadm %s, edits made directly in the manifests cannot be told from the new version's changes, so both are refused: %v", n.Host.Name, running, err)
		return ""
	}
	return path
}

// baseline renders the manifests as the kubeadm that wrote them would today. It is nil when that kubeadm is not to be had.
func (n *Node) baseline(ctx context.Context, d *Desired) (staticpod.Set, error) {
	// After an interrupted swap, the manifests that still have to change are the oldest.
	var running version.Version
	for _, component := range staticpod.Components[1:] {
		if m := n.Present[component]; m != nil && (running.IsZero() || m.Version().Less(running)) {
			running = m.Version()
		}
	}
	tool := n.Tool
	if tool.Version.Minor() != running.Minor() {
		path := n.earlierKubeadm(ctx, d, running)
		if path == "" {
			return nil, nil
		}
		var err error
		if tool, err = n.Kubeadm(ctx, path, n.Stored); err != nil {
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
