package drain

import (
	"context"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
)

// permanent reports whether a wait should end. An outage may well outlast [kube.Retry], and that is no reason.
func permanent(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() == nil && !kube.Transient(err)
}
