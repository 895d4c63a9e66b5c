package drain

import (
	"context"
	"time"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/kube"
)

// until is [await.Until] for checks that call the API. client-go's rate limiter fails a request
// just before its deadline, and that error would replace the reason for the whole wait. So checks
// are cancelled at the limit without being told of it.
func until(ctx context.Context, limit time.Duration, what string, check func(context.Context) error) error {
	return await.Until(ctx, limit, what, func(ctx context.Context) error { return check(hiddenDeadline{ctx}) })
}

type hiddenDeadline struct{ context.Context }

func (hiddenDeadline) Deadline() (time.Time, bool) { return time.Time{}, false }

// permanent reports whether a wait should end. An outage may well outlast [kube.Retry], and that is no reason.
func permanent(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() == nil && !kube.Transient(err)
}
