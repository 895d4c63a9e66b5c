// Package command runs binaries without a shell and turns their failures into readable errors.
package command

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const errorLines = 12

// Command is one run of a binary.
type Command struct {
	Path string
	Args []string
	// Env replaces the environment when it is not nil.
	Env []string
	Dir string
	// Mask, unless it is nil, takes the secrets out of what an error quotes.
	Mask func(string) string
}

// Output is what a binary printed and how it ended. Code is -1 when it did not start or was killed.
type Output struct {
	Stdout, Stderr string
	Code           int
}

// Run runs a binary in the caller's environment and returns its standard output.
func Run(ctx context.Context, path string, args ...string) (string, error) {
	output, err := Command{Path: path, Args: args}.Run(ctx)
	return output.Stdout, err
}

// Run waits for the binary. Any exit code but 0 is an error that quotes the end of its output.
func (c Command) Run(ctx context.Context) (Output, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, c.Path, c.Args...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = c.Env, c.Dir, &stdout, &stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second

	err := cmd.Run()
	output := Output{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
	if err == nil {
		return output, nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	line := strings.Join(append([]string{filepath.Base(c.Path)}, c.Args...), " ")
	words := cmp.Or(strings.TrimSpace(output.Stderr), output.Stdout)
	if c.Mask != nil { // Before the cut, which could part a secret from what gives it away.
		line, words = c.Mask(line), c.Mask(words)
	}
	words = Evidence(Tail(words, errorLines), errorLines)
	if words == "" {
		return output, fmt.Errorf("%s: %w", line, err)
	}
	return output, fmt.Errorf("%s: %w: %s", line, err, words)
}

// Find returns the first executable of that name in dirs, on PATH, or in the usual
// directories that sudo leaves off PATH. It returns "" when there is none.
func Find(name string, dirs ...string) string {
	dirs = append(dirs, filepath.SplitList(os.Getenv("PATH"))...)
	for _, dir := range append(dirs, "/usr/local/bin", "/usr/bin", "/opt/bin", "/usr/sbin", "/sbin", "/bin") {
		if !filepath.IsAbs(dir) {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path
		}
	}
	return ""
}
