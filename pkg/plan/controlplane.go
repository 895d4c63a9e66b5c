package plan

import (
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/pkg/config"
)

const (
	etcd      = "etcd"
	apiServer = "kube-apiserver"
)

const readsFile = "it reads "

// ReadsChangedFile reports whether a restart is for a file that the plan writes.
func (s Step) ReadsChangedFile() bool { return strings.HasPrefix(s.Reason, readsFile) }

// startOrder puts each component after the one that it depends on.
var startOrder = []string{etcd, apiServer, "kube-controller-manager", "kube-scheduler", "kube-vip"}

func (p *planner) controlPlane() {
	for i, node := range p.controlPlanes {
		add := func(step Step) {
			step.Pass, step.Node = ControlPlanePass, node.Name
			p.add(step, OneAtATime)
		}
		state := node.ControlPlane
		applies := i == 0 && p.cluster.Version != p.goal.Version
		upgrades := state.Version != p.goal.Version
		hop := []config.Change{{Path: "kubernetesVersion", Before: p.cluster.Version.String(), After: p.goal.Version.String()}}

		if i == 0 && len(p.cluster.Config) > 0 {
			add(Step{Action: UploadConfig, Subject: "kubeadm-config", Reason: "settings changed", Changes: p.cluster.Config})
		}
		if i == 0 && len(p.cluster.KubeletConfig) > 0 {
			add(Step{Action: UploadConfig, Subject: "kubelet-config", Reason: "settings changed", Changes: p.cluster.KubeletConfig})
		}
		if applies {
			add(Step{Action: CheckUpgrade, Reason: "kubeadm's version policy and health checks"})
		}
		renewal := p.renewalReason(state, upgrades)
		if renewal != "" {
			add(Step{Action: RenewCertificates, Reason: renewal})
		}
		if len(state.CertificateNames) > 0 && !state.ExternalCA {
			add(Step{Action: ReissueCertificates, Reason: "their names changed", Changes: state.CertificateNames})
		}
		for _, step := range slices.Concat(files(state, WriteFile), restarts(state, renewal != ""), files(state, RemoveFile)) {
			add(step)
		}
		switch {
		case applies:
			add(Step{Action: UpgradeApply, Reason: "kubeadm's migrations for the cluster", Changes: hop})
		case upgrades || state.Unfinished:
			add(Step{Action: UpgradeNode, Reason: "kubeadm's migrations for the node"})
		}
		if len(state.ConfigFile) > 0 {
			add(Step{Action: WriteConfigFile, Reason: "keep the node's kubeadm configuration in step", Changes: state.ConfigFile})
		}
	}
}

func (p *planner) renewalReason(state *ControlPlane, upgrades bool) string {
	switch {
	case p.goal.KeepCertificates || state.ExternalCA:
		return ""
	case upgrades:
		return "an upgrade renews them"
	case len(state.ExpiringCertificates) > 0:
		return "due for renewal: " + strings.Join(state.ExpiringCertificates, ", ")
	}
	return ""
}

func files(state *ControlPlane, action Action) []Step {
	var steps []Step
	for _, file := range state.Files {
		if file.Remove == (action == RemoveFile) {
			reason := map[bool]string{false: "settings changed", true: "no variable asks for it any more"}[file.Remove]
			steps = append(steps, Step{Action: action, Subject: file.Path, Reason: reason, Changes: file.Changes})
		}
	}
	return steps
}

// restarts gives each component at most one step, however many reasons it has.
func restarts(state *ControlPlane, renewed bool) []Step {
	var steps []Step
	for _, pod := range inStartOrder(state.StaticPods) {
		step := Step{Action: Restart, Subject: pod.Name, Changes: pod.Changes, Restarts: []string{pod.Name}}
		read := slices.IndexFunc(state.Files, func(file File) bool { return slices.Contains(file.Readers, pod.Name) })
		switch {
		case len(pod.Changes) > 0:
			step.Reason = "its manifest changes"
		case read >= 0:
			step.Reason = readsFile + state.Files[read].Path
		case pod.Stale != "":
			step.Reason = pod.Stale
		case renewed && pod.Name != etcd: // etcd reads its certificates at each handshake.
			step.Reason = "its certificates are renewed"
		case pod.Name == apiServer && len(steps) > 0:
			step.Reason = "it would stall clients while its etcd restarts"
		default:
			continue
		}
		steps = append(steps, step)
	}
	return steps
}

func inStartOrder(pods []StaticPod) []StaticPod {
	return slices.SortedStableFunc(slices.Values(pods), func(a, b StaticPod) int {
		return slices.Index(startOrder, a.Name) - slices.Index(startOrder, b.Name)
	})
}
