//go:build standin

// Command network is a stand-in for a network plugin's agent. It routes each Node's podCIDR to that node, and writes its own node's CNI configuration.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/vishvananda/netlink"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typed "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

const (
	conflistPath = "/etc/cni/net.d/10-lab.conflist"
	conflist     = `{"cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": %q, "dataDir": "/run/cni-ipam"}}]}
`
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	// A connection that was begun before kube-proxy had made its rules would never be answered.
	config.Dial = (&net.Dialer{Timeout: time.Second}).DialContext
	for nodes := typed.NewForConfigOrDie(config).Nodes(); ctx.Err() == nil; time.Sleep(time.Second) {
		if err := follow(ctx, nodes); apierrors.IsUnauthorized(err) {
			log.Fatal(err)
		} else if err != nil {
			log.Print(err)
		}
	}
}

func follow(ctx context.Context, nodes typed.NodeInterface) error {
	stream, err := nodes.Watch(ctx, metav1.ListOptions{LabelSelector: "!simulated"})
	if err != nil {
		return err
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		if node, ok := event.Object.(*corev1.Node); ok && node.Spec.PodCIDR != "" && len(node.Status.Addresses) > 0 {
			if err := connect(node); err != nil {
				log.Printf("%s: %v", node.Name, err)
			}
		}
	}
	return nil
}

func connect(node *corev1.Node) error {
	if node.Name != os.Getenv("NODE_NAME") {
		_, pods, err := net.ParseCIDR(node.Spec.PodCIDR)
		return errors.Join(err, netlink.RouteReplace(&netlink.Route{Dst: pods, Gw: net.ParseIP(node.Status.Addresses[0].Address)}))
	}
	wanted := fmt.Sprintf(conflist, node.Spec.PodCIDR)
	if present, _ := os.ReadFile(conflistPath); string(present) == wanted {
		return nil
	}
	return errors.Join(os.WriteFile(conflistPath+".new", []byte(wanted), 0o644), os.Rename(conflistPath+".new", conflistPath))
}
