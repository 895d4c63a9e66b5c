package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/host/kubeadm"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/rollout"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/module"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

type kubeadmUpgradeOptions struct {
	controlplane.CleanUps
	Version               version.Version `json:"version"`
	Config                string          `json:"config" module:"path"`
	BinDir                string          `json:"bin_dir" module:"path"`
	Kubeconfig            string          `json:"kubeconfig" module:"path"`
	NodeName              string          `json:"node_name"`
	SkipPhases            []string        `json:"skip_phases"`
	PatchesDir            string          `json:"patches_dir" module:"path"`
	CertificateRenewal    *bool           `json:"certificate_renewal"`
	EtcdUpgrade           *bool           `json:"etcd_upgrade"`
	IgnorePreflightErrors []string        `json:"ignore_preflight_errors"`
	Force                 *bool           `json:"force"`
	Timeout               time.Duration   `json:"timeout"`
}

var kubeadmUpgradeDefaults = kubeadmUpgradeOptions{Kubeconfig: node.AdminConf, Timeout: inventory.DefaultTimeout}

func kubeadmUpgrade(ctx context.Context, call *module.Call) (module.Result, error) {
	options := kubeadmUpgradeDefaults
	if err := call.Options(&options); err != nil {
		return module.Result{}, err
	}
	file, err := options.readConfig(call)
	if err != nil {
		return stepsResult(call, nil, nil, err)
	}
	access := controlplane.Options{BinDir: options.BinDir, Kubeconfig: options.Kubeconfig, Timeout: options.Timeout, Warn: call.Warn, Changes: !call.CheckMode}
	var result module.Result
	err = controlplane.WithMachine(ctx, access, func(machine *controlplane.Machine) error {
		if options.NodeName != "" && options.NodeName != machine.Host.Name {
			return fmt.Errorf("node_name is %s, but this host's kubelet is node %s", options.NodeName, machine.Host.Name)
		}
		effects := machine.Watch(ctx)
		steps, tool, err := options.recoverAndUpgrade(ctx, call, machine, file)
		result, err = stepsResult(call, steps, tool, err)
		result.Changed = result.Changed || len(machine.Host.Parked) > 0
		if err != nil && !call.CheckMode {
			result = withEffects(result, effects())
		}
		return err
	})
	if result.Values == nil {
		return stepsResult(call, nil, nil, err)
	}
	return result, err
}

func (o *kubeadmUpgradeOptions) recoverAndUpgrade(ctx context.Context, call *module.Call, machine *controlplane.Machine, file config.File) ([]plan.Step, *kubeadm.Tool, error) {
	if !call.CheckMode {
		if err := machine.Pods.Recover(ctx); err != nil {
			return nil, nil, err
		}
	}
	connected, err := machine.Connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	steps, err := o.upgrade(ctx, call, connected, file)
	return steps, connected.Tool, err
}

// withEffects adds what the step that failed had done by then.
func withEffects(result module.Result, effects []controlplane.Effect) module.Result {
	values := result.Values.(stepValues)
	for _, effect := range effects {
		if effect.Restart && !slices.Contains(values.Restarted, effect.Name) {
			values.Restarted = append(values.Restarted, effect.Name)
		}
	}
	result.Changed, result.Values = result.Changed || len(effects) > 0, values
	return result
}

// readConfig also settles the version, which the option or the file may give.
func (o *kubeadmUpgradeOptions) readConfig(call *module.Call) (file config.File, err error) {
	if o.Config == "" {
		return nil, nil
	}
	if file, err = node.ReadUsersConfig(o.Config, call.Warn); err != nil {
		return nil, err
	}
	text := cmp.Or(file.Find(config.Upgrade).Text("apply", "kubernetesVersion"), file.Find(config.Cluster).Text("kubernetesVersion"))
	stated, err := version.Parse(text)
	switch {
	case text == "":
	case o.Version.IsZero() && err != nil:
		return nil, fmt.Errorf("%s: kubernetesVersion: %w", o.Config, err)
	case o.Version.IsZero():
		o.Version = stated
	case stated != o.Version:
		call.Warn("%s says %s; the version option, %s, is used", o.Config, text, o.Version)
	}
	return file, nil
}

func (o *kubeadmUpgradeOptions) upgrade(ctx context.Context, call *module.Call, n *controlplane.Node, file config.File) ([]plan.Step, error) {
	target := cmp.Or(o.Version, n.StoredVersion)
	if err := version.CheckUpgrade(n.StoredVersion, target); err != nil {
		return nil, err
	}
	if err := n.UseKubeadm(ctx, n.Host.Binary("kubeadm").Path); err != nil {
		return nil, err
	}
	if n.Tool.Version.Minor() != target.Minor() {
		mismatch := fmt.Sprintf("%s is %s, and %s needs a kubeadm of its own minor version", n.Tool.Path, n.Tool.Version, target)
		if !call.CheckMode {
			return nil, errors.New(mismatch)
		}
		call.Warn("unverified: %s; this preview comes from the installed one", mismatch)
	}
	warnIfUntested(call, n.Tool)
	if err := n.Tool.CheckFields(ctx, o.Config, file, target, call.Warn); err != nil {
		return nil, err
	}
	desired, err := n.FromFile(ctx, file, target, controlplane.Choices{
		PatchesDir: o.PatchesDir, SkipPhases: o.SkipPhases, IgnorePreflightErrors: o.IgnorePreflightErrors,
		RenewCertificates: o.CertificateRenewal, UpgradeEtcd: o.EtcdUpgrade, Force: o.Force,
	})
	if err != nil {
		return nil, err
	}
	observed, err := n.Observe(ctx, desired)
	if err != nil {
		return nil, err
	}
	planned, err := n.Plan(ctx, desired, observed, nil)
	for _, warning := range rollout.Warnings(planned) {
		call.Warn("%s", warning)
	}
	if err := cmp.Or(err, planned.Err()); err != nil {
		return nil, err
	}
	chores, err := n.PlanCleanUps(ctx, o.CleanUps, planned.Steps)
	if err != nil {
		return nil, err
	}
	steps := append(planned.Steps, chores...)
	if call.CheckMode {
		return steps, nil
	}
	return n.Carry(ctx, desired, observed, steps, nil)
}
