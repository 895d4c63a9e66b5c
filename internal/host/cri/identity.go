package cri

import (
	"context"

	api "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// Release returns the runtime's own version, as it spells it.
func (r *Runtime) Release(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answer, err := r.containers.Version(ctx, &api.VersionRequest{})
	return answer.GetRuntimeVersion(), r.failed("ask for its version", err)
}
