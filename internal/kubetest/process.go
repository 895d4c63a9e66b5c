package kubetest

import (
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/kuberefit/kuberefit/internal/host/command"
)

// runUntilExit runs a binary that the kernel kills when the test binary ends, however it ends.
func runUntilExit(exited func(error), dir, path string, args ...string) {
	// The signal is tied to the thread that started the child.
	runtime.LockOSThread()
	var output bytes.Buffer
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	err := cmd.Run()
	exited(fmt.Errorf("%s ended (%w):\n%s", filepath.Base(path), err, command.Tail(output.String(), 15)))
}

// lifelines keeps the garbage collector from closing these pipes early.
var lifelines []io.Closer

// removeAtExit leaves a shell waiting on a pipe that closes with the test binary. Tests thus need no TestMain.
func removeAtExit(dir string) error {
	cmd := exec.Command("sh", "-c", `read -r _; sleep 1; rm -rf "$1"`, "sh", dir)
	// Its own process group keeps it out of the reach of Ctrl-C.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	lifelines = append(lifelines, lifeline)
	return cmd.Start()
}
