package controlplane

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"strings"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/kubeadm"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// The ConfigMap holds one host's value of a few fields that Kubespray sets per host.
// Each host renders with its own, and an upload leaves the stored one alone.

// etcdClientFlags maps the fields of an external etcd to the API server's flags.
var etcdClientFlags = map[string]string{"certFile": "etcd-certfile", "keyFile": "etcd-keyfile"}

// withOwnFields returns a shared configuration with the per-host values that this node runs with, and then those of its variables.
func (n *Node) withOwnFields(shared *config.Document, wants ...merge.Want) (*config.Document, error) {
	own := overlay.Tree(shared)
	for field, flag := range etcdClientFlags {
		if path, value := merge.At("etcd.external").Key(field), n.Present[staticpod.APIServer].Flag(flag); value != "" && path.Get(own) != nil {
			own = path.Set(own, inDirOf(merge.Text(path.Get(own)), n.Stored.Text("etcd", "external", field), value))
		}
	}
	address, _, _ := net.SplitHostPort(n.Host.APIEndpoint)
	for name, m := range n.Present {
		for _, arg := range shared.Args(argsOf[name]) {
			if (inventory.Identity{Address: address}).SameButForHost(m.Flag(arg.Name), arg.Value) {
				own = merge.At(string(argsOf[name])).Flag(arg.Name).Set(own, []any{m.Flag(arg.Name)})
			}
		}
	}
	for _, want := range wants {
		own = want.Path.Set(own, want.Value)
	}
	return overlay.Document(own)
}

// inDirOf returns this host's file, following a change of the shared one: to another directory, or to another file for all.
func inDirOf(wanted, stored, own string) string {
	switch {
	case wanted == stored:
		return own
	case filepath.Base(wanted) == filepath.Base(stored):
		return filepath.Join(filepath.Dir(wanted), filepath.Base(own))
	}
	return wanted
}

// Shared returns the ClusterConfiguration that kubeadm would store for one host's file, with its defaults filled in,
// at the given version. Per-host fields keep their value in stored, which may be nil.
func Shared(ctx context.Context, tool *kubeadm.Tool, client *kube.Client, local config.File, stored *config.Document, at version.Version) (*config.Document, error) {
	shared, err := cluster.KubeadmConfig.Rehearsed(tool.Rehearse(ctx, client, local, "upload-config", "kubeadm"))
	if err != nil {
		return nil, err
	}
	var problems []error
	if !at.IsZero() {
		problems = append(problems, shared.Set(at, "kubernetesVersion"))
	}
	keep := func(path ...string) {
		if value := stored.Text(path...); value != "" {
			problems = append(problems, shared.Set(value, path...))
		}
	}
	start := local.Find(config.Init)
	if host, _, _ := net.SplitHostPort(shared.Text("controlPlaneEndpoint")); host != "" && host == start.Text("localAPIEndpoint", "advertiseAddress") {
		keep("controlPlaneEndpoint")
	}
	for field := range etcdClientFlags {
		if namesAHost(shared.Text("etcd", "external", field), stored.Text("etcd", "external", field), start.Text("nodeRegistration", "name")) {
			keep("etcd", "external", field)
		}
	}
	return shared, errors.Join(problems...)
}

// namesAHost recognises this host's file beside another's, such as node-cp2.pem and node-cp1.pem.
func namesAHost(own, stored, nodeName string) bool {
	name := filepath.Base(own)
	return own != "" && filepath.Dir(own) == filepath.Dir(stored) && (strings.HasPrefix(name, "node-") || nodeName != "" && strings.Contains(name, nodeName))
}
