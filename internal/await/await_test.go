package await

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestUntil(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		assert.NoError(t, Until(t.Context(), time.Minute, "x", func(context.Context) error {
			if calls++; calls < 3 {
				return io.EOF
			}
			return nil
		}))
		assert.Equal(t, 3, calls)

		err := Until(t.Context(), time.Minute, "etcd to be ready", func(context.Context) error { return io.EOF })
		assert.EqualError(t, err, "waited 1m0s for etcd to be ready: EOF")
		assert.ErrorIs(t, err, io.EOF)

		assert.Equal(t, io.EOF, Until(t.Context(), time.Minute, "x", func(context.Context) error { return Abort(io.EOF) }))

		ctx, cancel := context.WithCancelCause(t.Context())
		cancel(errors.New("terminated"))
		assert.EqualError(t, Until(ctx, time.Minute, "x", func(context.Context) error { return io.EOF }), "stopped waiting for x (terminated): EOF")
	})
}

func TestTheOldestWaitWithAReasonIsNamed(t *testing.T) {
	ctx, waits := Track(t.Context())
	var seen []string
	assert.NoError(t, Until(ctx, time.Minute, "the node", func(ctx context.Context) error {
		return Every(ctx, time.Millisecond, time.Minute, "etcd", func(context.Context) error {
			if seen = append(seen, waits.Longest()); len(seen) == 1 {
				return errors.New("it has no leader")
			}
			return nil
		})
	}))
	assert.Equal(t, []string{"", "waiting for etcd: it has no leader", ""}, append(seen, waits.Longest()))
}
