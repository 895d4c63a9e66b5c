package preflight

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/binaries"
	"github.com/kuberefit/kuberefit/internal/inventory"
	"github.com/kuberefit/kuberefit/internal/merge"
	"github.com/kuberefit/kuberefit/internal/node"
	"github.com/kuberefit/kuberefit/internal/overlay"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// checkKubelet takes the flags from the running process, which covers every file and drop-in that they may come from.
func (h Host) checkKubelet(ctx context.Context, service node.Service, found *findings) {
	paths, _, err := binaries.Stage(ctx, h.StageDir, h.Source, h.Host.Program("kubelet"))
	if err != nil {
		found.refuse(plan.ProgramsCheck, h.Host.Name, "%v; correct the download variables or the mirror", err)
		return
	}
	args := slices.DeleteFunc(slices.Clone(service.Args[1:]), func(arg string) bool { return arg == "" })
	flags := h.Overlay.Documents[inventory.KubeletFlags]
	for _, touch := range flags.Touches {
		name := strings.TrimPrefix(touch.Path.String(), "flags.")
		args = withoutFlag(args, name)
		for _, value := range overlay.Texts(touch.Path.Get(flags.After)) {
			args = append(args, "--"+name+"="+value)
		}
	}
	gates, _ := merge.At("featureGates").Get(h.Overlay.Documents[inventory.Kubelet].After).(map[string]any)
	for _, gate := range slices.Sorted(maps.Keys(gates)) {
		args = append(args, "--feature-gates="+gate+"="+merge.Text(gates[gate]))
	}
	// The kubelet checks its flags and gates before it looks for this file.
	complaints, err := ask(ctx, paths["kubelet"], args, "--config=/nonexistent/kuberefit")
	if err != nil {
		found.warn(plan.FlagsCheck, h.Host.Name, "unverified: the flags of kubelet %s (%s); a kubelet that rejects them is rolled back", h.Source.Version, firstLine(err))
	}
	for _, each := range complaints {
		if h.kubeadmRemoves(each.subject) {
			continue
		}
		found.refuse(plan.FlagsCheck, h.Host.Name, "kubelet %s %s; remove it from the variables, or from where `systemctl cat kubelet` leads", h.Source.Version, each.text)
	}
}

// kubeadmRemoves knows the flags that kubeadm itself once wrote, and takes out of its own file during the upgrade that drops them.
func (h Host) kubeadmRemoves(flag string) bool {
	byOperator := merge.At("flags").Flag(strings.TrimPrefix(flag, "--")).Get(h.Overlay.Documents[inventory.KubeletFlags].After) != nil
	return h.Host.KubeadmKubelet() && !byOperator && flag == "--pod-infra-container-image" && h.Source.Version.Minor() == 35
}
