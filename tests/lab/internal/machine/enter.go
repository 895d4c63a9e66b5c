package machine

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"time"
)

// NodeCommand returns a command that runs as root on a node, with KUBECONFIG set.
func (d Dir) NodeCommand(ctx context.Context, node string, argv ...string) *exec.Cmd {
	pid, err := d.NodePID(node)
	return enter(ctx, pid, err, append([]string{
		"--mount", "--uts", "--ipc", "--net", "--pid", "--cgroup", "--", "/usr/bin/env", "-i", "HOME=/root",
		"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", "KUBECONFIG=/etc/kubernetes/admin.conf",
	}, argv...))
}

// HubCommand returns a command that differs from a local one only in its network.
func (d Dir) HubCommand(ctx context.Context, argv ...string) *exec.Cmd {
	pid, err := d.HubPID()
	if err != nil {
		err = fmt.Errorf("the cluster is not running: %w", err)
	}
	return enter(ctx, pid, err, append([]string{"--net", "--"}, argv...))
}

func enter(ctx context.Context, pid int, err error, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "nsenter", append([]string{"--target", strconv.Itoa(pid)}, args...)...)
	// A child that outlives a cancelled command must not hold up Wait through its pipes.
	cmd.WaitDelay = 5 * time.Second
	if err != nil {
		cmd.Err = err
	}
	return cmd
}
