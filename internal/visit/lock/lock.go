// Package lock keeps two runs from changing one cluster at the same time. The lock is a Lease, which a dead run leaves to expire.
package lock

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
)

const (
	name   = kube.LockName
	format = 1

	formatKey = "kuberefit.io/version"
	ownerKey  = "kuberefit.io/owner"
	stopKey   = "kuberefit.io/stop"
	// Lifetime spans the tasks between two renewals, and keeps the wait for a dead run under two minutes.
	Lifetime = 100 * time.Second
	// renewals is how many fit in a lifetime.
	renewals = 10
)

var leases = kube.Leases(metav1.NamespaceSystem)

// Lock is one run's view of the lock.
type Lock struct {
	Client *kube.Client
	// Run identifies the run.
	Run      string
	Lifetime time.Duration
}

func (l Lock) read(ctx context.Context) (current kube.Lease, found bool, err error) {
	found, err = cluster.Find(ctx, l.Client, leases+"/"+name, &current)
	if stated, _ := strconv.Atoi(current.Metadata.Annotations[formatKey]); stated > format {
		err = fmt.Errorf("the Lease kube-system/%s is in format %d, which needs a newer kuberefit", name, stated)
	}
	return current, found, err
}

// write holds only if nobody has written since current was read.
func (l Lock) write(ctx context.Context, current kube.Lease) error {
	current.Spec.Holder, current.Spec.Seconds, current.Spec.Renewed = l.Run, int(l.Lifetime.Seconds()), metav1.NowMicro()
	if current.Metadata.ResourceVersion == "" {
		return l.Client.Create(ctx, leases, current, nil)
	}
	return l.Client.Patch(ctx, leases+"/"+name, types.MergePatchType, current, nil)
}

// Holder is the run that has the lock. Its zero value is none.
type Holder struct {
	Run, Owner string
	// Left is how long the lock lasts unless it is renewed.
	Left time.Duration
	// StoppedBy names who has asked the run to stop, or is "".
	StoppedBy string
	// Revision changes with each renewal.
	Revision string
}

func holderOf(l kube.Lease) Holder {
	left := time.Duration(l.Spec.Seconds)*time.Second - time.Since(l.Spec.Renewed.Time)
	return Holder{l.Spec.Holder, l.Metadata.Annotations[ownerKey], max(0, left).Round(time.Second), l.Metadata.Annotations[stopKey], l.Metadata.ResourceVersion}
}

// IsAlive reports whether it holds the lock, and is not among the runs that are known to have died.
func (h Holder) IsAlive(dead []string) bool { return h.Left > 0 && !slices.Contains(dead, h.Run) }

func (h Holder) String() string {
	return fmt.Sprintf("%s, run %s; unless that run renews it, the lock expires in %s", h.Owner, h.Run, h.Left)
}

// Holder reads who has it.
func (l Lock) Holder(ctx context.Context) (Holder, error) {
	current, _, err := l.read(ctx)
	return holderOf(current), err
}

// AskToStop has the holder, if there is one, begin no further host.
func (l Lock) AskToStop(ctx context.Context, who string) (holder Holder, err error) {
	err = kube.Retry(ctx, func(ctx context.Context) error {
		current, found, err := l.read(ctx)
		if holder = holderOf(current); err != nil || !found {
			return err
		}
		request := map[string]any{"resourceVersion": holder.Revision, "annotations": map[string]string{stopKey: who}}
		return l.Client.Patch(ctx, leases+"/"+name, types.MergePatchType, map[string]any{"metadata": request}, nil)
	})
	return holder, err
}

// ErrHeld says that another run is alive.
var ErrHeld = errors.New("another run holds the cluster's lock")

// Acquire takes the lock, at once from a run that is known to be dead. It waits out any other that has stopped renewing, and refuses one that has not.
func (l Lock) Acquire(ctx context.Context, owner string, dead ...string) error {
	var first kube.Lease
	var since time.Time
	return await.Until(ctx, 2*l.Lifetime, "the cluster's lock", func(ctx context.Context) error {
		current, found, err := l.read(ctx)
		if err != nil {
			return await.Abort(err)
		}
		if found && current.Spec.Holder != l.Run && !slices.Contains(dead, current.Spec.Holder) {
			if since.IsZero() {
				first, since = current, time.Now()
			}
			held := fmt.Errorf("%w: %s, run %s; let it finish, or stop it with the playbook kuberefit.kubeadm.stop", ErrHeld, current.Metadata.Annotations[ownerKey], current.Spec.Holder)
			if !current.Spec.Renewed.Equal(&first.Spec.Renewed) {
				return await.Abort(held)
			}
			// The holder's clock may be ahead of ours, so our own measure of its silence counts too.
			if time.Since(since) < time.Duration(current.Spec.Seconds)*time.Second && holderOf(current).Left > 0 {
				return held
			}
		}
		current.Metadata.Name, current.Metadata.Annotations = name, map[string]string{formatKey: strconv.Itoa(format), ownerKey: owner, stopKey: ""}
		return l.write(ctx, current)
	})
}

// ErrLost says that another run has had the lock since this one last renewed it.
var ErrLost = errors.New("this run has lost the cluster's lock to another; run again when that has finished")

// Renew fails with [ErrLost] unless the lock is still this run's. One that expired and was not taken still is.
func (l Lock) Renew(ctx context.Context) error {
	return kube.Retry(ctx, func(ctx context.Context) error {
		current, found, err := l.read(ctx)
		if err == nil && (!found || current.Spec.Holder != l.Run) {
			return ErrLost
		}
		// The tasks of many workers hold it at once, and would only get in each other's way.
		if age := time.Since(current.Spec.Renewed.Time); err != nil || age >= 0 && age < l.Lifetime/renewals/2 {
			return err
		}
		return l.write(ctx, current)
	})
}

// Hold calls work while it keeps renewing, and cancels it if the lock is lost. Renewal stops once abandoned is true,
// so that a task which outlives its controller does not keep the rerun out.
func (l Lock) Hold(ctx context.Context, abandoned func() bool, work func(context.Context) error) error {
	if err := l.Renew(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(l.Lifetime / renewals):
			}
			// Any other failure is an API server that is being restarted.
			if !abandoned() && errors.Is(l.Renew(ctx), ErrLost) {
				cancel(ErrLost)
			}
		}
	}()
	return work(ctx)
}

// Release gives the lock up, if it is this run's.
func (l Lock) Release(ctx context.Context) error {
	return kube.Retry(ctx, func(ctx context.Context) error {
		current, found, err := l.read(ctx)
		if err != nil || !found || current.Spec.Holder != l.Run {
			return err
		}
		err = l.Client.Delete(ctx, leases+"/"+name, &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &current.Metadata.ResourceVersion}})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	})
}
