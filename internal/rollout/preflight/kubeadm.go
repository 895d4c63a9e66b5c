package preflight

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/kubeadm"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// runsKubeadm reports whether the plan has `kubeadm upgrade` for this node. Kubespray's workers get none.
func (h Host) runsKubeadm() bool {
	if h.ControlPlane == nil {
		return !h.KubeletStays && h.Host.KubeadmKubelet() && h.Host.Binary("kubelet").Version != h.Source.Version
	}
	own := h.ControlPlane.Cluster.Nodes[0].ControlPlane
	return own.Version != h.Source.Version || own.Unfinished || h.ControlPlane.Cluster.Version != h.Source.Version
}

// checkSystem has the target kubeadm make now the checks of the node that it would make in the middle of the upgrade.
func (h Host) checkSystem(ctx context.Context, found *findings) {
	if !kubeadm.ChecksNodes(h.Source.Version) {
		return
	}
	upgrade := kubeadm.Upgrade{Version: h.Source.Version, IgnorePreflightErrors: h.Parameters.IgnorePreflightErrors, SkipPhases: h.Parameters.SkipPhases}
	for _, section := range []string{"apply", "node"} {
		stated := merge.At(section).Get(h.Overlay.Documents[inventory.Upgrade].After)
		upgrade.IgnorePreflightErrors = slices.Concat(upgrade.IgnorePreflightErrors, overlay.Texts(merge.At("ignorePreflightErrors").Get(stated)))
		upgrade.SkipPhases = slices.Concat(upgrade.SkipPhases, overlay.Texts(merge.At("skipPhases").Get(stated)))
	}
	path, err := h.Host.KubeadmAt(ctx, h.Source, h.StageDir)
	if err != nil {
		found.refuse(plan.ProgramsCheck, h.Host.Name, "%v; correct the download variables or the mirror", err)
		return
	}
	var failures []kubeadm.FailedCheck
	tool, err := h.Kubeadm(ctx, path, nil)
	if err == nil && h.Distant {
		failures, err = tool.CheckSystem(ctx, upgrade, h.Host.CRISocket)
	} else if err == nil {
		failures, err = tool.CheckNode(ctx, upgrade)
	}
	if err != nil {
		found.warn(plan.HostCheck, h.Host.Name, "unverified: the checks that kubeadm %s makes of the node (%s)", h.Source.Version, firstLine(err))
	}
	for _, failure := range failures {
		found.refuse(plan.HostCheck, h.Host.Name, "kubeadm %s would stop on this node: %s; correct that, or add %s to kubeadm_ignore_preflight_errors", h.Source.Version, failure.Reason, failure.Name)
	}
}

// noteUndelivered names what `kubeadm upgrade` alone would have put in the kubelet's file. Only a control-plane node knows.
func (h Host) noteUndelivered(edit *overlay.KubeletEdit, found *findings) {
	shared, _ := h.Overlay.Documents[inventory.SharedKubelet].After.(map[string]any)
	missing := absent("", shared, edit.Wanted.Settings())
	files, _ := h.Overlay.Files() // The observation has made them.
	for _, file := range files {
		if file.Content != nil && strings.HasPrefix(filepath.Base(file.Path), "kubeletconfiguration") {
			missing = append(missing, "the patch "+file.Path)
		}
	}
	if len(missing) > 0 {
		found.warn(plan.FlagsCheck, h.Host.Name, "the kubelet keeps its own file, and does not get from the ConfigMap kubelet-config or a patch: %s; set what it should have with kubelet_config_extra_args", strings.Join(missing, ", "))
	}
}

func absent(prefix string, shared map[string]any, own any) []string {
	var fields []string
	for _, key := range slices.Sorted(maps.Keys(shared)) {
		value := merge.Path{}.Key(key).Get(own)
		// kubeadm writes what is not set as a zero.
		if nested, isMap := shared[key].(map[string]any); isMap {
			fields = append(fields, absent(prefix+key+".", nested, value)...)
		} else if value == nil && !merge.Same(shared[key], nil) && !merge.Same(shared[key], 0) {
			fields = append(fields, prefix+key)
		}
	}
	return fields
}
