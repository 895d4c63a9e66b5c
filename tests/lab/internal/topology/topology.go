// Package topology describes a lab cluster: its layout, versions, nodes and addresses.
package topology

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"
)

// Layout says which installer's files a node has.
type Layout string

// The layouts.
const (
	Kubespray         Layout = "kubespray"
	KubesprayHostEtcd Layout = "kubespray-host-etcd"
	Kubeadm           Layout = "kubeadm"
)

// Addresses of the hub, the namespace that joins the nodes.
const (
	HubIP        = "10.77.0.1"
	BaseURL      = "http://" + HubIP
	LoadBalancer = HubIP + ":6443"
)

// KubesprayEtcd is the etcd release that the Kubespray layouts pin.
const KubesprayEtcd = "3.5.21"

const maxPerRole = 9

// Spec describes a cluster. An empty layout or version and zero control planes take their defaults.
type Spec struct {
	Layout        Layout
	ControlPlanes int
	// Workers may be zero; the control-plane nodes then run the workload.
	Workers int
	// From is the version that runs. To is only served.
	From, To string
	// ExtraEtcd lists etcd releases to serve besides those that the layout needs.
	ExtraEtcd []string
}

// Default returns three control-plane nodes and two workers in Kubespray's layout.
func Default() Spec {
	return Spec{Layout: Kubespray, ControlPlanes: 3, Workers: 2, From: "1.33.4", To: "1.34.3"}
}

// Complete fills in defaults and refuses what the lab cannot build.
func (s Spec) Complete() (Spec, error) {
	d := Default()
	s.Layout = cmp.Or(s.Layout, d.Layout)
	s.ControlPlanes = cmp.Or(s.ControlPlanes, d.ControlPlanes)
	if layouts := []Layout{Kubespray, KubesprayHostEtcd, Kubeadm}; !slices.Contains(layouts, s.Layout) {
		return s, fmt.Errorf("layout %q is not one of %v", s.Layout, layouts)
	}
	if s.ControlPlanes < 1 || s.ControlPlanes > maxPerRole || s.Workers < 0 || s.Workers > maxPerRole {
		return s, fmt.Errorf("a cluster has 1 to %[1]d control-plane nodes and 0 to %[1]d workers", maxPerRole)
	}
	from, err := version.ParseSemantic(cmp.Or(s.From, d.From))
	if err != nil {
		return s, fmt.Errorf("from: %w", err)
	}
	to, err := version.ParseSemantic(cmp.Or(s.To, d.To))
	if err != nil {
		return s, fmt.Errorf("to: %w", err)
	}
	if from.LessThan(version.MustParseSemantic("1.31.0")) {
		return s, fmt.Errorf("from: %s is older than 1.31, the first kubeadm to read the lab's v1beta4 files", from)
	}
	s.From, s.To = from.String(), to.String()
	return s, nil
}

// Name identifies the cluster that runs, leaving out what is only served.
func (s Spec) Name() string {
	return fmt.Sprintf("%s-%s-%dcp-%dw", s.Layout, s.From, s.ControlPlanes, s.Workers)
}

// IsKubespray reports whether the nodes have Kubespray's files.
func (s Spec) IsKubespray() bool { return s.Layout != Kubeadm }

// HostEtcd reports whether etcd is a systemd service that kubeadm does not manage.
func (s Spec) HostEtcd() bool { return s.Layout == KubesprayHostEtcd }

// Node is one machine of a cluster.
type Node struct {
	Name    string
	IP      string
	PodCIDR string
	// A node is both ControlPlane and Worker in a cluster with no other workers.
	ControlPlane, Worker bool
}

// Nodes lists the control-plane nodes, then the workers.
func (s Spec) Nodes() []Node {
	nodes := s.ControlPlaneNodes()
	for i := 1; i <= s.Workers; i++ {
		n := s.node("w", i, 20)
		n.Worker = true
		nodes = append(nodes, n)
	}
	return nodes
}

// ControlPlaneNodes lists cp1, cp2 and so on.
func (s Spec) ControlPlaneNodes() []Node {
	var nodes []Node
	for i := 1; i <= s.ControlPlanes; i++ {
		n := s.node("cp", i, 10)
		n.ControlPlane, n.Worker = true, s.Workers == 0
		nodes = append(nodes, n)
	}
	return nodes
}

func (s Spec) node(prefix string, i, base int) Node {
	pods := fmt.Sprintf("10.244.%d.0/24", base+i)
	if s.IsKubespray() {
		pods = fmt.Sprintf("10.233.%d.0/24", 64+base+i)
	}
	return Node{Name: fmt.Sprint(prefix, i), IP: fmt.Sprint("10.77.0.", base+i), PodCIDR: pods}
}

// Minor turns 1.34.3 into 1.34. The version must be valid.
func Minor(v string) string {
	parsed := version.MustParseSemantic(v)
	return fmt.Sprintf("%d.%d", parsed.Major(), parsed.Minor())
}
