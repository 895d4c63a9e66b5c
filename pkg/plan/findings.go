package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/pkg/version"
)

// Check is the stable name of a kind of finding. Later releases add more.
type Check string

// The checks.
const (
	// VersionCheck refuses an earlier minor version, and minor versions that [Goal.Via] skips.
	VersionCheck Check = "version"
	// SkewCheck refuses to take a kubelet outside Kubernetes' skew policy.
	SkewCheck Check = "skew"
	// NodeCheck refuses a goal that names a node which the cluster lacks.
	NodeCheck Check = "unknown-node"
	// HealthCheck refuses to restart a control-plane node while another is down.
	HealthCheck Check = "health"
	// HandEditCheck refuses to overwrite edits that were made directly in a manifest.
	HandEditCheck Check = "hand-edit"
	// EtcdCheck refuses to skip a minor version of etcd, and warns of a starting release that etcd advises against.
	EtcdCheck Check = "etcd-version"
	// CertificateCheck warns of certificates that need a change and will not get it.
	CertificateCheck Check = "certificates"
	// ImmutableCheck refuses to change a setting that a running cluster cannot follow.
	ImmutableCheck Check = "immutable"
	// VariableCheck refuses a variable that cannot be evaluated, and warns of one that has no effect.
	VariableCheck Check = "variable"

	// LimitCheck refuses to leave an API server out of a change that all must share.
	LimitCheck Check = "limit"

	// The rest need more than the planner sees. They reach it in [Cluster.Findings].

	// UnreachableCheck refuses a host that cannot be reached.
	UnreachableCheck Check = "unreachable"
	// EtcdHealthCheck refuses a member of etcd that is unhealthy or has an alarm.
	EtcdHealthCheck Check = "etcd-health"
	// FlagsCheck refuses a flag, feature gate or admission plugin that the wanted version lacks.
	FlagsCheck Check = "flags"
	// ProgramsCheck refuses a binary or an image that cannot be fetched and verified.
	ProgramsCheck Check = "programs"
	// RemovedAPICheck refuses to drop an API that clients call.
	RemovedAPICheck Check = "removed-api"
	// DrainCheck refuses a drain that could never finish.
	DrainCheck Check = "drain"
	// UnmanagedPodCheck refuses to evict a pod that no controller would bring back.
	UnmanagedPodCheck Check = "unmanaged-pod"
	// EndpointCheck refuses a new issuer, webhook or name server that does not answer, and certificate requests that nothing would approve.
	EndpointCheck Check = "endpoint"
	// BrokenCheck lists what does not work before the run. It refuses nothing.
	BrokenCheck Check = "already-broken"
	// EarlierRunCheck tells of a run that holds the lock, or has left work behind. It refuses nothing.
	EarlierRunCheck Check = "earlier-run"
	// EncryptionCheck tells of a new encryption key. It refuses nothing.
	EncryptionCheck Check = "encryption"
	// DiskCheck refuses a node without room.
	DiskCheck Check = "disk"
	// ClockCheck refuses a node whose clock is off.
	ClockCheck Check = "clock"
	// RuntimeCheck refuses a container runtime that the wanted version cannot use, or that cannot start with its configuration.
	RuntimeCheck Check = "runtime"
	// NetworkCheck warns of a network plugin that was not tested with the wanted version.
	NetworkCheck Check = "network-plugin"
	// HostCheck refuses anything else on a node that would stall the kubelet or a static pod.
	HostCheck Check = "host"
)

// Finding is something that the operator should know before the plan runs.
type Finding struct {
	Check   Check  `json:"check"`
	Node    string `json:"node,omitempty"`
	Message string `json:"message"`
	// Blocking is true for a refusal and false for a warning.
	Blocking bool `json:"blocking,omitempty"`
}

// String returns "node: message [check]".
func (f Finding) String() string {
	return strings.TrimPrefix(fmt.Sprintf("%s: %s [%s]", f.Node, f.Message, f.Check), ": ")
}

// Err returns all refusals as one error, or nil when the plan may run.
func (p Plan) Err() error {
	var refusals []error
	for _, finding := range p.Findings {
		if finding.Blocking {
			refusals = append(refusals, errors.New(finding.String()))
		}
	}
	return errors.Join(refusals...)
}

