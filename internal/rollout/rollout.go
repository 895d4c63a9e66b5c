// Package rollout joins what every host observed into one plan for the cluster, and presents it.
package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/controlplane"
	"github.com/kuberefit/kuberefit/internal/inventory"
	"github.com/kuberefit/kuberefit/internal/kube"
	"github.com/kuberefit/kuberefit/internal/node"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Member is a host of the run.
type Member struct {
	node.Host
	// InventoryName is what Ansible calls it.
	InventoryName string `json:"inventory_name"`
	// Wants is its kube_version, or zero.
	Wants version.Version `json:"wants"`
}

// Observe reads the Nodes and asks each API server.
func Observe(ctx context.Context, client *kube.Client, observations []controlplane.Observation) (plan.Cluster, error) {
	var observed plan.Cluster
	var own []plan.Node
	for _, o := range observations {
		own = append(own, o.Cluster.Nodes...)
	}
	if len(observations) > 0 {
		observed = observations[0].Cluster
	}
	var err error
	if _, observed.Version, err = cluster.ReadKubeadmConfig(ctx, client); err != nil {
		return observed, err
	}
	observed.Nodes, err = cluster.Survey(ctx, client, own)
	return observed, err
}

// Plan returns the steps for the members. It fails when their variables contradict each other.
func Plan(observed plan.Cluster, members []Member, observations []controlplane.Observation, settings inventory.Settings) (plan.Plan, error) {
	if len(members) == 0 {
		return plan.Plan{}, errors.New("there is no host to plan for")
	}
	if err := checkAgreement(observed.Version, members, observations); err != nil {
		return plan.Plan{}, err
	}
	goal := plan.Goal{Version: members[0].Wants, CordonOnly: !settings.DrainNodes, Waive: settings.Waived()}
	goal.KeepCertificates = len(observations) > 0 && observations[0].KeepCertificates

	byName := map[string]Member{}
	for _, member := range members {
		if twin, seen := byName[member.Name]; seen {
			return plan.Plan{}, fmt.Errorf("the hosts %s and %s are both node %s", twin.InventoryName, member.InventoryName, member.Name)
		}
		byName[member.Name] = member
		goal.Nodes = append(goal.Nodes, member.Name)
	}
	observed.Nodes = slices.Clone(observed.Nodes)
	for i, n := range observed.Nodes {
		if member, ok := byName[n.Name]; ok {
			observed.Nodes[i] = member.Describe(n)
		}
		if settings.AlwaysCordon && n.Cordon == plan.OperatorCordon {
			observed.Nodes[i].Cordon = ""
		}
	}
	return plan.Build(observed, goal), nil
}

// checkAgreement refuses per-host values of what the cluster has only once. Each run would undo the last.
func checkAgreement(stored version.Version, members []Member, observations []controlplane.Observation) error {
	first := members[0]
	for _, member := range members[1:] {
		if a, b := cmp.Or(first.Wants, stored), cmp.Or(member.Wants, stored); a != b {
			return fmt.Errorf("kube_version is %s for %s and %s for %s; give all hosts one version, and use --limit to leave some out", a, first.InventoryName, b, member.InventoryName)
		}
	}
	for _, o := range observations {
		reference := observations[0]
		if !slices.Equal(o.Cluster.Config, reference.Cluster.Config) || o.KeepCertificates != reference.KeepCertificates {
			return fmt.Errorf("the variables of %s and %s ask for different control-plane settings (%v against %v); set them for the whole group",
				reference.Cluster.Nodes[0].Name, o.Cluster.Nodes[0].Name, reference.Cluster.Config, o.Cluster.Config)
		}
	}
	return nil
}
