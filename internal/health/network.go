package health

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/cluster"
)

// packetPatience is short because the attempt is repeated, and a connection begun before its rules exist stays unanswered.
const packetPatience = time.Second

type dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// dial opens a connection from the pod's network namespace, since its image has no binary that could.
func (p *probePod) dial(ctx context.Context, network, address string) (connection net.Conn, err error) {
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", p.pid))
	if err != nil {
		return nil, err
	}
	defer namespace.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // It stays locked, and so ends with this goroutine.
		if err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err == nil {
			connection, err = (&net.Dialer{Timeout: packetPatience}).DialContext(ctx, network, address)
		}
	}()
	<-done
	return connection, err
}

func (p *probePod) reach(ctx context.Context, address string) error {
	connection, err := p.dial(ctx, "tcp", net.JoinHostPort(address, "443"))
	if err != nil {
		return err
	}
	return connection.Close()
}

// reachByName goes by the resolv.conf that the kubelet gave the pod.
func (p *probePod) reachByName(ctx context.Context) error {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/root/etc/resolv.conf", p.pid))
	if err != nil {
		return err
	}
	settings := map[string][]string{}
	for line := range strings.Lines(string(text)) {
		if words := strings.Fields(line); len(words) > 1 {
			settings[words[0]] = append(settings[words[0]], words[1:]...)
		}
	}
	err = errors.New("its resolv.conf has no name server or no domain of the cluster")
	for _, domain := range settings["search"] {
		for _, server := range settings["nameserver"] {
			if domain, isCluster := strings.CutPrefix(domain, "svc."); isCluster {
				var address string
				if address, err = resolve(ctx, p.dial, server, domain); err == nil {
					return p.reach(ctx, address)
				}
			}
		}
	}
	return err
}

// ServesDNS returns nil if a name server, asked from this host, knows the names of a cluster.
func ServesDNS(ctx context.Context, server, domain string) error {
	return Check{What: "an answer", Run: func(ctx context.Context) error {
		_, err := resolve(ctx, new(net.Dialer).DialContext, server, domain)
		return err
	}}.await(ctx, recordPatience)
}

func resolve(ctx context.Context, dial dialer, server, domain string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, packetPatience)
	defer cancel()
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return dial(ctx, network, net.JoinHostPort(server, "53"))
	}}
	name := "kubernetes.default.svc." + strings.TrimSuffix(domain, ".")
	addresses, err := resolver.LookupHost(ctx, name+".")
	if err != nil { // The error names the host's own server.
		return "", fmt.Errorf("the name server %s does not resolve %s", server, name)
	}
	return addresses[0], nil
}

// KeepServices requires cluster DNS and a Service to answer a pod on this control-plane node. apiServer is its host:port.
func (g *Gate) KeepServices(ctx context.Context, host Host, apiServer string) {
	pod, _ := g.probePods(host)
	g.atClose(pod.remove)
	g.record(func() []Check {
		if !g.starts(ctx, pod) {
			return nil
		}
		chain := g.working(ctx, pod.checks()[1])
		fresh, remove := newService(pod, apiServer)
		if g.atClose(remove); g.works(ctx, fresh, podPatience) {
			chain = append(chain, fresh)
		}
		remove(ctx)
		return chain
	})
}

// newService makes a Service anew after each call of remove. An older one would answer by the rules of the earlier kube-proxy.
func newService(pod *probePod, apiServer string) (check Check, remove func(context.Context)) {
	const services, endpoints = "/api/v1/namespaces/kube-system/services", "/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices"
	address, portText, _ := net.SplitHostPort(apiServer)
	port, _ := strconv.Atoi(portText)
	family := map[bool]string{false: "IPv4", true: "IPv6"}[strings.Contains(address, ":")]
	var service corev1.Service
	remove = func(ctx context.Context) {
		if service.Name != "" {
			_ = cluster.Remove(ctx, pod.Client, services+"/"+service.Name) // What stays goes with the lock.
			_ = cluster.Remove(ctx, pod.Client, endpoints+"/"+service.Name)
		}
		service = corev1.Service{}
	}
	return Check{Name: "service", What: "a new Service to answer a pod on " + pod.node, Look: "kubectl -n kube-system logs -l k8s-app=kube-proxy", Run: func(ctx context.Context) error {
		if service.Name == "" {
			meta := ownedByRun(ctx, pod.Client, probeName+"-"+strings.ToLower(rand.Text()[:8]))
			meta.Labels = map[string]string{"kubernetes.io/service-name": meta.Name}
			err := pod.Client.Create(ctx, services, object{"metadata": meta, "spec": object{"ipFamilies": []string{family}, "ports": []object{{"port": 443}}}}, &service)
			if err == nil {
				err = pod.Client.Create(ctx, endpoints, object{"metadata": meta, "addressType": family, "ports": []object{{"port": port}}, "endpoints": []object{{"addresses": []string{address}}}}, nil)
			}
			if err != nil {
				remove(ctx)
				return err
			}
		}
		return pod.reach(ctx, service.Spec.ClusterIP)
	}}, remove
}
