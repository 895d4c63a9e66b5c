package plan

import (
	"cmp"
	"slices"

	"github.com/kuberefit/kuberefit/pkg/config"
)

// kubelets gives each node one visit for all that may disturb its pods.
func (p *planner) kubelets() {
	for _, node := range slices.DeleteFunc(p.selected(), func(node Node) bool { return !p.visits(node) || slices.Contains(p.combined, node.Name) }) {
		for _, step := range p.nodeSteps(node) {
			p.plan.add(step, map[bool]Pace{false: OneAtATime, true: Window}[node.ControlPlane == nil])
		}
	}
}

func (p *planner) nodeSteps(node Node) []Step {
	var own []Step
	var reason string
	if !p.skips(KubeletsPass) {
		own, reason = p.kubeletSteps(node)
	}
	before, after := runtimeSteps(node), systemSteps(node, reason)
	if len(before)+len(after) == 0 && p.skips(KubeletsPass) {
		return nil
	}
	steps := p.drain(node, cmp.Or(reason, systemDrainReason(node)))
	cordons := len(steps) > 0
	steps = slices.Concat(steps, before, own, after)
	if node.Cordon == OwnCordon || node.OutOfLoadBalancers || cordons && node.Cordon != OperatorCordon {
		steps = append(steps, Step{Action: Uncordon, Reason: "the node is done"})
	}
	if node.OwesHooks {
		steps = append(steps, Step{Action: RunHooks, Reason: "an earlier run did not get through them"})
	}
	for i := range steps {
		steps[i].Pass, steps[i].Node = KubeletsPass, node.Name
	}
	return steps
}

func (p *planner) drain(node Node, reason string) []Step {
	cordons, onlyCordons := reason != "" && len(p.cluster.Nodes) > 1 && !p.goal.KeepSchedulable, p.goal.CordonOnly || node.CordonOnly
	if node.RejectsPods && (!cordons || onlyCordons) && !p.skips(KubeletsPass) {
		p.refuse(DrainCheck, node.Name, "the kubelet would end pods when it restarts (%s), and the node is not drained; move those pods first", node.DrainReason)
	}
	switch {
	case cordons && onlyCordons:
		return []Step{{Action: CordonNode, Reason: reason + "; draining is switched off"}}
	case cordons:
		return []Step{{Action: Drain, Reason: reason}}
	case reason != "" && len(p.cluster.Nodes) == 1:
		p.warn(DrainCheck, node.Name, "it is not drained, since its pods have no other node to go to")
	}
	return nil
}

// kubeletSteps returns them with the reason why they need a drain, or "".
func (p *planner) kubeletSteps(node Node) (steps []Step, reason string) {
	replaces := p.replacesKubelet(node)
	// Kubernetes supports a patch release under running pods, but not a new minor version.
	newMinor := replaces && node.Kubelet.Minor() != p.goal.Version.Minor()
	tools := p.binaryChanges(node, "kubeadm", "kubectl")
	if pod := node.LoadBalancer; pod != nil {
		steps = append(steps, Step{Action: UpdateLoadBalancer, Subject: pod.Name, Reason: "its image changes", Changes: pod.Changes, Restarts: []string{pod.Name}})
	}
	switch reason = node.DrainReason; {
	case newMinor:
		reason = "the kubelet gets a new minor version"
	case replaces || len(tools)+len(node.KubeletSettings)+len(steps) > 0 || node.KubeletStale != "":
		reason = cmp.Or(reason, node.ExpectsDrain)
	}
	if len(tools) > 0 {
		steps = append(steps, Step{Action: InstallTools, Reason: "they follow the cluster's version", Changes: tools})
	}
	if replaces && node.ControlPlane == nil && node.KubeadmKubelet {
		steps = append(steps, Step{Action: UpgradeNode, Reason: "kubeadm's migrations for the node"})
	}
	if len(node.KubeletSettings) > 0 {
		steps = append(steps, Step{Action: ConfigureKubelet, Reason: "settings changed", Changes: node.KubeletSettings})
	}
	switch {
	case replaces:
		steps = append(steps, p.replaceKubelet(node, newMinor))
	case len(node.KubeletSettings) > 0:
		steps = append(steps, Step{Action: RestartKubelet, Reason: "its settings change", Restarts: []string{"kubelet"}})
	case node.KubeletStale != "":
		steps = append(steps, Step{Action: RestartKubelet, Reason: node.KubeletStale, Restarts: []string{"kubelet"}})
	}
	return steps, reason
}

func (p *planner) replacesKubelet(node Node) bool {
	return node.Kubelet != p.goal.Version || len(p.binaryChanges(node, "kubelet")) > 0
}

func (p *planner) replaceKubelet(node Node, newMinor bool) Step {
	step := Step{Action: ReplaceKubelet, Reason: "it follows the cluster's version", Restarts: []string{"kubelet"}}
	step.Changes = p.binaryChanges(node, "kubelet")
	if node.Kubelet != p.goal.Version {
		step.Changes = []config.Change{{Path: "kubelet", Before: node.Kubelet.String(), After: p.goal.Version.String()}}
	}
	if newMinor {
		step.Restarts = withControlPlane(node, "kubelet")
	}
	return step
}

func (p *planner) binaryChanges(node Node, names ...string) []config.Change {
	var changes []config.Change
	for _, name := range names {
		if installed, ok := node.Programs[name]; ok && installed != p.goal.Version {
			changes = append(changes, config.Change{Path: name, Before: installed.String(), After: p.goal.Version.String()})
		}
	}
	return changes
}
