package machine

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kuberefit/kuberefit/tests/lab/internal/topology"
)

// lockFD is where the supervisor inherits the cluster lock.
const lockFD = 3

func supervise(dir Dir) error {
	syscall.CloseOnExec(lockFD)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	// Unlike a parent-death signal, the lifeline leaves the supervisor time to clean up.
	go func() {
		if n, _ := os.Stdin.Read(make([]byte, 1)); n == 0 {
			stop()
		}
	}()
	plan, err := dir.Plan()
	if err != nil {
		return err
	}
	// /proc is still the machine's, so this holds the id by which other processes know the supervisor.
	stat, err := os.ReadFile("/proc/self/stat")
	if err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(dir.Path("pid"), stat, 0o644), setUpHub(plan.Spec)); err != nil {
		return err
	}
	if err := serve(plan); err != nil {
		return err
	}
	g, running := errgroup.WithContext(ctx)
	for _, node := range plan.Spec.Machines() {
		g.Go(func() error { return keepRunning(running, dir, plan, node) })
	}
	err = g.Wait()
	if ctx.Err() != nil {
		return dir.Sweep()
	}
	return err
}

func serve(plan Plan) error {
	web, err := net.Listen("tcp", net.JoinHostPort(plan.Spec.HubIP(), "80"))
	if err != nil {
		return err
	}
	api, err := net.Listen("tcp", plan.Spec.LoadBalancer())
	if err != nil {
		return err
	}
	go func() {
		log.Print(http.Serve(web, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			log.Print(r.RemoteAddr, " ", r.Method, " ", r.URL)
			plan.Catalog.ServeHTTP(w, r)
		})))
	}()
	var backends []string
	for _, node := range plan.Spec.ControlPlaneNodes() {
		backends = append(backends, node.APIServer())
	}
	go func() { log.Print(newBalancer(backends).serve(api)) }()
	return nil
}

// keepRunning boots a node, and boots it again whenever it reboots.
func keepRunning(ctx context.Context, dir Dir, plan Plan, node topology.Node) error {
	for {
		state, err := runNode(ctx, dir, plan, node)
		if err != nil {
			return fmt.Errorf("%s: %w", node.Name, err)
		}
		log.Printf("%s stopped: %v", node.Name, state)
		// The kernel reports a reboot inside a PID namespace as SIGHUP. systemd exits by itself only to power off.
		status, _ := state.Sys().(syscall.WaitStatus)
		if status.Exited() && status.ExitStatus() != 0 {
			return fmt.Errorf("%s: %v", node.Name, state)
		}
		if status.Signal() != syscall.SIGHUP {
			<-ctx.Done()
			return nil
		}
		time.Sleep(time.Second)
	}
}

func runNode(ctx context.Context, dir Dir, plan Plan, node topology.Node) (*os.ProcessState, error) {
	cmd := exec.CommandContext(ctx, self, string(dir), node.Name)
	cmd.Args[0], cmd.Stdout, cmd.Stderr = nodeInitName, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC | syscall.CLONE_NEWPID | syscall.CLONE_NEWNET,
	}
	// The child waits until this closes.
	gate, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	err = plugIn(node, cmd.Process.Pid)
	for _, g := range plan.Cgroups {
		err = errors.Join(err, g.enter(node.Name, cmd.Process.Pid))
	}
	if err != nil {
		return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	_ = gate.Close()
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return nil, err
	}
	return cmd.ProcessState, nil
}
