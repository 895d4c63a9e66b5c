package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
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

// measure stores a result. A tool that fails at the job is a result too.
func measure(ctx context.Context, t tool, j job, dir string) (err error) {
	spec := lab.DefaultSpec()
	spec.ExtraEtcd = []string{newEtcd}
	c, err := lab.Start(ctx, spec, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	command, err := t.prepare(ctx, c, j)
	if err != nil {
		return err
	}
	watcher, err := c.Watch(ctx)
	if err != nil {
		return err
	}
	traffic, err := c.SendTraffic(ctx)
	if err != nil {
		_, _ = watcher.Stop()
		return err
	}
	r, path := result{Tool: t.name, Job: j.name, Began: time.Now()}, resultPath(dir, t.name, j.name)
	failure := r.follow(command, path+".log")
	r.Ended = time.Now()
	// What a tool has set off still counts against it when it has returned, though not its time.
	settling, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	if failure = errors.Join(failure, c.WaitHealthy(settling), j.check(ctx, c)); failure != nil {
		r.Failure = failure.Error()
	}
	r.Traffic = traffic.Stop()
	if r.Seen, err = watcher.Stop(); err != nil || ctx.Err() != nil {
		return errors.Join(err, ctx.Err())
	}
	fmt.Printf("%.1f s, %d of %d requests failed. %s\n", r.took().Seconds(), len(r.Traffic.Failures), r.Traffic.Requests, r.Failure)
	text, err := json.Marshal(r)
	return errors.Join(err, os.WriteFile(path+".json", text, 0o644), os.WriteFile(path+".txt", []byte(r.profile()), 0o644))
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
