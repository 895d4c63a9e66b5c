package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kuberefit/kuberefit/internal/cluster/etcd"
	"github.com/kuberefit/kuberefit/internal/component/backup"
	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/component/etcdservice"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
)

// Host is the one that the module runs on.
type Host struct {
	Parameters inventory.Parameters
	Warn       func(format string, args ...any)

	pods   staticpod.Set
	member *Member
	// service is nil unless that member is one.
	service *etcdservice.Member
}

// Open finds its parts.
func (h *Host) Open(ctx context.Context) (err error) {
	if h.pods, err = staticpod.Load(node.ManifestDir); err != nil {
		return err
	}
	if m := h.pods[staticpod.Etcd]; m != nil {
		h.member = &Member{Name: m.Flag("name"), PeerURLs: m.Flag("initial-advertise-peer-urls"), DataDir: m.HostPath(m.Flag("data-dir")), Version: m.Version()}
		return h.refuseWALDir(m.Flag("wal-dir"))
	}
	services, err := etcdservice.Find(ctx)
	at := slices.IndexFunc(services, func(m etcdservice.Member) bool { return m.Name == etcdservice.Main })
	if at < 0 {
		return err
	}
	env := services[at].Env
	h.service, h.member = &services[at], &Member{Name: env["ETCD_NAME"], PeerURLs: env["ETCD_INITIAL_ADVERTISE_PEER_URLS"], DataDir: env["ETCD_DATA_DIR"]}
	h.member.Version, err = binaries.VersionOf(ctx, "etcd", h.service.Path)
	return errors.Join(err, h.refuseWALDir(env["ETCD_WAL_DIR"]))
}

func (h *Host) refuseWALDir(dir string) error {
	if dir != "" || h.member.Name == "" || h.member.PeerURLs == "" || h.member.DataDir == "" {
		return errors.New("a restore needs etcd's name, peer address and data directory in its settings, and its write-ahead log in that directory")
	}
	return nil
}

// Observe changes nothing.
func (h *Host) Observe(ctx context.Context, name string) Observation {
	if h.member != nil {
		var members []etcd.Member
		if client, err := h.client(); err == nil {
			members, _ = client.Members(ctx) // It may well be down.
		}
		for _, member := range members {
			if !member.Version.IsZero() {
				h.member.Answering = append(h.member.Answering, member.Name)
			}
		}
	}
	return Observation{Host: name, ControlPlane: h.pods[staticpod.APIServer] != nil, Member: h.member, Backups: backup.List(node.DefaultState)}
}

func (h *Host) client() (*etcd.Client, error) {
	if h.service != nil {
		return h.service.Client()
	}
	return etcd.Connect(cmp.Or(h.pods[staticpod.APIServer], h.pods[staticpod.Etcd]))
}

func (h *Host) withPods(ctx context.Context, use func(*staticpod.Pods) error) error {
	if h.pods[staticpod.APIServer] == nil {
		return nil
	}
	options := controlplane.Options{BinDir: h.Parameters.BinDir, Timeout: h.Parameters.Timeout, Warn: h.Warn, RefuseUntilReady: h.Parameters.RefuseUntilReady, Changes: true}
	return controlplane.WithMachine(ctx, options, func(m *controlplane.Machine) error { return use(m.Pods) })
}

// Carry carries out a phase, and reports whether this host had a part in it. path is where the snapshot is on its way between hosts.
func (h *Host) Carry(ctx context.Context, phase string, p Plan, path string) (changed bool, err error) {
	isControlPlane := h.pods[staticpod.APIServer] != nil
	switch {
	case phase == "export":
		return false, export(p.Path, path)
	case phase == "stop":
		return isControlPlane, h.withPods(ctx, func(pods *staticpod.Pods) error { return pods.Park(ctx) })
	case phase == "start":
		if h.service != nil {
			if err := h.service.AwaitHealthy(ctx, h.Parameters.Timeout); err != nil {
				return false, err
			}
		}
		return isControlPlane, h.startControlPlane(ctx)
	case phase == "kubelet":
		_, err = node.Systemctl(ctx, "restart", "kubelet")
		return true, err
	case h.member == nil:
		return false, nil
	case phase == "unpack":
		return true, h.unpack(ctx, p, path)
	case phase == "exchange":
		return true, h.exchange(ctx)
	case phase == "start-etcd" && h.service != nil:
		// It is only ready once the others have started too.
		_, err = node.Systemctl(ctx, "start", "--no-block", h.service.Name)
		return true, err
	case phase == "start-etcd":
		return true, h.withPods(ctx, func(pods *staticpod.Pods) error { return pods.Unpark(staticpod.Etcd) })
	}
	return false, fmt.Errorf("a restore has no phase %q", phase)
}

func (h *Host) startControlPlane(ctx context.Context) error {
	return h.withPods(ctx, func(pods *staticpod.Pods) error {
		if stacked := h.pods[staticpod.Etcd]; stacked != nil {
			if err := pods.Await(ctx, stacked); err != nil {
				return err
			}
		}
		return pods.Recover(ctx)
	})
}
