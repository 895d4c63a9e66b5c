package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"

	"github.com/kuberefit/kuberefit/tests/lab"
)

const (
	ours        = "kuberefit"
	oursUngated = "kuberefit-without-gate"
)

// kuberefit starts from a cluster that it has adopted. Settings matter only to jobs that restart something.
func kuberefit(name string, settings variables) tool {
	return tool{
		name: name,
		does: func(j job) bool { return settings == nil || j.name == "flag" || j.name == "upgrade" },
		prepare: func(ctx context.Context, c *lab.Cluster, j job) (*exec.Cmd, error) {
			playbook := []string{"ansible-playbook", "-i", c.Inventory(), "kuberefit.kubeadm.upgrade_cluster"}
			if output, err := c.Hub(ctx, playbook...).CombinedOutput(); err != nil {
				return nil, fmt.Errorf("adopting the cluster: %w\n%s", err, output)
			}
			return c.Hub(ctx, append(playbook, j.ansibleFlags()...)...), errors.Join(setVariables(c, "job", j.variables(c.Spec)), setVariables(c, "settings", settings))
		},
	}
}
