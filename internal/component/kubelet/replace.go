package kubelet

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/health"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/internal/host/undo"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// replace installs and starts the new kubelet, and goes back to the running one if the node does not come up.
func (u *Upgrader) replace(ctx context.Context, handOver bool) error {
	program := u.Host.Program("kubelet")
	earlier, err := keepRunning(ctx, u.State, program)
	if err != nil {
		return err
	}
	u.Gate.Recorded()
	pods, err := u.Pods.Running(ctx)
	if err != nil {
		return err
	}
	started := false
	swap := func(ctx context.Context, start starter) error {
		started = true
		if err := errors.Join(u.configure(), u.forgetAssignments()); err != nil {
			return err
		}
		if err := binaries.Install(ctx, u.State.StageDir(u.target), u.Parameters.Downloads.Source(u.target), program); err != nil {
			return err
		}
		if err := removeFallback(); err != nil {
			return err
		}
		return start(program.Path, false)
	}
	err = u.supervise(ctx, func(ctx context.Context, start starter) (err error) {
		if handOver && earlier.service.Running() {
			err = u.Pods.Around(ctx, func(ctx context.Context) error { return swap(ctx, start) })
		} else {
			err = swap(ctx, start)
		}
		if err != nil {
			return err
		}
		return u.awaitNode(ctx, u.target, pods, u.Gate)
	})
	if err == nil {
		return earlier.discard()
	}
	if !started || ctx.Err() != nil || earlier.version.IsZero() {
		return err
	}
	return u.rollBack(ctx, earlier, pods, err)
}

func (u *Upgrader) rollBack(ctx context.Context, earlier fallback, pods []*staticpod.Manifest, failure error) error {
	path, err := earlier.restore()
	if err = errors.Join(err, u.written.Undo(), u.forgetAssignments()); err == nil {
		err = u.supervise(ctx, func(ctx context.Context, start starter) error {
			if err := start(path, true); err != nil {
				return err
			}
			return u.awaitNode(ctx, earlier.version, pods, nil)
		})
	}
	if err != nil {
		return fmt.Errorf("%w\nGoing back to kubelet %s failed too: %w", failure, earlier.version, err)
	}
	return undo.Done(fmt.Errorf("%w\nThe node runs kubelet %s again and is Ready. Remove the cause and run again", failure, earlier.version))
}

// restart starts the installed kubelet with its new settings, and with the earlier ones if the node does not come up.
func (u *Upgrader) restart(ctx context.Context) error {
	u.Gate.Recorded()
	pods, err := u.Pods.Running(ctx)
	if err != nil {
		return err
	}
	gate := u.Gate
	attempt := func(ctx context.Context, start starter) error {
		began := time.Now()
		err := u.forgetAssignments()
		if err == nil {
			err = start("", true)
		}
		if err == nil {
			err = AwaitHeartbeat(ctx, u.client, u.Host.Name, began, u.Timeout)
		}
		if err == nil {
			err = u.awaitNode(ctx, u.target, pods, gate)
		}
		return err
	}
	if err := u.configure(); err != nil {
		return errors.Join(err, u.written.Undo())
	}
	failure := u.supervise(ctx, attempt)
	if failure == nil || ctx.Err() != nil || u.written.Empty() {
		return failure
	}
	if gate, err = nil, u.written.Undo(); err == nil {
		err = u.supervise(ctx, attempt)
	}
	if err != nil {
		return fmt.Errorf("%w\nGoing back to the earlier settings failed too (copies are in %s): %w", failure, u.State.BackupDir(), err)
	}
	return undo.Done(fmt.Errorf("%w\nThe kubelet runs with its earlier settings again and the node is Ready. Correct the new settings and run again", failure))
}

// AwaitHeartbeat waits for a sign of life from this start, since the Node's status may be its predecessor's.
func AwaitHeartbeat(ctx context.Context, client *kube.Client, name string, since time.Time, limit time.Duration) error {
	return await.Until(ctx, limit, "the kubelet on "+name+" to renew its lease", func(ctx context.Context) error {
		var lease kube.Lease
		if err := client.Get(ctx, kube.Leases(corev1.NamespaceNodeLease)+"/"+name, &lease); err != nil {
			return err
		}
		if lease.Spec.Renewed.Time.Before(since) {
			return errors.New("it has not done so since it started")
		}
		return nil
	})
}

// awaitNode waits for the new kubelet's own report, and then for the static pods, which it may restart after that.
func (u *Upgrader) awaitNode(ctx context.Context, want version.Version, pods []*staticpod.Manifest, gate *health.Gate) error {
	ready := func(ctx context.Context) error {
		var object corev1.Node
		if err := u.client.Get(ctx, u.nodePath(), &object); err != nil {
			return err
		}
		if reported := cluster.FromObject(&object).Kubelet; reported != want {
			return fmt.Errorf("it reports kubelet %s", reported)
		}
		for _, condition := range object.Status.Conditions {
			if condition.Type == corev1.NodeReady && condition.Status != corev1.ConditionTrue {
				return fmt.Errorf("it is not Ready: %s", condition.Message)
			}
		}
		return nil
	}
	what := fmt.Sprintf("node %s to be Ready at %s", u.Host.Name, want)
	if err := await.Until(ctx, u.Timeout, what, ready); err != nil {
		return err
	}
	// The pods' statuses are the earlier kubelet's for a moment, so the gate's second look comes after the proof.
	if err := gate.RequireAfter(ctx, func() error {
		if err := u.awaitProof(ctx); err != nil {
			return err
		}
		return u.Pods.Await(ctx, pods...)
	}); err != nil {
		return err
	}
	// One of those pods may be the node's way to the API.
	return await.Until(ctx, u.Timeout, what, ready)
}
