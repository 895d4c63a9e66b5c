package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Hop is the cluster as it is now, compared with one of [Goal.Via] in place of the goal's version.
// The planner leaves out of each hop what the ones before it do.
type Hop struct {
	Config        []config.Change `json:"config,omitempty"`
	KubeletConfig []config.Change `json:"kubelet_config,omitempty"`
	Addons        []Addon         `json:"addons,omitempty"`
	// ControlPlanes and KubeletSettings are by node. From the second hop on, the last included, the fields about etcd start from the hop before.
	ControlPlanes   map[string]*ControlPlane   `json:"control_planes,omitempty"`
	KubeletSettings map[string][]config.Change `json:"kubelet_settings,omitempty"`
}

// KubeletHoldsUp reports whether a kubelet must be upgraded before the control plane goes to a minor version.
func KubeletHoldsUp(kubelet version.Version, minor int) bool {
	lag := 3
	if minor < 29 { // These kubeadms allow less than Kubernetes does.
		lag = 1
	}
	return !kubelet.IsZero() && minor-kubelet.Minor() > lag
}

// KubeletStops returns the versions of a route that a kubelet gets: as few as the skew policy and kubeadm allow, and the last.
func KubeletStops(kubelet version.Version, route []version.Version) (stops []version.Version) {
	for i, hop := range route {
		if i == len(route)-1 || KubeletHoldsUp(kubelet, route[i+1].Minor()) {
			stops, kubelet = append(stops, hop), hop
		}
	}
	return stops
}

// Hops returns a plan for each version that the control plane gets. The first has the staging and the snapshot for all.
func (p Plan) Hops() []Plan {
	if len(p.Via) == 0 {
		return []Plan{p}
	}
	var hops []Plan
	from := p.From
	for _, to := range append(slices.Clip(p.Via), p.To) {
		hop := Plan{From: from, To: to}
		for _, round := range p.Rounds {
			if cmp.Or(round.Hop, p.Via[0]) == to {
				hop.Rounds = append(hop.Rounds, round)
			}
		}
		hop.Steps = slices.DeleteFunc(slices.Clone(p.Steps), func(step Step) bool { return cmp.Or(step.Hop, p.Via[0]) != to })
		hops, from = append(hops, hop), to
	}
	return hops
}

// walk plans one hop after the other, each for the cluster as the one before leaves it.
func walk(cluster Cluster, goal Goal) Plan {
	whole := &planner{cluster: cluster, goal: goal, plan: Plan{From: cluster.Version, To: goal.Version, Via: goal.Via, Steps: []Step{}}}
	whole.selectNodes()
	if whole.checkRoute(); whole.plan.Err() != nil {
		return whole.plan
	}
	route, final := append(slices.Clip(goal.Via), goal.Version), hopOf(cluster)
	// With a control plane that stays, the other passes are carried out as for the first hop, and the rest is only staged.
	stays := whole.skips(ControlPlanePass)
	var hops []Plan
	done := Hop{KubeletSettings: map[string][]config.Change{}}
	for i, to := range route {
		p := &planner{goal: goal}
		compared := final
		if i < len(goal.Via) {
			if p.next = route[i+1]; i < len(cluster.Via) {
				compared = cluster.Via[i]
			} else {
				compared = final.onlyVersion(goal.Version, to)
			}
		}
		p.goal.Version, p.goal.Via, p.cluster = to, nil, cluster.facing(compared, done)
		if stays {
			p.next = version.Version{}
		}
		if p.build(); stays && i > 0 {
			p.plan = Plan{Steps: slices.DeleteFunc(p.plan.Steps, func(step Step) bool { return step.Pass != StagePass })}
		}
		hops = append(hops, p.plan)
		if slices.ContainsFunc(p.plan.Findings, stopsPlanning) {
			whole.join(hops)
			whole.plan.Steps, whole.plan.Rounds = []Step{}, nil
			return whole.plan
		}
		settings := done.KubeletSettings
		for _, node := range p.selected() {
			if p.visits(node) {
				settings[node.Name] = compared.KubeletSettings[node.Name]
			}
		}
		cluster, done = p.after(cluster), compared
		done.KubeletSettings = settings
	}
	whole.join(hops)
	return whole.plan
}

