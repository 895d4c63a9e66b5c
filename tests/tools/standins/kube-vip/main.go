//go:build standin

// Command kube-vip is a stand-in that holds a control plane's IPv4 address by the lease protocol of kube-vip 1.0.3. It has no BGP and no Services.
package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"log"
	"net"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/vishvananda/netlink"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func seconds(name, byDefault string) time.Duration {
	return time.Duration(must(strconv.Atoi(cmp.Or(os.Getenv(name), byDefault)))) * time.Second
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if os.Getenv("cp_enable") != "true" || os.Getenv("vip_leaderelection") != "true" {
		<-ctx.Done()
		return
	}
	link, address := must(netlink.LinkByName(cmp.Or(os.Getenv("vip_interface"), "eth0"))), must(netlink.ParseAddr(os.Getenv("address")+"/32"))
	drop := func() { _ = netlink.AddrDel(link, address) }
	drop()

	// The pod gives that name to 127.0.0.1.
	config := must(clientcmd.BuildConfigFromFlags("https://kubernetes:"+cmp.Or(os.Getenv("port"), "6443"), "/etc/kubernetes/admin.conf"))
	leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: cmp.Or(os.Getenv("cp_namespace"), "kube-system"), Name: cmp.Or(os.Getenv("vip_leasename"), "plndr-cp-lock")},
			Client:     coordination.NewForConfigOrDie(config),
			LockConfig: resourcelock.ResourceLockConfig{Identity: cmp.Or(os.Getenv("vip_nodename"), must(os.Hostname()))},
		},
		LeaseDuration: seconds("vip_leaseduration", "5"), RenewDeadline: seconds("vip_renewdeadline", "3"), RetryPeriod: seconds("vip_retryperiod", "1"),
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStoppedLeading: drop,
			OnStartedLeading: func(leading context.Context) {
				err := netlink.AddrReplace(link, address)
				for ; err == nil && leading.Err() == nil; time.Sleep(3 * time.Second) {
					err = announce(link.Attrs(), address.IP.To4())
				}
				if err != nil {
					log.Fatal(err)
				}
			},
		},
	})
}

// announce sends a gratuitous ARP request.
func announce(link *netlink.LinkAttrs, address net.IP) error {
	socket, err := syscall.Socket(syscall.AF_PACKET, syscall.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	arp := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, syscall.ETH_P_ARP))
	everyone := &syscall.SockaddrLinklayer{Protocol: arp, Ifindex: link.Index, Halen: 6, Addr: [8]byte{255, 255, 255, 255, 255, 255}}
	requestForIPv4OnEthernet := []byte{0, 1, 8, 0, 6, 4, 0, 1}
	return errors.Join(syscall.Sendto(socket, slices.Concat[[]byte](requestForIPv4OnEthernet, link.HardwareAddr, address, make([]byte, 6), address), 0, everyone), syscall.Close(socket))
}
