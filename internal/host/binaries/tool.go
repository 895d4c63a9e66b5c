package binaries

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/kuberefit/kuberefit/internal/host/command"
)

const (
	transactionLimit = 30 * time.Minute
	logLines         = 20
)

// tool returns a package manager's command that asks no questions and answers in English.
func tool(name string, args ...string) command.Command {
	return command.Command{
		Path: cmp.Or(command.Find(name), name),
		Args: args,
		Env: append(os.Environ(),
			"LC_ALL=C", "LANGUAGE=",
			// dpkg refuses to work without the sbin directories.
			"PATH="+cmp.Or(os.Getenv("PATH"), "/bin")+":/usr/sbin:/usr/bin:/sbin:/bin",
			"DEBIAN_FRONTEND=noninteractive", "APT_LISTCHANGES_FRONTEND=none", "APT_LISTBUGS_FRONTEND=none",
			// needrestart would restart the kubelet and the container runtime behind the upgrade's back.
			"NEEDRESTART_SUSPEND=1", "NEEDRESTART_MODE=l",
		),
	}
}

// runToCompletion runs a package transaction that outlives its caller, since one that is cut short
// damages the package database. It has its own session, and a log file instead of a pipe that could break.
func runToCompletion(ctx context.Context, transaction command.Command, logPath string, inherited ...*os.File) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	cmd := exec.Command(transaction.Path, transaction.Args...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = transaction.Env, log, log, inherited
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()

	ctx, cancel := context.WithTimeoutCause(ctx, transactionLimit, fmt.Errorf("not finished after %s", transactionLimit))
	defer cancel()
	select {
	case <-ctx.Done():
		return fmt.Errorf("stopped waiting for the package manager (%w); it carries on as process %d and logs to %s", context.Cause(ctx), cmd.Process.Pid, logPath)
	case err = <-done:
	}
	if err != nil {
		words, _ := os.ReadFile(logPath)
		return fmt.Errorf("the package manager failed (%w): %s", err, command.Evidence(string(words), logLines))
	}
	return nil
}
