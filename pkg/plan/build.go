package plan

import (
	"cmp"
	"slices"

	"github.com/kuberefit/kuberefit/pkg/version"
)

type planner struct {
	cluster Cluster
	goal    Goal
	// controlPlanes and workers are the nodes that may be changed, in order.
	controlPlanes, workers []Node
	// others may not be changed.
	others []Node
	plan   Plan
	// next is the version after the goal's, where that is only a hop.
	next version.Version
	// unnamed is true when the goal has no version, and the cluster's stands in for it.
	unnamed bool
	// combined names the nodes whose kubelets have come with their static pods.
	combined []string
}

// Build returns the steps from the observed cluster to the goal: none when it is already there. All API
// servers come first, one node at a time, then the addons, then the kubelets. A cluster observed in the
// middle of an interrupted plan gets the remainder of that plan. With [Goal.Via] that order repeats for each minor version.
func Build(cluster Cluster, goal Goal) Plan {
	unnamed := goal.Version.IsZero()
	goal.Version = cmp.Or(goal.Version, cluster.Version)
	if len(goal.Via) > 0 {
		return walk(cluster, goal)
	}
	return (&planner{cluster: cluster, goal: goal, unnamed: unnamed}).build()
}

// stopsPlanning reports whether no steps lead to the wanted version.
func stopsPlanning(f Finding) bool { return f.Blocking && f.Check == VersionCheck }

func (p *planner) build() Plan {
	goal := p.goal
	p.plan = Plan{From: p.cluster.Version, To: goal.Version, Steps: []Step{}}
	p.selectNodes()
	if p.check(); slices.ContainsFunc(p.plan.Findings, stopsPlanning) {
		return p.plan
	}

	complete := len(p.apiServersLeftBehind()) == 0
	if !goal.ControlPlaneOnly {
		p.stage(complete)
		p.protect()
		p.labelsAndTaints()
		p.kernels()
		p.etcdServices()
	}
	p.prepareEtcd()
	p.controlPlane(complete)
	p.switchOver()
	if complete {
		p.addons()
	}
	// A runtime or a package waits for a kubelet that is due, so that the node is drained once.
	if (complete || p.skips(KubeletsPass)) && !goal.ControlPlaneOnly {
		p.kubelets()
	}
	p.warnOfDowntime()
	return p.plan
}

func (p *planner) selectNodes() {
	rank := map[string]int{}
	for i, name := range p.goal.Nodes {
		rank[name] = i
	}
	nodes := slices.Clone(p.cluster.Nodes)
	slices.SortStableFunc(nodes, func(a, b Node) int {
		return cmp.Or(p.urgency(b)-p.urgency(a), rank[a.Name]-rank[b.Name])
	})
	for _, node := range nodes {
		_, selected := rank[node.Name]
		switch {
		case !selected && p.goal.Nodes != nil:
			p.others = append(p.others, node)
		case node.ControlPlane != nil:
			p.controlPlanes = append(p.controlPlanes, node)
		default:
			p.workers = append(p.workers, node)
		}
	}
}

// urgency puts a node that is down or half done first, so that no second node is disturbed meanwhile.
func (p *planner) urgency(node Node) int {
	switch {
	case node.ControlPlane != nil && node.ControlPlane.Unhealthy != "":
		return 3
	case node.ControlPlane != nil && node.ControlPlane.Unfinished:
		return 2
	case node.Cordon == OwnCordon || node.OwesHooks:
		return 1
	case node.ControlPlane != nil && node.ControlPlane.HoldsVIP:
		return -2
	case node.ControlPlane != nil && node.ControlPlane.LeadsEtcd && p.restartsEtcd(node):
		return -1
	}
	return 0
}

func (p *planner) restartsEtcd(node Node) bool {
	return node.Kubelet.Minor() != p.goal.Version.Minor() || slices.ContainsFunc(restarts(node.ControlPlane, false), func(step Step) bool { return step.Subject == etcd })
}

// apiServersLeftBehind names the nodes whose API server this plan does not bring to the goal.
func (p *planner) apiServersLeftBehind() []string {
	var names []string
	untouched := p.others
	if p.skips(ControlPlanePass) {
		untouched = p.cluster.Nodes
	}
	for _, node := range untouched {
		if node.ControlPlane != nil && node.ControlPlane.Version != p.goal.Version {
			names = append(names, node.Name)
		}
	}
	return names
}

func (p *planner) selected() []Node { return slices.Concat(p.controlPlanes, p.workers) }

// skips takes the passes around the control plane's for parts of it.
func (p *planner) skips(pass Pass) bool {
	if pass == EtcdPass || pass == SwitchPass || pass == RewritePass {
		pass = ControlPlanePass
	}
	return slices.Contains(p.goal.Skip, pass)
}

