package kubelet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/health"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/internal/host/undo"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// replacement is the change from the running kubelet to the staged one.
type replacement struct {
	*Upgrader
	earlier fallback
	// pods are the static pods that must run afterwards.
	pods []*staticpod.Manifest
	// begun is true once the node's files have changed, and done while the new kubelet has the node.
	begun, done bool
}

func alone(ctx context.Context, start func(context.Context) error) error { return start(ctx) }

func (u *Upgrader) newReplacement(ctx context.Context) (r *replacement, err error) {
	r = &replacement{Upgrader: u}
	if r.earlier, err = keepRunning(ctx, u.State, u.Host.Binary("kubelet")); err != nil {
		return nil, err
	}
	u.Gate.Recorded()
	r.pods, err = u.Pods.Running(ctx)
	return r, err
}

// replace installs and starts the new kubelet, and goes back to the running one if the node does not come up.
func (u *Upgrader) replace(ctx context.Context, restartsControlPlane bool) error {
	r, err := u.newReplacement(ctx)
	if err != nil {
		return err
	}
	around := alone
	if restartsControlPlane && r.earlier.service.Running() {
		around = u.Pods.Around
	}
	failure := r.Start(ctx, around)
	if failure == nil || !r.begun || ctx.Err() != nil || r.earlier.version.IsZero() {
		return failure
	}
	return r.rollBack(ctx, failure)
}

func (r *replacement) rollBack(ctx context.Context, failure error) error {
	if err := r.goBack(ctx, alone); err != nil {
		return fmt.Errorf("%w\nGoing back to kubelet %s failed too: %w", failure, r.earlier.version, err)
	}
	return undo.Done(fmt.Errorf("%w\nThe node runs kubelet %s again and is Ready. Remove the cause and run again", failure, r.earlier.version))
}

// replaceDuring has the kubelet replaced in the swap of static pods that change makes.
func (u *Upgrader) replaceDuring(ctx context.Context, change func(context.Context) error) (replaced bool, err error) {
	r, err := u.newReplacement(ctx)
	if err != nil {
		return false, err
	}
	// The swap waits for those, which get new manifests.
	r.pods = slices.DeleteFunc(r.pods, func(m *staticpod.Manifest) bool { return slices.Contains(staticpod.Components, m.Name()) })
	u.Pods.Kubelet = r
	defer func() { u.Pods.Kubelet = nil }()
	err = change(ctx)
	return r.done, err
}

// Start implements [staticpod.NewKubelet].
func (r *replacement) Start(ctx context.Context, around staticpod.Around) error {
	binary := r.Host.Binary("kubelet")
	err := r.supervise(ctx, func(ctx context.Context, start starter) error {
		err := around(ctx, func(ctx context.Context) error {
			r.begun = true
			if err := errors.Join(r.configure(), r.forgetAssignments()); err != nil {
				return err
			}
			if err := binaries.Install(ctx, r.State.StageDir(r.target), r.Parameters.Downloads.Source(r.target), binary); err != nil {
				return err
			}
			if err := removeFallback(); err != nil {
				return err
			}
			return start(binary.Path, false)
		})
		if err != nil {
			return err
		}
		return r.awaitNode(ctx, r.target, r.pods, r.Gate)
	})
	if r.done = err == nil; r.done {
		_ = r.earlier.discard() // The next replacement overwrites it.
	}
	return err
}

// Revert implements [staticpod.NewKubelet].
func (r *replacement) Revert(ctx context.Context, around staticpod.Around) error {
	if _, err := node.Systemctl(ctx, "stop", "kubelet.service"); err != nil {
		return err
	}
	err := r.goBack(ctx, around)
	if err != nil { // Whichever is installed keeps the control plane running.
		_, _ = node.Systemctl(context.WithoutCancel(ctx), "start", "kubelet.service")
	}
	return err
}

func (r *replacement) goBack(ctx context.Context, around staticpod.Around) error {
	path, err := r.earlier.restore()
	if err := errors.Join(err, r.written.Undo(), r.forgetAssignments()); err != nil {
		return err
	}
	return r.supervise(ctx, func(ctx context.Context, start starter) error {
		if err := around(ctx, func(context.Context) error { return start(path, true) }); err != nil {
			return err
		}
		return r.awaitNode(ctx, r.earlier.version, r.pods, nil)
	})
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
			return errors.New("the kubelet has not renewed its lease since it started")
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
