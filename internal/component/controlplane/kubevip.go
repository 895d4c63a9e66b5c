package controlplane

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/drain"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/host/certs"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/portgate"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// observeKubeVIP covers a kube-vip that no variable describes too, since it uses a kubeconfig that gets renewed.
func (n *Node) observeKubeVIP(ctx context.Context, d *Desired, o *Observation) (err error) {
	var present *staticpod.Manifest
	if o.vipPath, present, err = staticpod.FindKubeVIP(node.ManifestDir); err != nil {
		return err
	}
	wanted := present
	if d.overlay != nil && d.overlay.Documents[inventory.KubeVIP].Changed() {
		document, err := d.overlay.Wanted(inventory.KubeVIP)
		if err == nil {
			wanted, err = staticpod.Parse(o.vipPath, document.Render())
		}
		if err != nil {
			return err
		}
	}
	if wanted == nil {
		return nil
	}
	state, pod := o.Cluster.Nodes[0].ControlPlane, plan.StaticPod{Name: staticpod.KubeVIP, Changes: staticpod.Diff(present, wanted)}
	if present != nil {
		if pod.Stale, err = n.kubeVIPStale(ctx, present); err == nil {
			_, state.HoldsVIP, err = n.vipLease(ctx, n.Client, present)
		}
	}
	o.rendered[staticpod.KubeVIP], state.StaticPods = wanted, append(state.StaticPods, pod)
	return err
}

// kubeVIPStale goes by the credential, since Kubespray edits the rest of the kubeconfig under a running kube-vip.
func (n *Node) kubeVIPStale(ctx context.Context, m *staticpod.Manifest) (string, error) {
	process, err := n.Pods.Process(ctx, m)
	if process == nil {
		return "", err
	}
	path := m.HostPath(node.AdminConf)
	if certs.RenewedSince(path, process.Started) {
		return path + " was renewed after it started", err
	}
	return "", err
}

func envOf(m *staticpod.Manifest) map[string]string {
	env := map[string]string{}
	for _, variable := range m.Env() {
		env[variable.Name] = variable.Value
	}
	return env
}

// vipLease also reports whether this node holds it.
func (m *Machine) vipLease(ctx context.Context, client *kube.Client, vip *staticpod.Manifest) (lease kube.Lease, held bool, err error) {
	env := envOf(vip)
	_, err = cluster.Find(ctx, client, kube.Leases(cmp.Or(env["cp_namespace"], "kube-system"))+"/"+cmp.Or(env["vip_leasename"], "plndr-cp-lock"), &lease)
	hostname, _ := os.Hostname()
	holder := lease.Spec.Holder
	return lease, holder != "" && (holder == env["vip_nodename"] || holder == m.Host.Name || holder == hostname), err
}

// yieldAddress passes kube-vip's address to another node while this one still serves. Left to itself, kube-vip keeps it for some seconds after its API server has gone.
func (m *Machine) yieldAddress(ctx context.Context) {
	const patience, requestsUnderWay = 15 * time.Second, 400 * time.Millisecond
	_, vip, _ := staticpod.FindKubeVIP(node.ManifestDir) // The observation has read it.
	client, err := m.Pods.Credentials.At(m.Host.APIEndpoint)
	if vip == nil || err != nil || client.Ready(ctx) != nil {
		return
	}
	lease, held, _ := m.vipLease(ctx, client, vip)
	if !held {
		return
	}
	successor := m.vipSuccessor(ctx, client)
	if successor == "" {
		return
	}
	// Connections cannot move with the address, so new ones are put off for a moment.
	open, err := portgate.Delay(m.Host.APIEndpoint)
	if err == nil {
		time.Sleep(requestsUnderWay)
	}
	// A candidate that finds its own name takes over at its next look, and the outgoing process then has nothing to release.
	errHand := kube.Retry(ctx, func(ctx context.Context) (err error) {
		if lease, _, err = m.vipLease(ctx, client, vip); err == nil {
			err = lease.HandTo(ctx, client, successor)
		}
		return err
	})
	if errHand == nil {
		errHand = m.Pods.Restart(ctx, vip)
	}
	if err == nil {
		open()
	}
	written, _, _ := m.vipLease(ctx, client, vip)
	err = cmp.Or(errHand, await.Until(ctx, patience, "another node to hold kube-vip's lease", func(ctx context.Context) error {
		now, held, err := m.vipLease(ctx, client, vip)
		if err == nil && (held || now.Spec.Holder == "" || now.Metadata.ResourceVersion == written.Metadata.ResourceVersion) {
			err = errors.New("none has renewed it")
		}
		return err
	}))
	if err != nil {
		m.Warn("kube-vip's address was not passed from %s to %s, and moves when its lease expires: %v", m.Host.Name, successor, err)
	}
}

// vipSuccessor is the other node with a kube-vip whose API server started last, since its turn is past.
func (m *Machine) vipSuccessor(ctx context.Context, client *kube.Client) (successor string) {
	servers, _ := cluster.APIServers(ctx, client) // With none, the address stays.
	var latest float64
	for _, server := range servers {
		var pod corev1.Pod
		if server.Node == m.Host.Name || server.Problem != nil || client.Get(ctx, "/api/v1/namespaces/kube-system/pods/kube-vip-"+server.Node, &pod) != nil || !drain.PodReady(&pod) {
			continue
		}
		if started := server.Started(ctx, client); successor == "" || started > latest {
			successor, latest = server.Node, started
		}
	}
	return successor
}
