package staticpod

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"

	"github.com/kuberefit/kuberefit/internal/host/undo"
)

// Around takes the components out of service, calls start, which starts a kubelet, and brings them back.
type Around func(ctx context.Context, start func(context.Context) error) error

// NewKubelet is one that starts within a swap, so that the components restart once for both.
type NewKubelet interface {
	// Start returns when the node is ready and as healthy as before.
	Start(context.Context, Around) error
	// Revert stops it before it calls its argument, and returns when the node is ready with the earlier kubelet.
	Revert(context.Context, Around) error
}

// Serves reports whether a URL leads to this API server alone. Beside one that binds a single address, a load balancer may have the same port on loopback.
func (m *Manifest) Serves(server string) bool {
	address, err := url.Parse(server)
	_, port, _ := net.SplitHostPort(m.Endpoint())
	if err != nil || address.Port() != port {
		return false
	}
	host, _ := netip.ParseAddr(address.Hostname())
	bound, _ := netip.ParseAddr(m.Flag("bind-address"))
	return address.Host == m.Endpoint() || (host.IsLoopback() || address.Hostname() == "localhost") && (!bound.IsValid() || bound.IsUnspecified())
}

func (p *Pods) swapWithKubelet(ctx context.Context, present, changed Set, restoreFiles func() error) error {
	next := maps.Clone(present)
	maps.Copy(next, changed)
	var touched []string
	began := false
	failure := p.Kubelet.Start(ctx, func(ctx context.Context, start func(context.Context) error) (err error) {
		if began, err = true, p.parkAll(ctx, present, present); err == nil {
			touched, err = p.startWith(ctx, present, next, start)
		}
		return err
	})
	switch {
	case failure != nil && !began:
		return undo.Done(failure)
	case failure == nil || ctx.Err() != nil || p.mayHaveEncrypted(present, next, touched):
		return failure
	}
	back := maps.Clone(present)
	if raisedEtcd(present, next, touched) {
		back[Etcd] = next[Etcd]
	}
	err := p.Kubelet.Revert(ctx, func(ctx context.Context, start func(context.Context) error) (err error) {
		if err = p.stopAll(ctx, next); err == nil && restoreFiles != nil {
			err = restoreFiles()
		}
		if err == nil {
			_, err = p.startWith(ctx, present, back, start)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%w\nPutting the earlier manifests back failed too (copies are in %s): %w", failure, p.BackupDir, err)
	}
	return undo.Done(fmt.Errorf("%w\nThe earlier kubelet and control plane on %s are back and ready", failure, p.Node))
}

// startWith writes the parked manifests first, so that a run which dies here leaves no API server that is older than the kubelet.
func (p *Pods) startWith(ctx context.Context, present, next Set, startKubelet func(context.Context) error) (touched []string, err error) {
	p.leaving = nil // The starting kubelet has no memory of them.
	for component, m := range next {
		err = errors.Join(err, p.writeInPlace(component, m))
	}
	if err == nil {
		err = startKubelet(ctx)
	}
	if err != nil {
		return nil, err
	}
	return p.restartInOrder(ctx, present, next)
}

// stopAll does without the kubelet. One that has not reached an API server since it started would stop no pod.
func (p *Pods) stopAll(ctx context.Context, all Set) error {
	for _, component := range slices.Backward(Components) {
		m := all[component]
		if m == nil {
			continue
		}
		starts, err := p.starts(ctx, m)
		if err == nil && !slices.Contains(Parked(p.Dir), component) {
			err = p.park(ctx, component, m)
		}
		if err == nil {
			err = p.stop(ctx, m, starts)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