// EtcdPrerequisite returns the oldest release from which etcd's guide upgrades to a version's minor, or zero if it names none.
func EtcdPrerequisite(target version.Version) version.Version {
	return map[int]version.Version{6: version.MustParse("3.5.32"), 7: version.MustParse("3.6.11")}[target.Minor()]
}

func (p *planner) warn(check Check, node, format string, args ...any) {
	p.plan.Findings = append(p.plan.Findings, Finding{Check: check, Node: node, Message: fmt.Sprintf(format, args...)})
}

func (p *planner) refuse(check Check, node, format string, args ...any) {
	p.warn(check, node, format, args...)
	p.plan.Findings[len(p.plan.Findings)-1].Blocking = !slices.Contains(p.goal.Waive, check)
}

func (p *planner) check() {
	for _, finding := range p.cluster.Findings {
		finding.Blocking = finding.Blocking && !slices.Contains(p.goal.Waive, finding.Check)
		p.plan.Findings = append(p.plan.Findings, finding)
	}
	p.checkNodesExist()
	if p.checkVersions() {
		p.checkKubelets()
		p.checkLimit()
	}
	p.checkHealth()
	p.checkSharedChanges()
	for _, node := range p.controlPlanes {
		p.checkControlPlane(node.Name, node.ControlPlane)
	}
}

func (p *planner) checkNodesExist() {
	known := map[string]bool{}
	for _, node := range p.cluster.Nodes {
		known[node.Name] = true
	}
	for _, name := range p.goal.Nodes {
		if !known[name] {
			p.refuse(NodeCheck, name, "the cluster has no such Node; join it first, or leave it out with --limit")
		}
	}
}

// CheckHop returns an error unless a control plane may go from one version to the other in one hop: to the next minor version, or to any release of its own.
func CheckHop(from, to version.Version) error {
	if to.Minor() == from.Minor() && to.Less(from) {
		return version.CheckUpgrade(to, from)
	}
	return version.CheckUpgrade(from, to)
}

// checkHop lets nothing go down to a version that the goal does not name.
func (p *planner) checkHop(from version.Version) error {
	if p.unnamed {
		return version.CheckUpgrade(from, p.goal.Version)
	}
	return CheckHop(from, p.goal.Version)
}

func (p *planner) checkVersions() (ok bool) {
	if err := p.checkHop(p.cluster.Version); err != nil {
		if p.goal.Version.Minor() < p.cluster.Version.Minor() {
			err = fmt.Errorf(`%w; set kube_version: "%s" to stay, or go back to a backup with the playbook kuberefit.kubeadm.roll_back`, err, p.cluster.Version.Bare())
		}
		p.refuse(VersionCheck, "", "%v", err)
		return false
	}
	ok = true
	for _, node := range p.cluster.Nodes {
		if node.ControlPlane == nil || node.ControlPlane.Version.IsZero() {
			continue
		}
		if err := p.checkHop(node.ControlPlane.Version); err != nil {
			if p.goal.Version.Less(node.ControlPlane.Version) {
				err = fmt.Errorf(`%w; set kube_version: "%s" to finish that upgrade, or go back to a backup with the playbook kuberefit.kubeadm.roll_back`, err, node.ControlPlane.Version.Bare())
			}
			p.refuse(VersionCheck, node.Name, "API server: %v", err)
			ok = false
		}
	}
	return ok
}

func (p *planner) checkKubelets() {
	replaced := map[string]bool{}
	for _, node := range p.selected() {
		replaced[node.Name] = !p.goal.ControlPlaneOnly && p.visits(node)
	}
	for _, node := range p.cluster.Nodes {
		if node.Kubelet.IsZero() {
			continue
		}
		err := version.CheckKubelet(node.Kubelet, p.goal.Version)
		switch {
		case replaced[node.Name] && p.goal.Version.Less(node.Kubelet) && p.checkHop(node.Kubelet) != nil:
			p.refuse(VersionCheck, node.Name, `kubelet: %s to %s is a downgrade; set kube_version: "%s", or leave the node out with --limit`, node.Kubelet, p.goal.Version, node.Kubelet.Bare())
		case err != nil && p.cluster.Version.Minor() != p.goal.Version.Minor():
			p.refuse(SkewCheck, node.Name, "after the upgrade, %v; bring it to %s first", err, p.cluster.Version)
		case node.ControlPlane != nil && !node.ControlPlane.Version.IsZero() && node.Kubelet.Minor() > node.ControlPlane.Version.Minor():
			p.warn(SkewCheck, node.Name, "kubelet %s is ahead of API server %s until this node is upgraded", node.Kubelet, node.ControlPlane.Version)
		}
	}
}

