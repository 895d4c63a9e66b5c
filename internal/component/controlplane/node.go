package controlplane

import (
	"context"
	"fmt"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/host/kubeadm"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Node is a control-plane machine together with its cluster.
type Node struct {
	*Machine
	Client *kube.Client
	// Stored is the ClusterConfiguration in the kubeadm-config ConfigMap.
	Stored        *config.Document
	StoredVersion version.Version
	// Tool is the kubeadm of the wanted version, set by [Node.UseKubeadm].
	Tool *kubeadm.Tool
	// Earlier is the comparison with the hop before, while one that is still to come is observed.
	Earlier *Observation
}

// Connect waits for an API server and reads the stored configuration.
func (m *Machine) Connect(ctx context.Context) (*Node, error) {
	if m.Host.APIEndpoint == "" {
		return nil, fmt.Errorf("%s is not a control-plane node: %s has no kube-apiserver.yaml", m.Host.Name, node.ManifestDir)
	}
	client, err := cluster.Connect(ctx, m.Kubeconfig, m.Timeout, append([]string{m.Host.APIEndpoint}, m.Peers...)...)
	if err != nil {
		return nil, err
	}
	n := &Node{Machine: m, Client: client}
	n.Stored, n.StoredVersion, err = cluster.ReadKubeadmConfig(ctx, client)
	return n, err
}

// UseKubeadm chooses the binary that renders and migrates.
func (n *Node) UseKubeadm(ctx context.Context, path string) (err error) {
	n.Tool, err = n.Kubeadm(ctx, path, n.Stored)
	return err
}