func (p *planner) checkRoute() {
	route := append(slices.Clip(p.goal.Via), p.goal.Version)
	for i, hop := range route[1:] {
		if hop.Minor() != route[i].Minor()+1 {
			p.refuse(VersionCheck, "", "%s cannot follow %s: the way to %s needs one release of each minor version, in order", hop, route[i], p.goal.Version)
		}
	}
	switch leftOut := p.leftOut(); {
	case p.skips(ControlPlanePass):
	case p.goal.ControlPlaneOnly:
		p.refuse(VersionCheck, "", "the way from %s to %s must upgrade the kubelets too, and not the control plane alone", p.cluster.Version, p.goal.Version)
	case len(leftOut) > 0:
		p.refuse(LimitCheck, "", "every API server must go through %s on the way to %s, and the run leaves out %s; include all of the control plane", route[0], p.goal.Version, strings.Join(leftOut, ", "))
	case p.skips(AddonsPass) && KubeletHoldsUp(p.cluster.Version, p.goal.Version.Minor()) && len(p.cluster.Addons) > 0:
		p.refuse(SkewCheck, "", "kube-proxy would fall too far behind on the way from %s to %s; include the addons", p.cluster.Version, p.goal.Version)
	}
}

// join stages for all hops at once, and takes one snapshot.
func (p *planner) join(hops []Plan) {
	var first []Step
	at := map[string]int{}
	for _, pass := range []Pass{StagePass, ProtectPass} {
		for _, hop := range hops {
			for _, step := range hop.Steps {
				if i, known := at[step.String()]; step.Pass == pass && known {
					first[i].Images = slices.Compact(slices.Sorted(slices.Values(slices.Concat(first[i].Images, step.Images))))
				} else if step.Pass == pass {
					at[step.String()], first = len(first), append(first, step)
				}
			}
		}
	}
	for _, step := range first {
		p.plan.add(step, AllAtOnce)
	}
	known := map[Finding]bool{}
	for _, hop := range hops {
		for _, round := range hop.Rounds {
			for _, visit := range round.Visits {
				for _, step := range visit.Steps {
					if step.Hop = hop.To; step.Pass != StagePass && step.Pass != ProtectPass {
						p.plan.addTo(round.Pass, step, round.Pace)
					}
				}
			}
		}
		for _, finding := range hop.Findings {
			if !known[finding] {
				known[finding], p.plan.Findings = true, append(p.plan.Findings, finding)
			}
		}
	}
}

// visits reports whether a node gets its turn in this hop: it would hold up the next, or an earlier run has left its turn here unfinished.
func (p *planner) visits(node Node) bool {
	if p.next.IsZero() {
		return true
	}
	unfinished := node.Kubelet == p.goal.Version && (node.Cordon == OwnCordon || node.OutOfLoadBalancers || node.OwesHooks || node.Rebooted)
	return !p.skips(KubeletsPass) && (unfinished || KubeletHoldsUp(node.Kubelet, p.next.Minor()))
}

// after returns the cluster with what happens only once taken out, and with this hop's versions.
func (p *planner) after(c Cluster) Cluster {
	to, visited := p.goal.Version, map[string]bool{}
	for _, node := range p.selected() {
		visited[node.Name] = p.visits(node)
	}
	c.Version, c.Unrewritten, c.Findings, c.Nodes, c.EtcdHosts = to, nil, nil, slices.Clone(c.Nodes), slices.Clone(c.EtcdHosts)
	for i, host := range c.EtcdHosts {
		c.EtcdHosts[i] = EtcdHost{Name: host.Name, Target: host.Target}
		for _, m := range host.Members {
			c.EtcdHosts[i].Members = append(c.EtcdHosts[i].Members, EtcdMember{Service: m.Service, Name: m.Name, Version: host.Target})
		}
	}
	for i, node := range c.Nodes {
		if node.Labels, node.Taints, node.Modules, node.ReservedPorts = nil, nil, nil, nil; node.ControlPlane != nil {
			node.ControlPlane = &ControlPlane{Version: to}
		}
		if visited[node.Name] {
			node.Kubelet, node.Programs, node.System = to, maps.Clone(node.Programs), System{Reboots: node.Reboots}
			for name := range node.Programs {
				node.Programs[name] = to
			}
			node.KubeletStale, node.DrainReason, node.RejectsPods, node.OwesHooks, node.OutOfLoadBalancers = "", "", false, false, false
			if node.Cordon == OwnCordon {
				node.Cordon = ""
			}
		}
		c.Nodes[i] = node
	}
	return c
}