func (p *planner) checkLimit() {
	behind := strings.Join(p.apiServersLeftBehind(), ", ")
	switch {
	case p.goal.ControlPlaneOnly || p.skips(KubeletsPass) && p.skips(AddonsPass):
	case (len(p.controlPlanes) == 0 || p.skips(ControlPlanePass)) && behind != "":
		p.refuse(SkewCheck, "", "the API servers on %s are not at %s; upgrade the control plane first", behind, p.goal.Version)
	case len(p.controlPlanes) == 0 && p.cluster.Version != p.goal.Version:
		p.refuse(SkewCheck, "", "the control plane's upgrade to %s is unfinished; include a control-plane node", p.goal.Version)
	case behind != "":
		p.warn(SkewCheck, "", "addons and kubelets wait until the API servers on %s are at %s too", behind, p.goal.Version)
	}
}

// checkHealth lets a run repair one node that is down, since that node goes first, and nothing else.
func (p *planner) checkHealth() {
	disturbed := slices.IndexFunc(p.controlPlanes, func(node Node) bool {
		state := node.ControlPlane
		return !p.skips(ControlPlanePass) && len(restarts(state, p.renewalReason(state, state.Version != p.goal.Version) != ""))+len(state.Switch) > 0 ||
			!p.goal.ControlPlaneOnly && (!p.skips(KubeletsPass) && p.replacesKubelet(node) || systemDrainReason(node) != "")
	})
	for _, node := range p.cluster.Nodes {
		switch {
		case node.ControlPlane == nil || node.ControlPlane.Unhealthy == "":
		case disturbed >= 0 && p.controlPlanes[disturbed].Name != node.Name:
			p.refuse(HealthCheck, node.Name, "the API server is not ready (%s), so no other control-plane node may restart; repair it first", node.ControlPlane.Unhealthy)
		default:
			p.warn(HealthCheck, node.Name, "the API server is not ready (%s)", node.ControlPlane.Unhealthy)
		}
	}
}

func (p *planner) checkControlPlane(name string, state *ControlPlane) {
	for _, pod := range state.StaticPods {
		for _, edit := range pod.HandEdits {
			p.refuse(HandEditCheck, name, "%s would lose what only its manifest holds (%s); set it through a variable or a patch, or add hand-edit to refit_waive", pod.Name, edit)
		}
	}
	if !state.Etcd.IsZero() && state.Etcd.Minor() < state.EtcdTarget.Minor() {
		if err := version.CheckUpgrade(state.Etcd, state.EtcdTarget); err != nil {
			p.refuse(EtcdCheck, name, "etcd: %v; set etcd_version to a release of the next minor version", err)
		} else if floor := EtcdPrerequisite(state.EtcdTarget); state.Etcd.Less(floor) && len(state.EtcdPatch) == 0 {
			p.warn(EtcdCheck, name, "etcd goes from %s to %s, and etcd advises running %s or later first", state.Etcd, state.EtcdTarget, floor)
		}
	}
	if state.ExternalCA {
		for _, change := range state.CertificateNames {
			p.warn(CertificateCheck, name, "left to the external CA: %s", change)
		}
	}
	if len(state.ExpiringCertificates) > 0 && (state.ExternalCA || p.goal.KeepCertificates) {
		p.warn(CertificateCheck, name, "these certificates are due for renewal, which is switched off or left to an external CA: %s; renew them yourself", strings.Join(state.ExpiringCertificates, ", "))
	}
}

func (p *planner) warnOfDowntime() {
	restart := slices.IndexFunc(p.plan.Steps, func(step Step) bool { return slices.Contains(step.Restarts, apiServer) })
	if restart >= 0 && !slices.ContainsFunc(p.cluster.Nodes, func(node Node) bool { return node.ControlPlane != nil && node.Name != p.plan.Steps[restart].Node }) {
		p.warn(HealthCheck, p.plan.Steps[restart].Node, "it has the only API server, so the API is unavailable while that restarts; running pods carry on")
	}
}
