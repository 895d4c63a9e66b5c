// Command scale measures the playbook and the planner on a large fleet of simulated workers.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"syscall"

	"github.com/kuberefit/kuberefit/tests/fleet"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := scale(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "scale:", err)
		os.Exit(1)
	}
}

func scale(ctx context.Context) (err error) {
	if os.Args[0] == meterName {
		return meter(ctx, os.Args[1:])
	}
	only := flag.String("only", "", "a `regexp` that selects among the jobs idle, window and plan")
	flag.Parse()
	selects, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	f, err := fleet.Start(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	fmt.Println("The workers are simulated. The API server, etcd, Ansible and the modules on the control-plane node are real.")
	// The last leaves the cluster without a scheduler.
	for _, job := range []struct {
		name  string
		run   func(context.Context, *fleet.Fleet, int) error
		sizes []int
	}{{"idle", idle, []int{50, 500}}, {"window", window, []int{200}}, {"plan", plan, []int{500, 5000}}} {
		for _, size := range job.sizes {
			if selects.MatchString(job.name) {
				if err := job.run(ctx, f, size); err != nil {
					return fmt.Errorf("%s with %d workers: %w", job.name, size, err)
				}
			}
		}
	}
	return nil
}
