package controlplane

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/cluster/etcd"
	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// observeEtcdPrerequisites finds what the member needs before its next minor version.
func (n *Node) observeEtcdPrerequisites(d *Desired, state *plan.ControlPlane, member *staticpod.Manifest) {
	if state.Etcd.IsZero() || state.EtcdTarget.Minor() != state.Etcd.Minor()+1 || slices.Contains(d.parameters.Waive, plan.EtcdCheck) {
		return
	}
	if floor := plan.EtcdPrerequisite(state.EtcdTarget); state.Etcd.Less(floor) {
		// etcd publishes each release under both spellings, v3.5.32 and 3.5.32-0.
		image := member.Image()
		repository, _, _ := strings.Cut(image, ":"+cri.Tag(image))
		tag := floor.Bare() + "-0"
		if strings.HasPrefix(cri.Tag(image), "v") {
			tag = floor.String()
		}
		state.EtcdPatch = []config.Change{{Path: "image", Before: image, After: repository + ":" + tag}}
	}
	state.OldRaftLog = etcd.LacksRaftSnapshot(n.etcdData(), state.Etcd.Minor())
}

func (m *Machine) etcdData() string {
	member := m.Present[staticpod.Etcd]
	return member.HostPath(member.Flag("data-dir"))
}

func (r *run) patchEtcd(ctx context.Context, image string) error {
	patched, err := r.Present[staticpod.Etcd].WithImage(image)
	if err != nil {
		return err
	}
	return r.swap(ctx, staticpod.Set{staticpod.Etcd: patched})
}

func (r *run) snapshotRaft(ctx context.Context) error {
	client, endpoint := r.ownEtcd()
	if client == nil {
		return errors.New("the API server's credentials for etcd cannot be read")
	}
	return client.Advance(ctx, endpoint, r.Timeout, func() bool { return etcd.HasRaftSnapshot(r.etcdData(), r.Present[staticpod.Etcd].Version().Minor()) })
}
