package component

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/etcd"
	"github.com/kuberefit/kuberefit/internal/component/backup"
	"github.com/kuberefit/kuberefit/internal/component/labelsandtaints"
	"github.com/kuberefit/kuberefit/internal/component/rewrite"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// stage is what a host keeps and does not run: binaries and images to come, its record, and its backups.
type stage struct{ *opened }

func (s stage) Remaining(context.Context) ([]plan.Step, error) { return s.Steps, nil }

func (s stage) Apply(ctx context.Context, steps []plan.Step) ([]plan.Step, error) {
	if err := s.keepFiles(ctx); err != nil {
		return nil, fmt.Errorf("save the host's files for the backup: %w", err)
	}
	for _, step := range steps {
		if err := s.fetch(ctx, step.Images); err != nil {
			return nil, err
		}
	}
	return steps, errors.Join(s.record(ctx), s.prune())
}

func (s stage) keepFiles(ctx context.Context) error {
	if s.Backup == "" {
		return nil
	}
	var host *node.Host
	if s.machine != nil {
		host = s.machine.Host
	}
	packed, err := backup.KeepFiles(node.DefaultState, s.Backup, s.Node, func() ([]byte, error) { return backup.PackHost(ctx, node.DefaultState, host) })
	if s.Wrote = true; s.Shares {
		s.Archives = map[string][]byte{s.Node: packed}
	}
	return err
}

func (s stage) fetch(ctx context.Context, images []string) error {
	if s.Desired.OnlyEtcd { // The observation has staged etcd and the runtime.
		return nil
	}
	if err := s.system().Download(ctx); err != nil {
		return err
	}
	var route []version.Version
	for _, wants := range s.Desired.Via {
		route = append(route, wants.Version)
	}
	for _, stop := range plan.KubeletStops(s.machine.Host.Binary("kubelet").Version, append(route, s.Target)) {
		source := s.Desired.At(stop).Downloads.Source(stop)
		if outdated := s.machine.Host.Outdated(source); len(outdated) > 0 {
			if _, _, err := binaries.Stage(ctx, s.machine.StageDir(stop), source, outdated...); err != nil {
				return err
			}
		}
	}
	if s.Desired.Downloads.PullImages {
		_, err := s.machine.Pull(ctx, images)
		return err
	}
	missing, err := s.machine.Runtime.Missing(ctx, images)
	if len(missing) > 0 {
		err = cmp.Or(err, LacksImages(missing))
	}
	return err
}

// LacksImages is the error of a node that may not pull them.
func LacksImages(images []string) error {
	return fmt.Errorf("download_container is false, and the node lacks %s; import them, or set download_container: true", strings.Join(images, ", "))
}

func (s stage) record(ctx context.Context) error {
	if !s.Record {
		return nil
	}
	laid, _, err := s.machine.Lay(ctx, s.source(), s.machine.Host.APIEndpoint != "")
	if err != nil {
		return err
	}
	s.Wrote = true
	return laid.Save(ctx)
}

func (s stage) prune() error {
	if !s.Prune {
		return nil
	}
	surplus, err := backup.Surplus(node.DefaultState, node.ConfigDir, s.Desired.BackupsKept)
	for _, dir := range surplus {
		s.Wrote, err = true, errors.Join(err, os.RemoveAll(dir))
	}
	return err
}

// snapshot is a control-plane node's copy of the backup.
type snapshot struct{ *opened }

func (s snapshot) Remaining(context.Context) ([]plan.Step, error) { return s.Steps, nil }

func (s snapshot) Apply(ctx context.Context, steps []plan.Step) ([]plan.Step, error) {
	if _, has := backup.List(s.machine.State)[s.Backup]; has {
		return steps, nil
	}
	n, err := s.machine.Connect(ctx)
	if err != nil {
		return nil, err
	}
	store, err := etcd.Connect(s.machine.Present[staticpod.APIServer])
	if err != nil {
		return nil, err
	}
	if err := backup.Take(ctx, s.machine.State, s.Backup, s.Archives, n.Client, store, s.machine.Host.Name); err != nil {
		return nil, err
	}
	s.Wrote = true
	return steps, nil
}

// storedData is the objects in etcd.
type storedData struct{ *opened }

func (s storedData) Remaining(context.Context) ([]plan.Step, error) { return s.Steps, nil }

func (s storedData) Apply(ctx context.Context, steps []plan.Step) ([]plan.Step, error) {
	n, err := s.machine.Connect(ctx)
	if err == nil {
		err = rewrite.Run(ctx, n.Client)
	}
	if err != nil {
		return nil, err
	}
	return steps, nil
}

// labelsAndTaints is the Nodes' labels and taints.
type labelsAndTaints struct{ *opened }

func (m labelsAndTaints) Remaining(ctx context.Context) ([]plan.Step, error) {
	return m.reconcile(ctx, true)
}

func (m labelsAndTaints) Apply(ctx context.Context, _ []plan.Step) ([]plan.Step, error) {
	return m.reconcile(ctx, false)
}

func (m labelsAndTaints) reconcile(ctx context.Context, preview bool) (steps []plan.Step, err error) {
	client, err := cluster.Connect(ctx, node.AdminConf, m.Timeout, m.Peers...)
	if err != nil {
		return nil, err
	}
	updates, err := labelsandtaints.ReconcileAll(ctx, client, m.LabelsAndTaints, preview)
	for _, name := range slices.Sorted(maps.Keys(updates)) {
		update := updates[name]
		m.Wrote = m.Wrote || update.Needed() && !preview
		for _, step := range []plan.Step{{Action: plan.Label, Changes: update.Labels}, {Action: plan.Taint, Changes: update.Taints}} {
			if step.Pass, step.Node, step.Reason = plan.NodesPass, name, "the Node has changed"; len(step.Changes) > 0 {
				steps = append(steps, step)
			}
		}
	}
	return steps, err
}
