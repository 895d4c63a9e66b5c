package status

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/drain"
	"github.com/kuberefit/kuberefit/internal/cluster/etcd"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/component/etcdservice"
	"github.com/kuberefit/kuberefit/internal/component/labelsandtaints"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/internal/rollout/preflight"
	"github.com/kuberefit/kuberefit/internal/visit/history"
	"github.com/kuberefit/kuberefit/internal/visit/lock"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Status is the hosts' answers, and what one of them can see of the cluster.
type Status struct {
	Hosts []Host
	// Unread are the hosts that gave no answer.
	Unread []Unread
	// Limited is true under --limit, when a Node without a host is no surprise.
	Limited bool
	// Dead names the runs that the controller knows to have died.
	Dead []string

	now time.Time
	// noAPI says why the fields below it are empty, and noEtcd the same of members.
	noAPI, noEtcd error
	members       []etcdMember
	stored        version.Version
	nodes         []nodeState
	servers       []cluster.APIServer
	holder        lock.Holder
	runs          history.Runs
	obstacles     []Obstacle
	unchecked     []string
}

// Unread is a host that gave no answer.
type Unread struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

type etcdMember struct {
	etcd.Member
	leads bool
}

// nodeState is what a Node object says.
type nodeState struct {
	plan.Node
	versions                  Versions
	ready, pending, owesHooks bool
	drift                     []string
}

var errNoControlPlane = errors.New("no control-plane host was read")

// ReadCluster asks the API and etcd, from the host that the module runs on.
func (s *Status) ReadCluster(ctx context.Context) {
	const limit = time.Minute
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	s.now, s.noAPI = time.Now(), errNoControlPlane
	manifests, _ := staticpod.Load(node.ManifestDir) // The host's own answer reports a damaged one.
	var both sync.WaitGroup
	both.Go(func() { s.noEtcd = s.readEtcd(ctx, manifests) })
	if manifests[staticpod.APIServer] != nil {
		var ready []string
		for _, host := range s.Hosts {
			if host.APIReady {
				ready = append(ready, host.APIEndpoint)
			}
		}
		var client *kube.Client
		if client, s.noAPI = cluster.Connect(ctx, node.AdminConf, patience, ready...); s.noAPI == nil {
			s.noAPI = s.readAPI(ctx, client)
		}
	}
	both.Wait()
}

func (s *Status) readEtcd(ctx context.Context, manifests staticpod.Set) error {
	client, err := etcdClient(ctx, manifests[staticpod.APIServer])
	if err != nil {
		return err
	}
	// An API server knows only its own stacked member, which may be the one that is down.
	var others []string
	for _, host := range s.Hosts {
		if address, _, err := net.SplitHostPort(host.APIEndpoint); err == nil && manifests[staticpod.Etcd] != nil {
			others = append(others, "https://"+net.JoinHostPort(address, "2379"))
		}
	}
	members, err := client.Members(ctx, others...)
	for _, member := range members {
		s.members = append(s.members, etcdMember{member, member.Problem == nil && client.Leads(ctx, member.URLs[0])})
	}
	return err
}

func etcdClient(ctx context.Context, apiServer *staticpod.Manifest) (*etcd.Client, error) {
	if apiServer != nil {
		return etcd.Connect(apiServer)
	}
	services, _ := etcdservice.Find(ctx) // The host's own answer reports an error.
	if len(services) == 0 {
		return nil, errNoControlPlane
	}
	return services[0].Client()
}

func (s *Status) readAPI(ctx context.Context, client *kube.Client) (err error) {
	if _, s.stored, err = cluster.ReadKubeadmConfig(ctx, client); err != nil {
		return err
	}
	if s.servers, err = cluster.APIServers(ctx, client); err != nil {
		return err
	}
	hosts := s.byNode()
	if err := client.EachNode(ctx, func(object *corev1.Node) { s.nodes = append(s.nodes, s.stateOf(object, hosts[object.Name])) }); err != nil {
		s.nodes = nil
		return err
	}
	if s.holder, err = (lock.Lock{Client: client}).Holder(ctx); err != nil {
		s.unchecked = append(s.unchecked, "the lock: "+err.Error())
	}
	if s.runs, err = history.Read(ctx, client); err != nil {
		s.unchecked = append(s.unchecked, "the history: "+err.Error())
	}
	// Each check reads every API server's metrics, and what the last version takes, all before it take.
	check := func(to version.Version) []plan.Finding { return preflight.ClusterAhead(ctx, client, s.servers, to) }
	if targets := ahead(s.stored, s.wanted()); len(targets) > 0 && len(check(targets[len(targets)-1])) > 0 {
		s.obstacles = firstObstacles(targets, check)
	}
	return nil
}

func (s *Status) stateOf(object *corev1.Node, host *Host) nodeState {
	info := object.Status.NodeInfo
	owed, _ := drain.OwedHooks(object) // The preview reports a damaged annotation.
	n := nodeState{Node: cluster.FromObject(object), ready: drain.NodeReady(object), pending: drain.Pending(object.Spec.Taints), owesHooks: owed != ""}
	n.versions = Versions{Kubelet: n.Kubelet, Runtime: strings.Replace(info.ContainerRuntimeVersion, "://", " ", 1), OS: info.OSImage, Kernel: info.KernelVersion}
	if i := slices.IndexFunc(s.servers, func(server cluster.APIServer) bool { return server.Node == n.Name }); i >= 0 {
		n.versions.APIServer = s.servers[i].Version
	}
	if host != nil && host.LabelsAndTaints != nil {
		update, err := labelsandtaints.Compare(object, labelsandtaints.Request{LabelsAndTaints: *host.LabelsAndTaints, Pending: n.pending})
		if n.drift = slices.Concat(describe("label", update.Labels), describe("taint", update.Taints)); err != nil {
			s.unchecked = append(s.unchecked, "labels and taints: "+err.Error())
		}
	}
	return n
}

func (s *Status) byNode() map[string]*Host {
	hosts := map[string]*Host{}
	for i, host := range s.Hosts {
		if host.Node != "" {
			hosts[host.Node] = &s.Hosts[i]
		}
	}
	return hosts
}

// wanted is the first node's kube_version, or zero.
func (s *Status) wanted() version.Version {
	if i := slices.IndexFunc(s.Hosts, func(h Host) bool { return h.Node != "" && !h.Wants.IsZero() }); i >= 0 {
		return s.Hosts[i].Wants
	}
	return version.Version{}
}
