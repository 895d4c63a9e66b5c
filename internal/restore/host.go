package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/etcd"
	"github.com/kuberefit/kuberefit/internal/component/backup"
	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/component/etcdservice"
	"github.com/kuberefit/kuberefit/internal/component/kubelet"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/internal/visit/history"
	"github.com/kuberefit/kuberefit/internal/visit/lock"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Host is the one that the module runs on.
type Host struct {
	// Name is the inventory's, and Wanted its kube_version.
	Name   string
	Wanted version.Version
	// Archive has its files from the backup. A worker has its own.
	Archive    []byte
	Parameters inventory.Parameters
	Warn       func(format string, args ...any)

	// node is nil on a host that runs only etcd.
	node   *node.Host
	pods   staticpod.Set
	member *Member
	// service is nil unless that member is one.
	service *etcdservice.Member
}

// Open finds its parts.
func (h *Host) Open(ctx context.Context) (err error) {
	if hostfs.IsRegular(node.KubeletConf) {
		if h.node, err = node.Inspect(ctx, h.Parameters.BinDir); err != nil {
			return err
		}
	}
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
	h.service, h.member = &services[at], &Member{Name: env["ETCD_NAME"], PeerURLs: env["ETCD_INITIAL_ADVERTISE_PEER_URLS"], DataDir: env["ETCD_DATA_DIR"], SharesBinary: len(services) > 1}
	h.member.Version, err = binaries.VersionOf(ctx, "etcd", h.service.Path)
	return errors.Join(err, h.refuseWALDir(env["ETCD_WAL_DIR"]))
}

func (h *Host) refuseWALDir(dir string) error {
	if dir != "" || h.member.Name == "" || h.member.PeerURLs == "" || h.member.DataDir == "" {
		return errors.New("a restore needs etcd's name, peer address and data directory in its settings, and its write-ahead log in that directory")
	}
	return nil
}

func (h *Host) nodeName() string {
	if h.node == nil {
		return h.Name
	}
	return h.node.Name
}

// Observe changes nothing. The lock of a run that is known to be dead does not count.
func (h *Host) Observe(ctx context.Context, dead []string) Observation {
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
	o := Observation{Host: h.Name, Node: h.nodeName(), ControlPlane: h.pods[staticpod.APIServer] != nil, Member: h.member, Backups: backup.List(node.DefaultState)}
	if !o.ControlPlane {
		return o
	}
	// The API may well be down too.
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if client, err := cluster.Connect(ctx, node.AdminConf, patience, h.node.APIEndpoint); err == nil {
		o.History, _ = history.Read(ctx, client)
		_, o.Stored, _ = cluster.ReadKubeadmConfig(ctx, client)
		if holder, _ := (lock.Lock{Client: client}).Holder(ctx); holder.Left > 0 && !slices.Contains(dead, holder.Run) {
			o.Lock = holder.String()
		}
	}
	return o
}

func (h *Host) client() (*etcd.Client, error) {
	if h.service != nil {
		return h.service.Client()
	}
	return etcd.Connect(cmp.Or(h.pods[staticpod.APIServer], h.pods[staticpod.Etcd]))
}

func (h *Host) withPods(ctx context.Context, use func(*staticpod.Pods) error) error {
	return h.withMachine(ctx, func(m *controlplane.Machine) error { return use(m.Pods) })
}

// withMachine does nothing on a host without a control plane.
func (h *Host) withMachine(ctx context.Context, use func(*controlplane.Machine) error) error {
	if h.pods[staticpod.APIServer] == nil {
		return nil
	}
	options := controlplane.Options{BinDir: h.Parameters.BinDir, Timeout: h.Parameters.Timeout, Warn: h.Warn, RefuseUntilReady: h.Parameters.RefuseUntilReady, Changes: true}
	return controlplane.WithMachine(ctx, options, use)
}

// Carry carries out a phase, and reports whether this host had a part in it. path is where the snapshot is on its way between hosts.
func (h *Host) Carry(ctx context.Context, phase string, p Plan, path string) (changed bool, err error) {
	isControlPlane := h.pods[staticpod.APIServer] != nil
	switch {
	case phase == "put-back":
		return true, h.putBack(ctx, p)
	case phase == "record":
		return true, h.record(ctx, p)
	case phase == "unpack":
		if p.RollsBack {
			err = h.fetch(ctx, p)
		}
		if err == nil && h.member != nil {
			err = h.unpack(ctx, p, path)
		}
		return true, err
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
		return h.node != nil, h.restartKubelet(ctx)
	case h.member == nil:
		return false, nil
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

// record also lifts the lock that the snapshot holds, which is that of the run that took it.
func (h *Host) record(ctx context.Context, p Plan) error {
	client, err := cluster.Connect(ctx, node.AdminConf, h.Parameters.Timeout, h.node.APIEndpoint)
	if err == nil && p.History != nil {
		err = p.History.Write(ctx, client)
	}
	if err != nil {
		return err
	}
	holder, err := lock.Lock{Client: client}.Holder(ctx)
	return errors.Join(err, lock.Lock{Client: client, Run: holder.Run}.Release(ctx), history.Record(ctx, client, history.Run{
		ID: strings.TrimPrefix(p.Token, "kuberefit-"), Started: p.Started, Actor: p.Actor, From: p.From, To: p.Kubernetes, Outcome: history.Restored, Backup: p.Name, OnlyData: !p.RollsBack,
	}))
}

func (h *Host) restartKubelet(ctx context.Context) error {
	if h.node == nil {
		return nil
	}
	began := time.Now()
	if _, err := node.Systemctl(ctx, "restart", "kubelet"); err != nil {
		return err
	}
	client, err := cluster.Connect(ctx, h.node.Kubeconfig(), h.Parameters.Timeout, h.node.APIEndpoint)
	if err != nil {
		return err
	}
	return kubelet.AwaitHeartbeat(ctx, client, h.node.Name, began, h.Parameters.Timeout)
}
