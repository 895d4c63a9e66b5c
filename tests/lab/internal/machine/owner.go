package machine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/kuberefit/kuberefit/tests/lab/internal/host"
)

// Supervisor is the owner's handle on a running supervisor.
type Supervisor struct {
	cmd *exec.Cmd
	// lifeline is the supervisor's standard input. If it closes with nothing written, the owner is dead.
	lifeline *os.File
	done     chan struct{}
}

// Start boots the nodes whose disks are in dir. The supervisor keeps a copy of lock for as long as it lives.
func Start(ctx context.Context, dir Dir, plan Plan, lock *os.File) (*Supervisor, error) {
	var err error
	if plan.Cgroups, err = findCgroups("kuberefit-lab-" + host.Key(dir)); err != nil {
		return nil, err
	}
	data, err := json.Marshal(plan)
	if err != nil {
		return nil, err
	}
	if err := host.WriteFile(dir.Path("plan.json"), data, 0o644); err != nil {
		return nil, err
	}
	log, err := os.Create(dir.Path("hub.log"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	stdin, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = stdin.Close() }()
	s := &Supervisor{lifeline: lifeline, done: make(chan struct{}), cmd: &exec.Cmd{
		Path: self, Args: []string{supervisorName, string(dir)}, Dir: "/",
		Stdin: stdin, Stdout: log, Stderr: log, ExtraFiles: []*os.File{lock},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true, Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET},
	}}
	if err := s.cmd.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the supervisor: %w", err), lifeline.Close())
	}
	go func() {
		_ = s.cmd.Wait() // It ends by being killed; other causes are in its log.
		close(s.done)
	}()
	if err := s.awaitNodes(ctx, dir, plan); err != nil {
		s.Kill()
		output, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("booting the nodes: %w\n%s", err, output)
	}
	return s, nil
}

func (s *Supervisor) awaitNodes(ctx context.Context, dir Dir, plan Plan) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for _, node := range plan.Spec.Machines() {
		for _, err := dir.NodePID(node.Name); err != nil; _, err = dir.NodePID(node.Name) {
			select {
			case <-s.done:
				return errors.New("the supervisor ended")
			case <-ctx.Done():
				return errors.Join(ctx.Err(), err)
			case <-time.After(50 * time.Millisecond):
			}
		}
	}
	return nil
}

// Detach lets the cluster outlive this process.
func (s *Supervisor) Detach() error {
	_, err := s.lifeline.Write([]byte{1})
	return err
}

// Kill cuts the power and waits until no process is left. Disks and cgroups remain for Sweep.
func (s *Supervisor) Kill() {
	_ = s.cmd.Process.Kill()
	<-s.done
	_ = s.lifeline.Close()
}

// Sweep removes what a cluster left. Its supervisor must be dead, or be the caller.
func (d Dir) Sweep() error {
	sockets, _ := filepath.Glob(d.Path("ssh", "*"))
	for _, socket := range sockets {
		// A master whose node is gone has often left already.
		_ = host.Run(context.Background(), "ssh", "-F", "/dev/null", "-S", socket, "-O", "exit", "node")
	}
	// With no readable plan, no supervisor ran, so there are no cgroups.
	plan, _ := d.Plan()
	for _, g := range plan.Cgroups {
		if err := removeCgroup(g.Dir); err != nil {
			return err
		}
	}
	return os.RemoveAll(string(d))
}
