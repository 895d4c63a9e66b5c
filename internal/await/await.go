// Package await gives every wait a bound and a name.
package await

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const defaultInterval = 250 * time.Millisecond

type abortError struct{ error }

// Abort marks an error that more waiting cannot cure. [Until] returns err itself, at once.
func Abort(err error) error { return abortError{err} }

// Until calls check until it returns nil. When the limit passes, the error says what was
// waited for ("etcd on cp1 to be ready") and wraps the last reason that check gave.
func Until(ctx context.Context, limit time.Duration, what string, check func(context.Context) error) error {
	return Every(ctx, defaultInterval, limit, what, check)
}

// Every is [Until] with its own interval, for a check that is cheap and whose delay clients would feel.
func Every(ctx context.Context, interval, limit time.Duration, what string, check func(context.Context) error) error {
	var last error
	var abort abortError
	because, end := Note(ctx, what)
	defer end()
	err := wait.PollUntilContextTimeout(ctx, interval, limit, true, func(ctx context.Context) (bool, error) {
		err := check(ctx)
		if errors.As(err, &abort) {
			return false, abort.error
		}
		// An attempt cut short by the deadline says less than the one before it.
		if last == nil || ctx.Err() == nil {
			last = err
			because(err)
		}
		return err == nil, nil
	})
	switch {
	case err == nil || abort.error != nil:
		return err
	case ctx.Err() != nil:
		return fmt.Errorf("stopped waiting for %s (%w): %w", what, context.Cause(ctx), last)
	default:
		return fmt.Errorf("waited %s for %s: %w", limit, what, last)
	}
}
