package controlplane

import (
	"context"
	"fmt"
	"net"
	"slices"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/etcd"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// AwaitPeers is the gate before this node is disturbed: it waits until every other API server and etcd member is healthy.
func (m *Machine) AwaitPeers(ctx context.Context, client *kube.Client, waive []plan.Check) ([]cluster.APIServer, error) {
	servers, err := cluster.AwaitPeers(ctx, client, m.Host.Name, m.Timeout)
	if err != nil || slices.Contains(waive, plan.EtcdHealthCheck) {
		return servers, err
	}
	store, err := etcd.Connect(m.Present[staticpod.APIServer])
	if err != nil {
		return nil, err
	}
	address, _, _ := net.SplitHostPort(m.Host.APIEndpoint)
	return servers, await.Until(ctx, m.Timeout, "the other etcd members to be healthy before touching "+m.Host.Name, func(ctx context.Context) error {
		// If this node's own is down there is no list, and the other API servers have just vouched for theirs.
		members, _ := store.Members(ctx)
		for _, member := range members {
			if member.Problem != nil && !member.On(m.Host.Name, address) {
				return fmt.Errorf("%s: %w", member.Name, member.Problem)
			}
		}
		return nil
	})
}
