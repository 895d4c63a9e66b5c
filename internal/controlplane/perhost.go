package controlplane

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"strings"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/kube"
	"github.com/kuberefit/kuberefit/internal/kubeadm"
	"github.com/kuberefit/kuberefit/internal/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// The ConfigMap holds one host's value of a few fields that Kubespray sets per host.
// Each host renders with its own, and an upload leaves the stored one alone.

// etcdClientFlags maps the fields of an external etcd to the API server's flags.
var etcdClientFlags = map[string]string{"certFile": "etcd-certfile", "keyFile": "etcd-keyfile"}

// withOwnFields returns a shared configuration with the per-host values that this node's API server runs with.
func (n *Node) withOwnFields(shared *config.Document) (*config.Document, error) {
	own := shared.Clone()
	for field, flag := range etcdClientFlags {
		if value := n.Present[staticpod.APIServer].Flag(flag); value != "" && own.Get("etcd", "external", field) != nil {
			if err := own.Set(value, "etcd", "external", field); err != nil {
				return nil, err
			}
		}
	}
	return own, nil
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
