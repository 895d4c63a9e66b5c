package kubeadm

import (
	"context"
	"slices"

	"github.com/kuberefit/kuberefit/pkg/config"
)

// IssueInto runs an `init phase certs` sub-phase on another certificate directory than the configuration's.
func (t *Tool) IssueInto(ctx context.Context, file config.File, dir string, subphase ...string) error {
	file = file.Clone()
	if err := file.Find(config.Cluster).Set(dir, "certificatesDir"); err != nil {
		return err
	}
	return t.withConfig(file, func(_, path string) error {
		_, err := t.run(ctx, nil, slices.Concat([]string{"init", "phase", "certs"}, subphase, []string{"--config", path})...)
		return err
	})
}
