package staticpod

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
)

// renewalLimit spans the two seconds between a leader's attempts to renew its lease.
const renewalLimit = 2500 * time.Millisecond

// heldBy goes by the host's name, which a holder puts before a random suffix.
func heldBy(l kube.Lease, hostname string) bool {
	return strings.HasPrefix(l.Spec.Holder, hostname+"_")
}

func (p *Pods) readLease(ctx context.Context, apiServer *Manifest, component string) (lease kube.Lease, local *kube.Client, err error) {
	if p.Credentials == nil || apiServer == nil {
		return lease, nil, errors.New("the API cannot be reached")
	}
	if local, err = p.Credentials.At(apiServer.Endpoint()); err == nil {
		err = local.Get(ctx, kube.Leases(metav1.NamespaceSystem)+"/"+component, &lease)
	}
	return lease, local, err
}

// releaseLease is for a controller manager whose process has ended. Unlike a scheduler it keeps its lease, and no
// controller would run anywhere until that expires, which is also all that happens if this fails.
func (p *Pods) releaseLease(ctx context.Context, apiServer *Manifest) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	// Hosts may share a name; nodes cannot.
	if hostname, _ := os.Hostname(); hostname != p.Node {
		return
	}
	if lease, local, err := p.readLease(ctx, apiServer, ControllerManager); err == nil && heldBy(lease, p.Node) {
		_ = lease.HandTo(ctx, local, "")
	}
}

// awaitRenewal returns once a controller that leads from this node has shown that it outlasted its API server's restart, or has had the time to exit.
func (p *Pods) awaitRenewal(ctx context.Context, apiServer *Manifest, component string, since time.Time) {
	hostname, _ := os.Hostname()
	_ = await.Every(ctx, localInterval, renewalLimit, component+" to renew its lease", func(ctx context.Context) error {
		lease, _, err := p.readLease(ctx, apiServer, component)
		if err == nil && heldBy(lease, hostname) && lease.Spec.Renewed.Time.Before(since) {
			err = errors.New("its Lease is unchanged")
		}
		return err
	})
}
