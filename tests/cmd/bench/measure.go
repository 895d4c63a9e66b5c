package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/kuberefit/kuberefit/tests/lab"
)

// result is one tool's run of one job.
type result struct {
	Tool, Job    string
	Began, Ended time.Time
	// Failure says why the job was not done.
	Failure string
	Tasks   []task
	Seen    lab.Report
	Traffic lab.TrafficReport
}

// task is an Ansible task, or a command of the guides.
type task struct {
	Name string
	At   time.Time
}

func (r result) took() time.Duration { return r.Ended.Sub(r.Began) }

func resultPath(dir, tool, job string) string { return filepath.Join(dir, tool+"-"+job) }

// measureMedian stores the result of the run whose time is the median, with the log of the last. A failed run stands for all.
func measureMedian(ctx context.Context, t tool, j job, dir string, runs int) error {
	var all []result
	path := resultPath(dir, t.name, j.name)
	for range runs {
		r, err := measure(ctx, t, j, path+".log")
		if err != nil {
			return err
		}
		fmt.Printf("%.1f s, %d of %d requests failed. %s\n", r.took().Seconds(), len(r.Traffic.Failures), r.Traffic.Requests, r.Failure)
		if all = append(all, r); r.Failure != "" || t.name == ours && len(r.Traffic.Failures) > 0 {
			all = []result{r}
			break
		}
	}
	slices.SortFunc(all, func(a, b result) int { return cmp.Compare(a.took(), b.took()) })
	median := all[len(all)/2]
	text, err := json.Marshal(median)
	return errors.Join(err, os.WriteFile(path+".json", text, 0o644), os.WriteFile(path+".txt", []byte(median.profile()), 0o644))
}

// measure makes one run. A tool that fails at the job is a result too.
func measure(ctx context.Context, t tool, j job, logPath string) (r result, err error) {
	spec := lab.DefaultSpec()
	spec.ExtraEtcd, spec.From, spec.Via = []string{newEtcd}, cmp.Or(j.from, spec.From), j.via
	c, err := lab.Start(ctx, spec, nil)
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	command, err := t.prepare(ctx, c, j)
	if err != nil {
		return r, err
	}
	watcher, err := c.Watch(ctx)
	if err != nil {
		return r, err
	}
	traffic, err := c.SendTraffic(ctx)
	if err != nil {
		_, _ = watcher.Stop()
		return r, err
	}
	r = result{Tool: t.name, Job: j.name, Began: time.Now()}
	failure := r.follow(command, logPath)
	r.Ended = time.Now()
	// What a tool has set off still counts against it when it has returned, though not its time.
	settling, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	if failure = errors.Join(failure, c.WaitHealthy(settling), j.check(ctx, c)); failure != nil {
		r.Failure = failure.Error()
	}
	r.Traffic = traffic.Stop()
	r.Seen, err = watcher.Stop()
	return r, errors.Join(err, ctx.Err())
}

var taskHeading = regexp.MustCompile(`^(?:TASK|RUNNING HANDLER|STEP) \[(.*)\]`)

// follow runs the command, keeps its output and notes when each task began.
func (r *result) follow(command *exec.Cmd, logPath string) error {
	log, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	// Kubespray's configuration hides the tasks that every host skips.
	command.Env = append(command.Env, "ANSIBLE_DISPLAY_SKIPPED_HOSTS=true", "ANSIBLE_NOCOLOR=true")
	output, err := command.StdoutPipe()
	if command.Stderr = log; err == nil {
		err = command.Start()
	}
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(output)
	for lines.Buffer(nil, 1<<26); lines.Scan(); {
		if heading := taskHeading.FindStringSubmatch(lines.Text()); heading != nil {
			r.Tasks = append(r.Tasks, task{heading[1], time.Now()})
		}
		_, _ = fmt.Fprintln(log, lines.Text())
	}
	return errors.Join(lines.Err(), command.Wait())
}
