package controlplane

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/internal/host/undo"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// run is one execution of planned steps on the node.
type run struct {
	*Node
	desired  *Desired
	observed *Observation
	steps    []plan.Step
	// swapped is true when the manifests have been handed over and not rolled back.
	swapped bool
	written hostfs.Batch
	// reserveLeases, unless it is nil, comes just before the swap.
	reserveLeases func(context.Context)
}

// beforeSwap lists the actions whose failure can leave the node running what it ran before.
var beforeSwap = []plan.Action{plan.UploadConfig, plan.CheckUpgrade, plan.RenewCertificates, plan.ReissueCertificates, plan.WriteFile, plan.Restart, plan.Switch}

// Carry carries out the steps in order, and returns those that it finished and did not take back.
func (n *Node) Carry(ctx context.Context, d *Desired, o *Observation, steps []plan.Step, waive []plan.Check) ([]plan.Step, error) {
	r := &run{Node: n, desired: d, observed: o, steps: steps, written: hostfs.Batch{BackUp: n.State.BackUp}}
	if err := r.prepare(ctx, waive); err != nil {
		return nil, err
	}
	if err := r.record(ctx); err != nil {
		return nil, err
	}
	for i, step := range steps {
		if err := r.do(ctx, step); err != nil {
			err = fmt.Errorf("%s: %w", describe(step), err)
			if !r.swapped && ctx.Err() == nil && slices.Contains(beforeSwap, step.Action) {
				// New certificates stay.
				kept := slices.DeleteFunc(slices.Clone(steps[:i]), func(done plan.Step) bool {
					return slices.Contains([]plan.Action{plan.UploadConfig, plan.WriteFile, plan.RemoveFile}, done.Action)
				})
				return kept, errors.Join(err, r.undo(ctx, steps[:i]))
			}
			return steps[:i], err
		}
	}
	return steps, nil
}

// describe does not blame the first of several components, which restart in one restart.
func describe(step plan.Step) string {
	if step.Action == plan.Restart && step.Subject != staticpod.KubeVIP {
		step.Subject = ""
	}
	return step.String()
}

func has(steps []plan.Step, actions ...plan.Action) bool {
	return slices.ContainsFunc(steps, func(step plan.Step) bool { return slices.Contains(actions, step.Action) })
}

// prepare does everything that can fail without harm.
func (r *run) prepare(ctx context.Context, waive []plan.Check) error {
	restarts := has(r.steps, plan.Restart, plan.Switch, plan.PatchEtcd)
	if !restarts && !has(r.steps, plan.UpgradeApply, plan.UpgradeNode) {
		return nil
	}
	images := slices.Clone(r.observed.Cluster.Nodes[0].ControlPlane.Images)
	for _, addon := range r.observed.Cluster.Addons {
		if addon.Image != "" && has(r.steps, plan.UpgradeApply, plan.UpgradeNode) {
			images = append(images, addon.Image)
		}
	}
	if restarts {
		if err := CheckRoom(); err != nil {
			return err
		}
	}
	if _, err := r.Pull(ctx, images); err != nil {
		return err
	}
	// That takes the place of kubeadm's check, which pulls with no login, and also images that this node will not run.
	r.desired.Upgrade.IgnorePreflightErrors = slices.Concat(r.desired.Upgrade.IgnorePreflightErrors, []string{"ImagePull"})
	if restarts && !slices.Contains(waive, plan.HealthCheck) {
		if _, err := r.AwaitPeers(ctx, r.Client, waive); err != nil {
			return err
		}
	}
	return r.prepareKubeadm()
}

func (r *run) do(ctx context.Context, step plan.Step) error {
	switch step.Action {
	case plan.UploadConfig:
		if step.Subject == cluster.KubeletConfig.ConfigMap {
			return cluster.KubeletConfig.Write(ctx, r.Client, r.desired.Kubelet)
		}
		return cluster.KubeadmConfig.Write(ctx, r.Client, r.desired.Shared)
	case plan.CheckUpgrade:
		return r.Tool.CheckUpgrade(ctx, r.desired.Upgrade)
	case plan.RenewCertificates:
		return r.renewCertificates(ctx)
	case plan.ReissueCertificates:
		return r.reissueCertificates(ctx)
	case plan.WriteFile, plan.RemoveFile:
		file := r.desired.files[slices.IndexFunc(r.desired.files, func(file overlay.File) bool { return file.Path == step.Subject })]
		return r.written.Write(file.Path, file.Content)
	case plan.Restart:
		if step.Subject == staticpod.KubeVIP {
			r.yieldAddress(ctx)
			return r.Pods.Replace(ctx, r.observed.vipPath, r.observed.rendered[staticpod.KubeVIP])
		}
		return r.swapOnce(ctx)
	case plan.PatchEtcd:
		return r.patchEtcd(ctx, step.Changes[0].After)
	case plan.SnapshotRaft:
		return r.snapshotRaft(ctx)
	case plan.Switch:
		return r.switchOver(ctx)
	case plan.UpgradeApply, plan.UpgradeNode:
		return r.migrate(ctx, step.Action)
	case plan.WriteConfigFile:
		if err := r.State.BackUp(node.KubesprayConfig); err != nil {
			return err
		}
		return hostfs.Write(node.KubesprayConfig, r.desired.wantedFile.Render(), 0o600)
	case plan.UpdateAddon:
		return r.Addons(r.desired).Update(ctx, step.Subject)
	case cleanUpAction:
		return r.cleanUp(ctx, step.Subject)
	}
	return errors.New("this step does not belong to the control plane")
}

// swapOnce hands over every component of the plan together, so that they fail and roll back together.
func (r *run) swapOnce(ctx context.Context) error {
	if r.swapped {
		return nil
	}
	next := staticpod.Set{}
	for _, step := range r.steps {
		if step.Action == plan.Restart && step.Subject != staticpod.KubeVIP {
			next[step.Subject] = r.observed.rendered[step.Subject]
		}
	}
	if err := r.beginUpgrade(ctx); err != nil {
		return err
	}
	return r.swap(ctx, next)
}

func (r *run) swap(ctx context.Context, next staticpod.Set) error {
	if r.Gate.Recorded(); r.reserveLeases != nil {
		r.reserveLeases(ctx)
	}
	var restoreFiles func() error
	if !r.written.Empty() {
		restoreFiles = r.written.Undo
	}
	err := r.Pods.Swap(ctx, next, restoreFiles)
	r.swapped = !undo.IsDone(err)
	return err
}

// undo takes back the uploads when the node runs what it ran before. A node uploads only
// what the cluster lacks, so no other node has finished with these settings.
func (r *run) undo(ctx context.Context, done []plan.Step) error {
	outcome := []error{r.written.Undo()}
	if !r.observed.Cluster.Nodes[0].ControlPlane.Unfinished {
		outcome = append(outcome, r.State.EndUpgrade())
	}
	for _, step := range done {
		if step.Action != plan.UploadConfig {
			continue
		}
		slot, earlier := cluster.KubeadmConfig, r.Stored
		if step.Subject == cluster.KubeletConfig.ConfigMap {
			slot, earlier = cluster.KubeletConfig, r.observed.storedKubelet
		}
		if err := slot.Write(ctx, r.Client, earlier); err != nil {
			outcome = append(outcome, fmt.Errorf("the ConfigMap %s still holds the new settings: %w", slot.ConfigMap, err))
		} else {
			outcome = append(outcome, fmt.Errorf("the ConfigMap %s has its earlier settings again", slot.ConfigMap))
		}
	}
	return errors.Join(outcome...)
}
