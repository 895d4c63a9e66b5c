package controlplane

import (
	"context"
	"fmt"
	"slices"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/component/addons"
	"github.com/kuberefit/kuberefit/internal/component/nodetaint"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// prepareKubeadm completes the settings of kubeadm's upgrade commands with what was observed.
func (r *run) prepareKubeadm() (err error) {
	upgrade := &r.desired.Upgrade
	upgrade.APIServerCommand = r.observed.rendered[staticpod.APIServer].Command()
	if !slices.ContainsFunc(r.observed.Cluster.Addons, func(addon plan.Addon) bool { return addon.Name == addons.CoreDNS }) {
		// These checks are about a Corefile that kubeadm will not touch.
		upgrade.IgnorePreflightErrors = append(upgrade.IgnorePreflightErrors, "CoreDNSUnsupportedPlugins", "CoreDNSMigration")
	}
	if r.desired.Kubelet == nil || r.desired.overlay != nil {
		upgrade.KubeletOverrides, err = r.Host.KubeletOverrides(r.observed.storedKubelet)
	}
	return err
}

// beginUpgrade records that kubeadm's migrations are owed, before the manifests stop showing it.
func (r *run) beginUpgrade(ctx context.Context) error {
	record, err := r.State.Upgrade()
	if err != nil || record != nil || !has(r.steps, plan.UpgradeApply, plan.UpgradeNode) {
		return err
	}
	bound, err := cluster.HasAnonymousBinding(ctx, r.Client)
	if err != nil {
		return err
	}
	return r.State.BeginUpgrade(node.Upgrade{Target: r.desired.Upgrade.Version, AnonymousBindingAbsent: !bound})
}

func (r *run) migrate(ctx context.Context, action plan.Action) error {
	const dropsLegacyTaint = 25
	err := r.beginUpgrade(ctx)
	if err == nil && action == plan.UpgradeApply && r.desired.Upgrade.Version.Minor() == dropsLegacyTaint {
		err = nodetaint.ReplaceLegacy(ctx, r.Client)
	}
	kubeadm := func() error {
		if action == plan.UpgradeApply {
			return r.Tool.UpgradeApply(ctx, r.Client, r.desired.Upgrade)
		}
		return r.Tool.UpgradeNode(ctx, r.desired.Upgrade)
	}
	switch {
	case err != nil:
	case r.desired.overlay == nil: // With a file as the desired state, the kubelet's files are kubeadm's to write.
		err = kubeadm()
	default:
		err = r.Host.KeepKubeletFiles(kubeadm)
	}
	if err != nil {
		return err
	}
	// An exit code proves nothing.
	_, stored, err := cluster.ReadKubeadmConfig(ctx, r.Client)
	if err != nil {
		return err
	}
	if stored != r.desired.Upgrade.Version {
		return fmt.Errorf("kubeadm reported success, yet the cluster's stored version is %s", stored)
	}
	record, err := r.State.Upgrade()
	if err == nil && record.AnonymousBindingAbsent {
		err = cluster.RemoveAnonymousBinding(ctx, r.Client)
	}
	if err != nil {
		return err
	}
	return r.State.EndUpgrade()
}
