package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// APIServer is one control-plane node's API server.
type APIServer struct {
	Node     string
	Endpoint string
	// Version is the server's own answer, or its mirror pod's when it does not answer.
	Version version.Version
	// Problem is nil when the server is ready. That covers its etcd.
	Problem error
}

// APIServers finds every API server of the cluster and asks each one directly, not through a load balancer.
func APIServers(ctx context.Context, client *kube.Client) ([]APIServer, error) {
	var pods []corev1.Pod
	var nodes []corev1.Node
	err := kube.Retry(ctx, func(ctx context.Context) (err error) {
		if pods, err = kube.List[corev1.Pod](ctx, client, "/api/v1/namespaces/kube-system/pods", kube.Selector{Labels: "component=kube-apiserver,tier=control-plane"}); err != nil {
			return err
		}
		nodes, err = kube.List[corev1.Node](ctx, client, "/api/v1/nodes", kube.Selector{Labels: "node-role.kubernetes.io/control-plane"})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("list the API servers: %w", err)
	}

	var servers []APIServer
	for _, pod := range pods {
		servers = append(servers, APIServer{Node: pod.Spec.NodeName, Endpoint: pod.Annotations[staticpod.EndpointAnnotation], Version: cri.TagVersion(pod.Spec.Containers[0].Image)})
	}
	// A server that is out of service has no mirror pod, and must not go unnoticed. Nor has one that has only just come back.
	for _, node := range nodes {
		if !slices.ContainsFunc(servers, func(s APIServer) bool { return s.Node == node.Name }) {
			servers = append(servers, presumedServer(node, servers))
		}
	}
	var probes sync.WaitGroup
	for i := range servers {
		if servers[i].Problem == nil {
			probes.Go(func() { servers[i].Problem = servers[i].probe(ctx, client) })
		}
	}
	probes.Wait()
	return servers, nil
}

// presumedServer looks for a node's API server at its own address, on the port that the others use.
func presumedServer(node corev1.Node, others []APIServer) APIServer {
	own := slices.IndexFunc(node.Status.Addresses, func(address corev1.NodeAddress) bool { return address.Type == corev1.NodeInternalIP })
	if own < 0 {
		return APIServer{Node: node.Name, Problem: errors.New("it has no kube-apiserver pod")}
	}
	port := "6443"
	if len(others) > 0 {
		_, port, _ = net.SplitHostPort(others[0].Endpoint)
	}
	return APIServer{Node: node.Name, Endpoint: net.JoinHostPort(node.Status.Addresses[own].Address, port)}
}

func (s *APIServer) probe(ctx context.Context, client *kube.Client) error {
	direct, err := client.At(s.Endpoint)
	if err != nil {
		return err
	}
	if err := ready(ctx, direct); err != nil {
		return err
	}
	running, err := ServerVersion(ctx, direct)
	if err == nil {
		s.Version = running
	}
	return err
}

var startTimeMetric = regexp.MustCompile(`(?m)^process_start_time_seconds (\S+)$`)

// StartTime reads when a process began from its metrics. It is zero if they do not tell.
func StartTime(metrics []byte) (seconds float64) {
	if match := startTimeMetric.FindSubmatch(metrics); match != nil {
		seconds, _ = strconv.ParseFloat(string(match[1]), 64)
	}
	return seconds
}

// Started is [StartTime] for the server.
func (s APIServer) Started(ctx context.Context, client *kube.Client) float64 {
	direct, err := client.At(s.Endpoint)
	if err != nil {
		return 0
	}
	metrics, _ := direct.Text(ctx, "/metrics")
	return StartTime(metrics)
}

// ServerVersion asks whichever API server the client reaches.
func ServerVersion(ctx context.Context, client *kube.Client) (version.Version, error) {
	var answer struct {
		GitVersion version.Version `json:"gitVersion"`
	}
	err := client.Get(ctx, "/version", &answer)
	return answer.GitVersion, err
}

// AwaitPeers waits until every other API server is ready.
func AwaitPeers(ctx context.Context, client *kube.Client, self string, limit time.Duration) ([]APIServer, error) {
	var servers []APIServer
	err := await.Until(ctx, limit, "the other API servers to be ready before touching "+self, func(ctx context.Context) (err error) {
		if servers, err = APIServers(ctx, client); err != nil {
			return err
		}
		var problems []string
		for _, server := range servers {
			if server.Node != self && server.Problem != nil {
				problems = append(problems, fmt.Sprintf("%s: %v", server.Node, server.Problem))
			}
		}
		if len(problems) > 0 {
			return errors.New(strings.Join(problems, "; "))
		}
		return nil
	})
	return servers, err
}