func (p *planner) add(step Step, pace Pace) {
	if !p.skips(step.Pass) {
		p.plan.add(step, pace)
	}
}

func (p *planner) protect() {
	changesVersion := slices.ContainsFunc(p.controlPlanes, func(node Node) bool {
		state := node.ControlPlane
		return p.cluster.Version != p.goal.Version || state.Version != p.goal.Version || state.Etcd != state.EtcdTarget
	})
	switch restartsService := slices.ContainsFunc(p.cluster.EtcdHosts, EtcdHost.restarts); {
	case !p.goal.Snapshot:
	case changesVersion && !p.skips(ControlPlanePass):
		p.add(Step{Pass: ProtectPass, Action: SnapshotEtcd, Reason: "a version changes"}, AllAtOnce)
	case restartsService && len(p.controlPlanes) == 0:
		p.refuse(LimitCheck, "", "a control-plane node takes the snapshot before etcd changes; include one in the run, or set refit_etcd_snapshot: false")
	case restartsService:
		p.add(Step{Pass: ProtectPass, Action: SnapshotEtcd, Reason: "etcd changes"}, AllAtOnce)
	}
}

// labelsAndTaints come first, so that no control-plane node is without its taint while pods are being moved.
func (p *planner) labelsAndTaints() {
	for _, node := range p.selected() {
		if len(node.Labels) > 0 {
			p.add(Step{Pass: NodesPass, Action: Label, Node: node.Name, Reason: "labels changed", Changes: node.Labels}, AllAtOnce)
		}
		if len(node.Taints) > 0 {
			p.add(Step{Pass: NodesPass, Action: Taint, Node: node.Name, Reason: "taints changed", Changes: node.Taints}, AllAtOnce)
		}
	}
}

func (p *planner) kernels() {
	for _, node := range p.selected() {
		if len(node.Modules) > 0 && !p.skips(AddonsPass) {
			p.add(Step{Pass: KernelPass, Action: LoadModules, Node: node.Name, Reason: "kube-proxy's new mode needs them, now and after a boot", Changes: node.Modules}, AllAtOnce)
		}
		if len(node.ReservedPorts) > 0 && (!p.skips(ControlPlanePass) || !p.skips(KubeletsPass)) {
			p.add(Step{Pass: KernelPass, Action: ReservePorts, Node: node.Name, Reason: "outgoing connections must not take a NodePort", Changes: node.ReservedPorts}, AllAtOnce)
		}
	}
}

func (p *planner) addons() {
	if len(p.controlPlanes) == 0 {
		return
	}
	for _, addon := range p.cluster.Addons {
		step := Step{Pass: AddonsPass, Action: UpdateAddon, Subject: addon.Name, Changes: addon.Changes}
		switch {
		case len(addon.Changes) > 0:
			step.Reason, step.Restarts = "it differs from the configuration", []string{addon.Name}
		case addon.RollingOut:
			step.Reason = "an earlier rollout has not finished"
		default:
			continue
		}
		p.add(step, AllAtOnce)
	}
}

func (p *planner) stage(complete bool) {
	var addonImages []string
	for _, addon := range p.cluster.Addons {
		if addon.Image != "" && complete && len(p.controlPlanes) > 0 {
			addonImages = append(addonImages, addon.Image)
		}
	}
	forEtcd := map[string][]Download{}
	for _, host := range p.cluster.EtcdHosts {
		forEtcd[host.Name] = host.Downloads
	}
	step := Step{Pass: StagePass, Action: Stage, Reason: "fetch and verify the binaries, packages and images"}
	for _, node := range p.selected() {
		step.Node, step.Images, step.Downloads = node.Name, slices.Concat(addonImages, node.Images), slices.Concat(node.Downloads, forEtcd[node.Name])
		if delete(forEtcd, node.Name); node.ControlPlane != nil {
			step.Images = slices.Concat(node.ControlPlane.Images, step.Images)
		}
		step.Images = slices.Compact(slices.Sorted(slices.Values(step.Images)))
		if len(step.Images)+len(step.Downloads)+len(node.Runtime)+len(node.Crictl)+len(node.Packages)+len(p.binaryChanges(node, "kubeadm", "kubelet", "kubectl")) > 0 {
			p.add(step, AllAtOnce)
		}
	}
	for _, host := range p.cluster.EtcdHosts {
		if step.Node, step.Images, step.Downloads = host.Name, nil, forEtcd[host.Name]; len(step.Downloads) > 0 {
			p.add(step, AllAtOnce)
		}
	}
}
