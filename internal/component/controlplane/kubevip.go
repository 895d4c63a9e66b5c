package controlplane

import (
	"cmp"
	"context"
	"os"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/host/certs"
	"github.com/kuberefit/kuberefit/internal/host/node"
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
			state.HoldsVIP, err = n.holdsVIP(ctx, present)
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

func (n *Node) holdsVIP(ctx context.Context, m *staticpod.Manifest) (bool, error) {
	env := map[string]string{}
	for _, variable := range m.Env() {
		env[variable.Name] = variable.Value
	}
	var lease struct {
		Spec struct {
			Holder string `json:"holderIdentity"`
		} `json:"spec"`
	}
	path := "/apis/coordination.k8s.io/v1/namespaces/" + cmp.Or(env["cp_namespace"], "kube-system") + "/leases/" + cmp.Or(env["vip_leasename"], "plndr-cp-lock")
	_, err := cluster.Find(ctx, n.Client, path, &lease)
	hostname, _ := os.Hostname()
	holder := lease.Spec.Holder
	return holder != "" && (holder == env["vip_nodename"] || holder == n.Host.Name || holder == hostname), err
}
