package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/kuberefit/kuberefit/tests/fleet"
)

// meterName is this program's when it only runs a command and reports its peak of memory.
// Linux starts a child's peak at its parent's, and the fleet's own process is large.
const meterName = "meter"

// cost is that of one command.
type cost struct {
	output string
	// busy is the processor time of the command and its children.
	took, busy time.Duration
	// megabytes is the peak of its largest process.
	megabytes int64
	requests  int
}

func (c cost) String() string {
	return fmt.Sprintf("%.1f s (%.1f s of processor time), %d MB, %d API requests", c.took.Seconds(), c.busy.Seconds(), c.megabytes, c.requests)
}

func measure(ctx context.Context, f *fleet.Fleet, command *exec.Cmd) (cost, error) {
	report, reporting, err := os.Pipe()
	if err != nil {
		return cost{}, err
	}
	defer func() { _ = report.Close() }()
	command.Path, command.Args, command.ExtraFiles = "/proc/self/exe", append([]string{meterName}, command.Args...), []*os.File{reporting}
	before, errBefore := f.Requests(ctx)
	began := time.Now()
	output, err := command.CombinedOutput()
	if err := errors.Join(err, reporting.Close()); err != nil {
		return cost{}, fmt.Errorf("%w\n%s", err, output[max(0, len(output)-4000):])
	}
	c := cost{output: string(output), took: time.Since(began), busy: command.ProcessState.UserTime() + command.ProcessState.SystemTime()}
	_, errReport := fmt.Fscanln(report, &c.megabytes)
	after, errAfter := f.Requests(ctx)
	c.requests = after - before
	return c, errors.Join(errBefore, errReport, errAfter)
}

func meter(ctx context.Context, argv []string) error {
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := command.Run(); err != nil {
		return err
	}
	_, err := fmt.Fprintln(os.NewFile(3, "report"), command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss*1024/1e6)
	return err
}
