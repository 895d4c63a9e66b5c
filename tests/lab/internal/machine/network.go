package machine

import (
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"github.com/kuberefit/kuberefit/tests/lab/internal/topology"
)

const bridgeName = "hub0"

// setUpHub makes the bridge. The hub has no other link and no default route.
func setUpHub(spec topology.Spec) error {
	if err := netlink.LinkAdd(&netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: bridgeName, HardwareAddr: mac(spec.HubIP())}}); err != nil {
		return fmt.Errorf("adding the bridge: %w", err)
	}
	return configure(bridgeName, spec.HubIP(), spec)
}

// plugIn connects the network namespace of pid to the bridge.
func plugIn(node topology.Node, pid int) error {
	bridge, err := netlink.LinkByName(bridgeName)
	if err != nil {
		return err
	}
	// After a reboot the kernel may not have freed the old link yet.
	if old, err := netlink.LinkByName(node.Name); err == nil {
		_ = netlink.LinkDel(old)
	}
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.MasterIndex = node.Name, bridge.Attrs().Index
	veth := netlink.NewVeth(attrs)
	veth.PeerName, veth.PeerNamespace, veth.PeerHardwareAddr = "eth0", netlink.NsPid(pid), mac(node.IP)
	if err := netlink.LinkAdd(veth); err != nil {
		return fmt.Errorf("adding the link: %w", err)
	}
	return netlink.LinkSetUp(veth)
}

// setUpNodeNetwork runs inside a node at each boot.
func setUpNodeNetwork(node topology.Node, spec topology.Spec) error {
	if err := configure("eth0", node.IP, spec); err != nil {
		return err
	}
	// kubeadm finds a node's address by its default route.
	errs := []error{
		netlink.RouteAdd(&netlink.Route{Gw: net.ParseIP(spec.HubIP())}),
		os.WriteFile("/proc/sys/net/"+map[bool]string{false: "ipv4/ip_forward", true: "ipv6/conf/all/forwarding"}[spec.IPv6], []byte("1"), 0o644),
	}
	// A pod that calls a Service before kube-proxy has made its rules would otherwise wait half a minute for an answer.
	for _, services := range []string{"10.233.0.0/18", "10.96.0.0/12"} {
		rule := netlink.NewRule()
		_, rule.Dst, _ = net.ParseCIDR(services)
		rule.IifName, rule.Type = "cni0", unix.FR_ACT_UNREACHABLE
		errs = append(errs, netlink.RuleAdd(rule))
	}
	return errors.Join(errs...)
}

// configure gives a link its address.
func configure(name, ip string, spec topology.Spec) error {
	loopback, loErr := netlink.LinkByName("lo")
	link, linkErr := netlink.LinkByName(name)
	addr, addrErr := netlink.ParseAddr(ip + map[bool]string{false: "/24", true: "/64"}[spec.IPv6])
	if err := errors.Join(loErr, linkErr, addrErr); err != nil {
		return err
	}
	addr.Flags = unix.IFA_F_NODAD // An IPv6 address could not be used at once otherwise.
	return errors.Join(netlink.LinkSetUp(loopback), netlink.AddrAdd(link, addr), netlink.LinkSetUp(link))
}

// mac follows from the address, so that neighbours' caches stay right over a reboot.
func mac(ip string) net.HardwareAddr {
	return append(net.HardwareAddr{0x02, 0}, net.ParseIP(ip)[net.IPv6len-4:]...)
}

// InHub runs f on a thread in the hub's network namespace. Goroutines that f starts are not in it.
func (d Dir) InHub(f func() error) error {
	pid, err := d.HubPID()
	if err != nil {
		return fmt.Errorf("the cluster is not running: %w", err)
	}
	hub, err := netns.GetFromPid(pid)
	if err != nil {
		return err
	}
	defer func() { _ = hub.Close() }()
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		home, err := netns.Get()
		if err == nil {
			if err = netns.Set(hub); err == nil {
				err = f()
			}
			// A thread that cannot go home stays locked, and so ends with this goroutine.
			if netns.Set(home) == nil {
				runtime.UnlockOSThread()
			}
			_ = home.Close()
		}
		result <- err
	}()
	return <-result
}
