package lock

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/kubetest"
)

func TestLock(t *testing.T) {
	client, ctx := kubetest.Start(t).Client, t.Context()
	first, second := Lock{client, "first", 3 * time.Second}, Lock{client, "second", 3 * time.Second}
	err := first.Acquire(ctx, "one job")
	require.NoError(t, err)

	err = first.Hold(ctx, func() bool { return false }, func(ctx context.Context) error {
		err := second.Acquire(ctx, "another job")
		return err
	})
	assert.ErrorContains(t, err, "another run holds the cluster's lock: one job, run first")

	err = first.Hold(ctx, func() bool { return true }, func(ctx context.Context) (err error) {
		err = second.Acquire(ctx, "another job")
		return err
	})
	require.NoError(t, err, "a holder whose controller is gone is waited out")
	assert.ErrorIs(t, first.Renew(ctx), ErrLost)
	require.NoError(t, first.Release(ctx))

	err = second.Hold(ctx, func() bool { return false }, func(work context.Context) error {
		require.NoError(t, second.Release(ctx))
		<-work.Done()
		return context.Cause(work)
	})
	assert.ErrorIs(t, err, ErrLost, "work stops when the lock goes")

	first.Lifetime, second.Lifetime = time.Hour, time.Second
	require.NoError(t, first.Acquire(ctx, "one job"))
	holder, err := second.AskToStop(ctx, "the operator")
	require.NoError(t, err)
	assert.Regexp(t, "^one job, run first; .* expires in (1h0m0s|59m)", holder.String())
	require.NoError(t, first.Renew(ctx))
	holder, err = first.Holder(ctx)
	require.NoError(t, err)
	assert.Equal(t, "the operator", holder.StoppedBy)

	require.NoError(t, second.Acquire(ctx, "another job", "first"), "a run that is known to be dead is not waited for")
	holder, err = first.Holder(ctx)
	require.NoError(t, err)
	assert.Equal(t, [2]string{"second", ""}, [2]string{holder.Run, holder.StoppedBy})
}
