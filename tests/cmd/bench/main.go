// Command bench runs the same jobs with kuberefit, with bare kubeadm and with Kubespray, each on a fresh lab cluster.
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
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := bench(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func bench(ctx context.Context) error {
	var spray kubespray
	out := flag.String("out", "bench", "the `directory` of the results; those of jobs that are not run again stay")
	only := flag.String("only", "", "a `regexp` that selects among tool/job")
	runs := flag.Int("runs", 3, "how many `times` each job is run, but for Kubespray's")
	flag.StringVar(&spray.checkout, "kubespray", "", "the `path` of a Kubespray checkout")
	flag.StringVar(&spray.playbook, "kubespray-ansible", "", "the `path` of an ansible-playbook that has Kubespray's requirements")
	flag.Parse()
	selects, err := regexp.Compile(*only)
	if err := errors.Join(err, spray.validate(), os.MkdirAll(*out, 0o755)); err != nil {
		return err
	}

	tools := []tool{kuberefit(ours, nil), kuberefit(oursUngated, variables{"refit_health_waive": "all"}), bareKubeadm(), spray.tool()}
	var failures []error
	for _, t := range tools {
		for _, j := range jobs {
			if name := t.name + "/" + j.name; t.does(j) && selects.MatchString(name) && ctx.Err() == nil {
				fmt.Println("==>", name)
				if err := measureMedian(ctx, t, j, *out, map[bool]int{false: max(1, *runs), true: 1}[t.name == "kubespray"]); err != nil {
					failures = append(failures, fmt.Errorf("%s: %w", name, err))
				}
			}
		}
	}
	return errors.Join(append(failures, report(tools, *out))...)
}
