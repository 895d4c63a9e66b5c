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

// controlPlane may bring kubelets too if it is complete, which is when every API server gets the goal's version.
func (p *planner) controlPlane(complete bool) {
	if p.skips(ControlPlanePass) {
		return
	}
	for i, node := range p.controlPlanes {
		steps := p.controlPlaneSteps(node, i == 0)
		if complete && p.combines(node, steps, p.controlPlanes[i+1:]) {
			own := p.nodeSteps(node)
			at := slices.IndexFunc(own, func(step Step) bool { return step.Action == ConfigureKubelet || step.Action == ReplaceKubelet })
			steps, p.combined = slices.Insert(own, at, steps...), append(p.combined, node.Name)
		}
		for _, step := range steps {
			p.plan.addTo(ControlPlanePass, step, OneAtATime)
		}
	}
}

// combines reports whether a node's kubelet comes with these steps of its control plane. Any other change to the node keeps the two apart.
func (p *planner) combines(node Node, steps []Step, later []Node) bool {
	if !slices.Contains(p.goal.Combine, node.Name) || p.goal.ControlPlaneOnly || p.skips(KubeletsPass) || !p.visits(node) ||
		!slices.ContainsFunc(steps, func(step Step) bool { return step.Action == Restart && step.Subject == apiServer }) ||
		node.Kubelet.Minor() == p.goal.Version.Minor() || node.ControlPlane.Unhealthy != "" ||
		len(runtimeSteps(node))+len(systemSteps(node, "a new kubelet")) > 0 || node.LoadBalancer != nil || node.OwesHooks {
		return false
	}
	isBehind := func(other Node) bool { return other.ControlPlane.Version != p.goal.Version }
	// The first node tries the new components with the kubelet that it has, and is not drained for a change that fails.
	return !slices.ContainsFunc(later, isBehind) || node.LocalKubelet && node.Name != p.controlPlanes[0].Name
}

func (p *planner) controlPlaneSteps(node Node, first bool) (steps []Step) {
	add := func(step Step) {
		step.Pass, step.Node = ControlPlanePass, node.Name
		steps = append(steps, step)
	}
	state := node.ControlPlane
	applies := first && p.cluster.Version != p.goal.Version
	upgrades := state.Version != p.goal.Version
	hop := []config.Change{{Path: "kubernetesVersion", Before: p.cluster.Version.String(), After: p.goal.Version.String()}}

	if first && len(p.cluster.Config) > 0 {
		add(Step{Action: UploadConfig, Subject: "kubeadm-config", Reason: "settings changed", Changes: p.cluster.Config})
	}
	if first && len(p.cluster.KubeletConfig) > 0 {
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
	return steps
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
