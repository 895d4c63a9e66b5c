package controlplane

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/health"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// ProbeHost is the node as a place for probe pods.
func (m *Machine) ProbeHost(client *kube.Client) health.Host {
	return health.Host{Client: client, Runtime: m.Runtime, ManifestDir: node.ManifestDir}
}

// record has the gate note what works before these steps.
func (r *run) record(ctx context.Context) error {
	if r.Gate == nil || plan.DisruptionOf(r.steps...) == plan.NoDisruption {
		return nil
	}
	workloads := health.Workloads{}
	if err := workloads.Record(ctx, r.Client, r.Gate.Rules, nil); err != nil {
		return err
	}
	r.Gate.KeepWorkloads(r.Client, workloads)
	if has(r.steps, plan.UpdateAddon) {
		r.Gate.KeepServices(ctx, r.ProbeHost(r.Client), r.Host.APIEndpoint)
		return nil
	}
	server, err := r.directClients(ctx)
	if err != nil {
		return err
	}
	r.Pods.Verify = r.Gate.Require
	if r.Pods.Kubelet == nil { // A new kubelet has had them recorded.
		r.Gate.KeepPods(ctx, server.Admin)
	}
	r.Gate.KeepAPIServer(ctx, server)
	r.recordAddress(ctx)
	return r.recordControllers(ctx, server)
}

func (r *run) directClients(ctx context.Context) (server health.APIServer, err error) {
	kubelet, err := kube.Connect(node.KubeletConf)
	if err != nil {
		return server, err
	}
	servers, errServers := cluster.APIServers(ctx, r.Client)
	own, errOwn := r.Client.At(r.Host.APIEndpoint)
	kubelet, err = kubelet.At(r.Host.APIEndpoint)
	server = health.APIServer{Admin: own, Kubelet: kubelet, Peers: map[string]*kube.Client{}}
	for _, peer := range servers {
		if peer.Node != r.Host.Name && peer.Problem == nil && err == nil {
			server.Peers[peer.Node], err = r.Client.At(peer.Endpoint)
		}
	}
	return server, errors.Join(errServers, errOwn, err)
}

// recordAddress covers kube-vip's, unless the change is one to kube-vip, which may be a new address.
func (r *run) recordAddress(ctx context.Context) {
	_, vip, _ := staticpod.FindKubeVIP(node.ManifestDir) // The observation has read it.
	if vip == nil || envOf(vip)["cp_enable"] != "true" || slices.ContainsFunc(r.steps, func(step plan.Step) bool { return step.Subject == staticpod.KubeVIP && len(step.Changes) > 0 }) {
		return
	}
	_, port, _ := net.SplitHostPort(r.Host.APIEndpoint)
	r.Gate.Keep(ctx, health.Check{Name: "virtual-ip", What: "kube-vip's address to answer", Look: "kubectl -n kube-system logs -l k8s-app=kube-vip --prefix", Run: func(ctx context.Context) error {
		// Each attempt connects anew, since a connection does not move with the address.
		client, err := r.Client.At(net.JoinHostPort(envOf(vip)["address"], port))
		if err != nil {
			return err
		}
		return client.Ready(ctx)
	}})
}

// recordControllers has each changed one lead, on the node that the plan has chosen for that.
func (r *run) recordControllers(ctx context.Context, server health.APIServer) (err error) {
	c := health.Controllers{Own: server.Admin}
	for _, step := range r.steps {
		if step.Action == plan.Restart && slices.Contains(r.Leads, step.Subject) {
			c.Leases = append(c.Leases, step.Subject)
		}
	}
	// Where leases can be passed, the first node has shown its controllers to work, and still leads.
	if !slices.ContainsFunc(r.steps, ChangesController) || len(c.Leases) == 0 && r.StoredVersion.Minor() >= health.PassesLeasesFrom {
		return nil
	}
	for _, peer := range server.Peers {
		c.Peer = peer
	}
	c.Hostname, _ = os.Hostname()
	if c.Image, err = r.Runtime.SandboxImage(ctx); err == nil {
		r.reserveLeases = r.Gate.KeepControllers(ctx, c)
	}
	return err
}

// ChangesController reports whether a step gives the controller manager or the scheduler another version or other settings.
func ChangesController(step plan.Step) bool {
	return step.Action == plan.Restart && (step.Subject == staticpod.ControllerManager || step.Subject == staticpod.Scheduler) && (len(step.Changes) > 0 || step.ReadsChangedFile())
}
