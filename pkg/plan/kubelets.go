package plan

import (
	"cmp"

	"github.com/kuberefit/kuberefit/pkg/config"
)

func (p *planner) kubelets() {
	for _, node := range p.selected() {
		pace := OneAtATime
		if node.ControlPlane == nil {
			pace = Window
		}
		add := func(step Step) {
			step.Pass, step.Node = KubeletsPass, node.Name
			p.add(step, pace)
		}
		replaces := p.replacesKubelet(node)
		// Kubernetes supports a patch release under running pods, but not a new minor version.
		newMinor := replaces && node.Kubelet.Minor() != p.goal.Version.Minor()
		tools := p.programChanges(node, "kubeadm", "kubectl")
		reason := node.DrainReason
		switch {
		case newMinor:
			reason = "the kubelet gets a new minor version"
		case replaces || len(tools)+len(node.KubeletSettings) > 0 || node.KubeletStale != "":
			reason = cmp.Or(reason, node.ExpectsDrain)
		}
		cordons := reason != "" && len(p.cluster.Nodes) > 1 && !p.goal.KeepSchedulable

		if node.RejectsPods && (!cordons || p.goal.CordonOnly || node.CordonOnly) && !p.skips(KubeletsPass) {
			p.refuse(DrainCheck, node.Name, "the kubelet would end pods when it restarts (%s), and the node is not drained; move those pods first", node.DrainReason)
		}
		switch {
		case cordons && (p.goal.CordonOnly || node.CordonOnly):
			add(Step{Action: CordonNode, Reason: reason + "; draining is switched off"})
		case cordons:
			add(Step{Action: Drain, Reason: reason})
		case reason != "" && len(p.cluster.Nodes) == 1 && !p.skips(KubeletsPass):
			p.warn(DrainCheck, node.Name, "it is not drained, since its pods have no other node to go to")
		}
		if len(tools) > 0 {
			add(Step{Action: InstallTools, Reason: "they follow the cluster's version", Changes: tools})
		}
		if replaces && node.ControlPlane == nil && node.KubeadmKubelet {
			add(Step{Action: UpgradeNode, Reason: "kubeadm's migrations for the node"})
		}
		if len(node.KubeletSettings) > 0 {
			add(Step{Action: ConfigureKubelet, Reason: "settings changed", Changes: node.KubeletSettings})
		}
		switch {
		case replaces:
			add(p.replaceKubelet(node, newMinor))
		case len(node.KubeletSettings) > 0:
			add(Step{Action: RestartKubelet, Reason: "its settings change", Restarts: []string{"kubelet"}})
		case node.KubeletStale != "":
			add(Step{Action: RestartKubelet, Reason: node.KubeletStale, Restarts: []string{"kubelet"}})
		}
		if node.Cordon == OwnCordon || node.OutOfLoadBalancers || cordons && node.Cordon != OperatorCordon {
			add(Step{Action: Uncordon, Reason: "the node is done"})
		}
		if node.OwesHooks {
			add(Step{Action: RunHooks, Reason: "an earlier run did not get through them"})
		}
	}
}

func (p *planner) replacesKubelet(node Node) bool {
	return node.Kubelet != p.goal.Version || len(p.programChanges(node, "kubelet")) > 0
}

func (p *planner) replaceKubelet(node Node, newMinor bool) Step {
	step := Step{Action: ReplaceKubelet, Reason: "it follows the cluster's version", Restarts: []string{"kubelet"}}
	step.Changes = p.programChanges(node, "kubelet")
	if node.Kubelet != p.goal.Version {
		step.Changes = []config.Change{{Path: "kubelet", Before: node.Kubelet.String(), After: p.goal.Version.String()}}
	}
	if newMinor && node.ControlPlane != nil {
		// A new kubelet may restart every static pod at once, so they are handed over in order.
		for _, pod := range inStartOrder(node.ControlPlane.StaticPods) {
			if pod.Name != "kube-vip" {
				step.Restarts = append(step.Restarts, pod.Name)
			}
		}
	}
	return step
}

func (p *planner) programChanges(node Node, names ...string) []config.Change {
	var changes []config.Change
	for _, name := range names {
		if installed, ok := node.Programs[name]; ok && installed != p.goal.Version {
			changes = append(changes, config.Change{Path: name, Before: installed.String(), After: p.goal.Version.String()})
		}
	}
	return changes
}
