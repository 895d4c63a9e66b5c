package controlplane

import (
	"context"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// Plan returns this node's share of the control-plane pass, and the addons pass once no API server is left behind.
// The other nodes' health is left to the gate in [Node.Carry], which can wait for them.
func (n *Node) Plan(ctx context.Context, d *Desired, o *Observation, waive []plan.Check) (plan.Plan, error) {
	observed := o.Cluster
	var err error
	if d.overlay != nil { // The cluster's plan has held the workers to the skew policy.
		observed.Findings = d.overlay.Findings
		observed.Nodes, err = cluster.SurveyControlPlane(ctx, n.Client, o.Cluster.Nodes[0])
	} else {
		observed.Nodes, err = cluster.Survey(ctx, n.Client, o.Cluster.Nodes, nil)
	}
	if err != nil {
		return plan.Plan{}, err
	}
	for _, other := range observed.Nodes {
		if other.ControlPlane != nil {
			other.ControlPlane.Unhealthy = ""
		}
	}
	goal := plan.Goal{Version: d.Upgrade.Version, Nodes: []string{n.Host.Name}, ControlPlaneOnly: true, KeepCertificates: o.KeepCertificates, Waive: waive}
	return plan.Build(observed, goal), nil
}
