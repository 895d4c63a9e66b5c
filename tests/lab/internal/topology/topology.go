// Package topology describes a lab cluster: its layout, versions, nodes and addresses.
package topology

import (
	"cmp"
	"fmt"
	"net"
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
	HubIP   = "10.77.0.1"
	BaseURL = "http://" + HubIP
	// hubIPv6 takes its place in an IPv6 cluster.
	hubIPv6 = "fd77::1"
)

// KubesprayEtcd is the etcd release that the Kubespray layouts pin.
const KubesprayEtcd = "3.5.21"

// The releases that the hub serves beside containerd's.
const (
	Runc = "1.4.0"
	CNI  = "1.9.1"
)

const (
	maxPerRole  = 9
	oldestMinor = 24
)

// Spec describes a cluster. An empty layout or version and zero control planes take their defaults.
type Spec struct {
	Layout        Layout
	ControlPlanes int
	// Workers may be zero; the control-plane nodes then run the workload.
	Workers int
	// From is the version that runs. To is only served.
	From, To string
	// Via lists more versions to serve, for a walk over several.
	Via []string
	// IPv6 gives nodes, pods and services no other address. It needs the kubeadm layout.
	IPv6 bool
	// ExtraEtcd lists etcd releases to serve besides those that the layout needs.
	ExtraEtcd []string
	// EtcdHosts is the number of hosts that run only etcd. With none, the control-plane nodes run it.
	EtcdHosts int
	// Containerd lists releases of it to serve. With any, [Runc] and [CNI] are served too.
	Containerd []string
	// Etcdutl adds that program to etcd's release archives, at the cost of compiling it.
	Etcdutl bool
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
	if from.Minor() < oldestMinor {
		return s, fmt.Errorf("from: %s is older than 1.%d", from, oldestMinor)
	}
	for _, between := range s.Via {
		if _, err := version.ParseSemantic(between); err != nil {
			return s, fmt.Errorf("via: %w", err)
		}
	}
	if s.IPv6 && s.Layout != Kubeadm {
		return s, fmt.Errorf("IPv6 needs the layout %s", Kubeadm)
	}
	if s.EtcdHosts < 0 || s.EtcdHosts > maxPerRole || s.EtcdHosts > 0 && !s.HostEtcd() {
		return s, fmt.Errorf("the layout %s has 0 to %d hosts that run only etcd, and the others have none", KubesprayHostEtcd, maxPerRole)
	}
	s.From, s.To = from.String(), to.String()
	return s, nil
}

// Name identifies the cluster that runs, leaving out what is only served.
func (s Spec) Name() string {
	return fmt.Sprintf("%s-%s-%dcp-%dw-%de-%s", s.Layout, s.From, s.ControlPlanes, s.Workers, s.EtcdHosts, map[bool]string{false: "ipv4", true: "ipv6"}[s.IPv6])
}

// Versions lists those that are served, starting with the one that runs.
func (s Spec) Versions() []string { return slices.Concat([]string{s.From}, s.Via, []string{s.To}) }

// Since reports whether the cluster starts at that minor version or a later one.
func (s Spec) Since(minor int) bool { return MinorNumber(s.From) >= minor }

// NeedsCrictl reports whether kubeadm still talks to the runtime through that program.
func (s Spec) NeedsCrictl() bool { return !s.Since(32) }

// HubIP is the address at which nodes reach the hub.
func (s Spec) HubIP() string { return map[bool]string{false: HubIP, true: hubIPv6}[s.IPv6] }

// BaseURL is that of the files and images that the hub serves.
func (s Spec) BaseURL() string {
	return map[bool]string{false: BaseURL, true: "http://[" + hubIPv6 + "]"}[s.IPv6]
}

// LoadBalancer is the host:port that spreads connections over the API servers.
func (s Spec) LoadBalancer() string { return net.JoinHostPort(s.HubIP(), "6443") }

// IsKubespray reports whether the nodes have Kubespray's files.
func (s Spec) IsKubespray() bool { return s.Layout != Kubeadm }

// HostEtcd reports whether etcd is a systemd service that kubeadm does not manage.
func (s Spec) HostEtcd() bool { return s.Layout == KubesprayHostEtcd }

// Node is one machine of a cluster.
type Node struct {
	Name string
	IP   string
	// A node is both ControlPlane and Worker in a cluster with no other workers.
	ControlPlane, Worker bool
	// Etcd is true where it runs as a service.
	Etcd bool
}

// APIServer is the host:port of a control-plane node's.
func (n Node) APIServer() string { return net.JoinHostPort(n.IP, "6443") }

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
		n.ControlPlane, n.Worker, n.Etcd = true, s.Workers == 0, s.HostEtcd() && s.EtcdHosts == 0
		nodes = append(nodes, n)
	}
	return nodes
}

// Machines lists the nodes, then the hosts that run only etcd.
func (s Spec) Machines() []Node {
	machines := s.Nodes()
	for i := 1; i <= s.EtcdHosts; i++ {
		n := s.node("etcd", i, 30)
		n.Etcd = true
		machines = append(machines, n)
	}
	return machines
}

// EtcdServices lists the machines that run etcd as a service.
func (s Spec) EtcdServices() []Node {
	return slices.DeleteFunc(s.Machines(), func(n Node) bool { return !n.Etcd })
}

func (s Spec) node(prefix string, i, base int) Node {
	return Node{Name: fmt.Sprint(prefix, i), IP: fmt.Sprint(map[bool]string{false: "10.77.0.", true: "fd77::"}[s.IPv6], base+i)}
}

// Minor turns 1.34.3 into 1.34. The version must be valid.
func Minor(v string) string {
	parsed := version.MustParseSemantic(v)
	return fmt.Sprintf("%d.%d", parsed.Major(), parsed.Minor())
}

// MinorNumber turns 1.34.3 into 34. The version must be valid.
func MinorNumber(v string) int { return int(version.MustParseSemantic(v).Minor()) }
