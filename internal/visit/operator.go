package visit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/visit/history"
	"github.com/kuberefit/kuberefit/internal/visit/lock"
)

// Operator is somebody who begins, stops or abandons a run.
type Operator struct {
	lock.Lock
	Actor history.Actor
	// Dead names the runs that the operator's machine knows to have died.
	Dead    []string
	Preview bool
}

func (o Operator) acquire(ctx context.Context) error {
	return o.Acquire(ctx, fmt.Sprintf("%s since %s", o.Actor, time.Now().UTC().Format(time.RFC3339)), o.Dead...)
}

// Begin takes the lock, and enters the run in the history unless it has no entry.
func (o Operator) Begin(ctx context.Context, entry *history.Run) error {
	if err := o.acquire(ctx); err != nil || entry == nil {
		return err
	}
	entry.ID, entry.Actor = o.Run, o.Actor
	if err := history.Record(ctx, o.Client, *entry); err != nil {
		return errors.Join(err, o.Release(ctx))
	}
	return nil
}

// Stop asks the run that holds the lock to begin no further host.
func (o Operator) Stop(ctx context.Context) (outcome string, changed bool, err error) {
	holder, err := o.Holder(ctx)
	if err != nil || !holder.IsAlive(o.Dead) {
		return "No run is under way.", false, err
	}
	if !o.Preview {
		_, err = o.AskToStop(ctx, o.Actor.String())
	}
	return fmt.Sprintf("The run of %s is asked to stop after the hosts in progress.", holder.Owner), true, err
}

// Abandon stops a run that is under way, waits for it, and then lifts our cordons and taints. What has been changed stays so.
func (o Operator) Abandon(ctx context.Context) (outcome string, changed bool, err error) {
	const patience = time.Hour // The hosts in progress may be in a drain or a reboot.
	_, stopped, err := o.Stop(ctx)
	if err == nil && !o.Preview {
		err = await.Until(ctx, patience, "the run to stop", func(ctx context.Context) error {
			err := o.acquire(ctx)
			if err != nil && !errors.Is(err, lock.ErrHeld) {
				return await.Abort(err)
			}
			return err
		})
		defer func() { err = errors.Join(err, o.Release(ctx)) }()
	}
	if err != nil {
		return "", stopped, err
	}
	lifted, errLift := Lift(ctx, o.Client, func(*corev1.Node) bool { return true }, o.Preview)
	runs, err := history.Read(ctx, o.Client)
	last := runs.Last()
	open := last.Unfinished() && last.Outcome != history.Abandoned
	if err = errors.Join(errLift, err); err == nil && open && !o.Preview {
		err = history.Record(ctx, o.Client, history.Run{
			ID: o.Run, Change: last.Change, Started: time.Now().UTC().Truncate(time.Second), Actor: o.Actor, From: last.From, To: last.To, Outcome: history.Abandoned, Backup: last.Backup,
		})
	}
	if !stopped && !open && len(lifted.Cordons)+len(lifted.Taints) == 0 {
		return "There is no change to abandon.", false, err
	}
	return strings.Join(append(lifted.Lines(), "The lock is released. What the run has changed stays as it is, and a later run goes on from there."), " "), true, err
}
