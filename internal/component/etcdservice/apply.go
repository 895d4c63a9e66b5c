package etcdservice

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/kuberefit/kuberefit/internal/cluster/etcd"
	"github.com/kuberefit/kuberefit/internal/host/certs"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/undo"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Plan returns the host's steps.
func (h *Host) Plan() plan.Plan {
	// Kubernetes plays no part in them.
	return plan.Build(plan.Cluster{Version: version.MustParse("1.0.0"), EtcdHosts: []plan.EtcdHost{h.EtcdHost}}, plan.Goal{Waive: h.parameters.Waive})
}

// Carry carries out one of them.
func (h *Host) Carry(ctx context.Context, step plan.Step) error {
	at := slices.IndexFunc(h.services, func(m Member) bool { return m.Name == step.Subject })
	switch step.Action {
	case plan.RenewCertificates:
		return h.renew()
	case plan.SnapshotRaft:
		client, err := h.services[at].Client()
		if err != nil {
			return err
		}
		return client.Advance(ctx, h.services[at].Endpoint(), h.parameters.Timeout, func() bool { return etcd.HasRaftSnapshot(h.services[at].dataDir(), h.Members[at].Version.Minor()) })
	case plan.PatchEtcd:
		return h.restart(ctx, h.services[at], h.Members[at].Version, plan.EtcdPatch(h.Members[at].Version, h.Target), nil)
	}
	return h.restart(ctx, h.services[at], h.Members[at].Version, h.Target, new(h.edits[step.Subject]))
}

// renew restarts nothing, since etcd and its clients read their certificates at each handshake.
func (h *Host) renew() error {
	for path, authority := range h.due {
		if authority == "" {
			continue
		}
		if err := h.state.BackUp(path); err != nil {
			return err
		}
		if err := certs.Renew(path, authority, keyOf(authority)); err != nil {
			return err
		}
	}
	return nil
}

// restart takes a member from one version to another, with new files unless edit is nil.
func (h *Host) restart(ctx context.Context, m Member, from, to version.Version, edit *edit) error {
	others, err := m.StepAside(ctx, h.parameters.Timeout, slices.Contains(h.parameters.Waive, plan.EtcdHealthCheck))
	if err != nil {
		return err
	}
	for _, other := range others {
		if floor := plan.EtcdPrerequisite(to); from.Minor() != to.Minor() && !other.Version.IsZero() && other.Version.Less(floor) && !slices.Contains(h.parameters.Waive, plan.EtcdCheck) {
			return fmt.Errorf("etcd member %s is at %s, and %s needs every member at %s or later; include its host in the run", other.Name, other.Version, to, floor)
		}
	}
	rollback := h.state.Rollback(m.Name)
	end, err := rollback.Begin(ctx, m.Name)
	if err != nil {
		return err
	}
	defer end()
	shared := h.installed.Version == to && m.Name != h.services[0].Name // The other cluster's member runs the new binary by now.
	failure := h.write(ctx, m, to, edit, rollback)
	if failure == nil {
		failure = h.start(ctx, m)
	}
	switch {
	case failure == nil:
		return errors.Join(rollback.Discard(), h.parameters.Release(h.installed, to).Clear(h.state.ReleaseDir()))
	case ctx.Err() != nil:
		return failure
	}
	var except []string
	if shared || h.mustKeepBinary(ctx, m, others, from, to) {
		from, except = to, []string{filepath.Dir(m.Path)}
	}
	if err = rollback.Restore(except...); err == nil {
		err = h.start(ctx, m)
	}
	if err != nil {
		return fmt.Errorf("%w\nGoing back failed too (the earlier files are in %s): %w", failure, rollback, err)
	}
	return errors.Join(undo.Done(fmt.Errorf("%w\n%s runs %s with its earlier settings and is healthy. Remove the cause and run again", failure, m.Name, from)), rollback.Discard())
}

func (h *Host) write(ctx context.Context, m Member, to version.Version, edit *edit, rollback node.Rollback) error {
	if h.installed.Version != to {
		if err := h.parameters.Release(h.installed, to).Install(ctx, h.state.ReleaseDir(), rollback.Keep); err != nil {
			return err
		}
		h.installed.Version = to
	}
	if edit == nil || len(edit.changes) == 0 {
		return nil
	}
	// The record loses a key only once the file has its earlier value again.
	all := maps.Clone(edit.replaced)
	maps.Copy(all, h.record.Replaced[m.Name])
	h.record.Replaced[m.Name] = all
	if err := errors.Join(rollback.Keep(filepath.Join(string(h.state), recordName)), h.state.WriteRecord(recordName, h.record)); err != nil {
		return err
	}
	for i, file := range edit.files.Files {
		if file.Text == m.files.Files[i].Text {
			continue
		}
		if err := errors.Join(h.state.BackUp(file.Path), rollback.Write(file.Path, []byte(file.Text))); err != nil {
			return err
		}
	}
	h.record.Replaced[m.Name] = edit.replaced
	return h.state.WriteRecord(recordName, h.record)
}

func (h *Host) start(ctx context.Context, m Member) error {
	// A member that has told systemd it is ready has joined its peers, so what remains takes no time.
	const serving = 30 * time.Second
	if err := m.Restart(ctx, h.parameters.Timeout); err != nil {
		return err
	}
	return m.AwaitHealthy(ctx, min(serving, h.parameters.Timeout))
}

// mustKeepBinary reports whether the cluster has moved to the new minor version, which the earlier binary cannot join.
func (h *Host) mustKeepBinary(ctx context.Context, m Member, others []etcd.Member, from, to version.Version) bool {
	endpoints := []string{m.Endpoint()}
	for _, other := range others {
		endpoints = slices.Concat(other.URLs, endpoints)
	}
	client, err := m.Client()
	if err != nil || from.Minor() == to.Minor() {
		return false
	}
	agreed, _ := client.ClusterVersion(ctx, endpoints...)
	return agreed.Minor() >= to.Minor()
}
