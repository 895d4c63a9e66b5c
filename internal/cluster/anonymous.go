package cluster

import (
	"context"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
)

// The binding that lets anyone read cluster-info. `kubeadm upgrade apply` recreates it.
const anonymousBinding = "/apis/rbac.authorization.k8s.io/v1/namespaces/kube-public/rolebindings/kubeadm:bootstrap-signer-clusterinfo"

// HasAnonymousBinding reports whether anonymous callers may read cluster-info.
func HasAnonymousBinding(ctx context.Context, client *kube.Client) (bool, error) {
	return Find(ctx, client, anonymousBinding, nil)
}

// RemoveAnonymousBinding takes that right away.
func RemoveAnonymousBinding(ctx context.Context, client *kube.Client) error {
	return Remove(ctx, client, anonymousBinding)
}
