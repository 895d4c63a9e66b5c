package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/pkg/config"
)

// prepareEtcd brings every member to what the new minor version needs, before any gets that version.
func (p *planner) prepareEtcd() {
	for _, node := range p.controlPlanes {
		state := node.ControlPlane
		if len(state.EtcdPatch) > 0 {
			reason := fmt.Sprintf("etcd %s needs every member at %s first; refit_waive: [etcd-version] goes without", state.EtcdTarget, EtcdPrerequisite(state.EtcdTarget))
			p.add(Step{Pass: EtcdPass, Action: PatchEtcd, Node: node.Name, Reason: reason, Changes: state.EtcdPatch, Restarts: []string{etcd, apiServer}}, OneAtATime)
		}
		if state.OldRaftLog {
			p.add(Step{Pass: EtcdPass, Action: SnapshotRaft, Node: node.Name, Reason: fmt.Sprintf("etcd %s cannot safely replay the member's older log", state.EtcdTarget)}, OneAtATime)
		}
	}
}

// switchOver follows the pass in which every API server has learnt to accept what they now begin to produce.
func (p *planner) switchOver() {
	for _, node := range p.controlPlanes {
		if changes := node.ControlPlane.Switch; len(changes) > 0 {
			p.add(Step{Pass: SwitchPass, Action: Switch, Node: node.Name, Subject: apiServer, Reason: "every API server accepts this by now", Changes: changes, Restarts: []string{apiServer}}, OneAtATime)
		}
	}
	if len(p.cluster.Unrewritten) == 0 || len(p.controlPlanes) == 0 || len(p.leftOut()) > 0 {
		return
	}
	step := Step{Pass: RewritePass, Action: RewriteData, Reason: "an object is only encrypted with a key when it is written"}
	for _, resource := range p.cluster.Unrewritten {
		step.Changes = append(step.Changes, config.Change{Path: resource, Before: "as stored", After: "encrypted with the new key"})
	}
	p.add(step, AllAtOnce)
}

// leftOut names the control-plane nodes that may not be changed.
func (p *planner) leftOut() (names []string) {
	for _, node := range p.others {
		if node.ControlPlane != nil {
			names = append(names, node.Name)
		}
	}
	return names
}

// sharedFlags are those by which one API server must understand the data and the tokens of another.
var sharedFlags = []string{
	"--encryption-provider-config", "--service-account-issuer", "--api-audiences", "--service-account-key-file", "--service-account-signing-key-file",
	"--etcd-prefix", "--etcd-servers-overrides", "--service-cluster-ip-range", "--client-ca-file", "--requestheader-client-ca-file",
}

// checkSharedChanges refuses to leave the API servers at odds with each other.
func (p *planner) checkSharedChanges() {
	leftOut := strings.Join(p.leftOut(), ", ")
	if leftOut == "" || p.goal.ControlPlaneOnly || p.skips(ControlPlanePass) {
		return
	}
	for _, node := range p.controlPlanes {
		changes := node.ControlPlane.Switch
		for _, pod := range node.ControlPlane.StaticPods {
			if pod.Name == apiServer {
				changes = slices.Concat(changes, slices.DeleteFunc(slices.Clone(pod.Changes), func(c config.Change) bool { return !slices.Contains(sharedFlags, c.Path) }))
			}
		}
		if len(changes) > 0 {
			p.refuse(LimitCheck, node.Name, "every API server must get this change in the same run (%s), and the run leaves out %s; include all of the control plane", changes[0], leftOut)
		}
	}
}
