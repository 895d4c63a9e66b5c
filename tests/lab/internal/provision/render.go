// Package provision installs a cluster on empty nodes, with the real kubeadm.
package provision

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"path"
	"text/template"

	"github.com/kuberefit/kuberefit/tests/lab/internal/artifact"
	"github.com/kuberefit/kuberefit/tests/lab/internal/host"
	"github.com/kuberefit/kuberefit/tests/lab/internal/topology"
)

// source has the templates, and the code too, because a change to either outdates a snapshot.
// files/input is fed to kubeadm and kubectl; each other directory of files is laid over the nodes that it is named for.
//
//go:embed all:files render.go disk.go etcdcerts.go install.go v1beta3.go
var source embed.FS

// Key changes whenever this package would install something else.
func Key() (string, error) { return host.TreeKey(source) }

// values is what a template sees.
type values struct {
	topology.Spec
	Node    topology.Node
	Release artifact.Release
	Token   string
}

func (values) PinnedEtcd() string { return topology.KubesprayEtcd }
func (values) CRISocket() string  { return "unix:///var/run/containerd/containerd.sock" }

func (v values) MachineID() string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(v.Node.Name)))
}

// Endpoint is the controlPlaneEndpoint that the cluster stores.
func (v values) Endpoint() string {
	if v.IsKubespray() {
		return v.Nodes()[0].IP + ":6443"
	}
	return v.LoadBalancer()
}

func render(file string, v values) ([]byte, error) {
	t, err := template.New(path.Base(file)).Funcs(template.FuncMap{
		"minor":    topology.Minor,
		"etcdName": func(n topology.Node) string { return "etcd" + n.Name[len(n.Name)-1:] },
	}).ParseFS(source, file)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	if err = t.Execute(&out, v); err != nil || v.Since(31) {
		return out.Bytes(), err
	}
	return toV1beta3(out.Bytes())
}
