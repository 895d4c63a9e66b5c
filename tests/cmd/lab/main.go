// Command lab runs real kubeadm clusters on this machine. docs/development/lab.md is the manual.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/kuberefit/kuberefit/tests/lab"
)

const usage = `usage:
  lab up [flags]            start a cluster, leave it running, print its inventory directory
  lab down                  remove the cluster
  lab exec NODE -- CMD...   run a command on a node
  lab hub -- CMD...         run a local command in the lab's network
  lab run [flags] -- CMD... start a cluster, run a command as "hub" does, remove the cluster
  lab build [flags]         download and compile what a cluster needs

"lab up -h" lists the flags`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	err := dispatch(ctx, os.Args[1:])
	stop()
	var status exitStatus
	switch {
	case errors.As(err, &status):
		os.Exit(int(status))
	case err != nil && !errors.Is(err, flag.ErrHelp):
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
}

func dispatch(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return errors.New(usage)
	}
	switch verb, args := args[0], args[1:]; {
	case verb == "up" || verb == "build" || verb == "run":
		spec, argv, err := parseSpec(verb, args)
		switch {
		case err != nil:
			return err
		case verb == "run" && len(argv) > 0:
			return run(ctx, spec, argv)
		case verb == "up" && len(argv) == 0:
			return up(ctx, spec)
		case verb == "build" && len(argv) == 0:
			return lab.Build(ctx, spec, progress())
		}
	case verb == "down" && len(args) == 0:
		return lab.Down(ctx)
	case verb == "hub" && len(command(args)) > 0:
		return attached(func(c *lab.Cluster) *exec.Cmd { return c.Hub(ctx, command(args)...) })
	case verb == "exec" && len(args) > 0 && len(command(args[1:])) > 0:
		return attached(func(c *lab.Cluster) *exec.Cmd { return c.Command(ctx, args[0], command(args[1:])...) })
	}
	return errors.New(usage)
}

func parseSpec(verb string, args []string) (lab.Spec, []string, error) {
	spec := lab.DefaultSpec()
	flags := flag.NewFlagSet("lab "+verb, flag.ContinueOnError)
	flags.StringVar((*string)(&spec.Layout), "layout", string(spec.Layout), "kubespray, kubespray-host-etcd or kubeadm")
	flags.IntVar(&spec.ControlPlanes, "control-planes", spec.ControlPlanes, "number of control-plane nodes")
	flags.IntVar(&spec.Workers, "workers", spec.Workers, "number of workers; with none, the control plane runs the workload")
	flags.StringVar(&spec.From, "from", spec.From, "Kubernetes version to run")
	flags.StringVar(&spec.To, "to", spec.To, "Kubernetes version to serve for an upgrade")
	flags.BoolVar(&spec.IPv6, "ipv6", false, "give nodes, pods and services only IPv6 addresses")
	flags.Func("via", "another Kubernetes `version` to serve; may repeat", func(v string) error {
		spec.Via = append(spec.Via, v)
		return nil
	})
	flags.IntVar(&spec.EtcdHosts, "etcd-hosts", 0, "number of hosts that run only etcd, in the layout kubespray-host-etcd")
	flags.BoolVar(&spec.Etcdutl, "etcdutl", false, "serve etcdutl too, which a restore needs")
	flags.Func("containerd", "a `version` of containerd to serve, with runc and the CNI binaries; may repeat", func(v string) error {
		spec.Containerd = append(spec.Containerd, v)
		return nil
	})
	flags.Func("etcd", "another etcd `version` to serve as an image and a release archive; may repeat", func(v string) error {
		spec.ExtraEtcd = append(spec.ExtraEtcd, v)
		return nil
	})
	if err := flags.Parse(args); err != nil {
		return spec, nil, err
	}
	if spec.ControlPlanes < 1 {
		return spec, nil, errors.New("a cluster needs a control-plane node")
	}
	return spec, flags.Args(), nil
}

// command drops the optional "--" before a command.
func command(args []string) []string {
	if len(args) > 0 && args[0] == "--" {
		return args[1:]
	}
	return args
}

func progress() lab.Logf {
	start := time.Now()
	return func(format string, args ...any) {
		fmt.Fprintf(os.Stderr, "lab %4.0fs  %s\n", time.Since(start).Seconds(), fmt.Sprintf(format, args...))
	}
}

func up(ctx context.Context, spec lab.Spec) error {
	c, err := lab.Start(ctx, spec, progress())
	if err != nil {
		return err
	}
	fmt.Println(c.Inventory())
	return c.Detach()
}

func run(ctx context.Context, spec lab.Spec, argv []string) error {
	c, err := lab.Start(ctx, spec, progress())
	if err != nil {
		return err
	}
	err = foreground(c.Hub(ctx, argv...))
	if closeErr := c.Close(); closeErr != nil {
		return fmt.Errorf("removing the cluster: %w", closeErr)
	}
	return err
}

func attached(command func(*lab.Cluster) *exec.Cmd) error {
	c, err := lab.Attach()
	if err != nil {
		return err
	}
	return foreground(command(c))
}

// exitStatus is that of the user's command, which has explained itself already.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

func foreground(cmd *exec.Cmd) error {
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	err := cmd.Run()
	var exit *exec.ExitError
	if !errors.As(err, &exit) {
		return err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exitStatus(128 + int(status.Signal()))
	}
	return exitStatus(exit.ExitCode())
}
