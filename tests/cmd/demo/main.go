// Command demo starts a lab cluster, previews an upgrade, runs it and shows the result.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/kuberefit/kuberefit/tests/lab"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := demo(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func demo(ctx context.Context) (err error) {
	spec := lab.DefaultSpec()
	heading("Starting three control-plane nodes and two workers at %s", spec.From)
	cluster, err := lab.Start(ctx, spec, func(format string, args ...any) { fmt.Printf(format+"\n", args...) })
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()

	playbook := []string{
		"ansible-playbook", "-i", cluster.Inventory(), "kuberefit.kubeadm.upgrade_cluster",
		"-e", "kube_version=" + spec.To, "-e", "kube_apiserver_node_port_range=30001-32766",
	}
	heading("Preview: %s --check", strings.Join(playbook, " "))
	if err := show(cluster.Hub(ctx, append(playbook, "--check")...)); err != nil {
		return err
	}

	heading("Upgrade: the same without --check")
	watcher, err := cluster.Watch(ctx)
	if err != nil {
		return err
	}
	failure := show(cluster.Hub(ctx, playbook...))
	report, err := watcher.Stop()
	if err := errors.Join(failure, err); err != nil {
		return err
	}

	heading("The result")
	if err := show(cluster.Command(ctx, "cp1", "kubectl", "get", "nodes")); err != nil {
		return err
	}
	fmt.Printf("\nThe upgrade has succeeded. An outside observer saw %d pods evicted, and at most %d API server unavailable at a time.\n", len(report.Evictions), report.MaxAPIServersDown)
	return nil
}

func heading(format string, args ...any) { fmt.Printf("\n==> "+format+"\n\n", args...) }

func show(command *exec.Cmd) error {
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	return command.Run()
}
