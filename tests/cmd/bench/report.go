package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/tests/lab"
)

// report prints the table of every result in a directory, and writes it and the upgrade's timeline there.
func report(tools []tool, dir string) error {
	rows := []string{
		"| Job | Tool | Seconds | Times ours | Tasks | Starts: API server, etcd, other | Evictions | Failed requests | Seconds unavailable: cp1, cp2, cp3 |",
		"|---|---|---|---|---|---|---|---|---|",
	}
	var upgrades []result
	for _, j := range jobs {
		var own time.Duration
		for _, t := range tools {
			var r result
			text, err := os.ReadFile(resultPath(dir, t.name, j.name) + ".json")
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err := errors.Join(err, json.Unmarshal(text, &r)); err != nil {
				return err
			}
			if t.name == ours && r.Failure == "" {
				own = r.took()
			}
			if rows = append(rows, r.row(j.title, own)); j.name == "upgrade" {
				upgrades = append(upgrades, r)
			}
		}
	}
	table := strings.Join(rows, "\n") + "\n"
	fmt.Print(table)
	return errors.Join(os.WriteFile(filepath.Join(dir, "results.md"), []byte(table), 0o644), os.WriteFile(filepath.Join(dir, "timeline.svg"), timeline(upgrades), 0o644))
}

func (r result) row(title string, own time.Duration) string {
	seconds, ratio := fmt.Sprintf("%.1f", r.took().Seconds()), ""
	if r.Failure != "" {
		seconds = "fails after " + seconds
	} else if own > 0 && r.Tool != ours {
		ratio = fmt.Sprintf("%.1f", r.took().Seconds()/own.Seconds())
	}
	starts := map[string]int{}
	for _, start := range r.Seen.Started {
		starts[start.Program]++
	}
	var unavailable []string
	for _, node := range lab.DefaultSpec().ControlPlaneNodes() {
		var total time.Duration
		for _, absence := range r.Seen.Absences(node.Name) {
			total += absence.Until.Sub(absence.From)
		}
		unavailable = append(unavailable, fmt.Sprintf("%.0f", total.Seconds()))
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %d | %d, %d, %d | %d | %d of %d | %s |", title, r.Tool, seconds, ratio, len(r.Tasks),
		starts[lab.APIServer], starts[lab.Etcd], len(r.Seen.Started)-starts[lab.APIServer]-starts[lab.Etcd],
		len(r.Seen.Evictions), len(r.Traffic.Failures), r.Traffic.Requests, strings.Join(unavailable, ", "))
}

// profile puts the tasks that took any time, the failed requests and what the watcher saw in one order.
func (r result) profile() string {
	const noticeable = 300 * time.Millisecond
	lines := strings.Split(r.Seen.String(), "\n")[1:]
	add := func(at time.Time, text string) { lines = append(lines, at.Format("15:04:05.0 ")+text) }
	tasks := slices.Concat([]task{{"start-up", r.Began}}, r.Tasks, []task{{At: r.Ended}})
	for i, each := range tasks[:len(tasks)-1] {
		if took := tasks[i+1].At.Sub(each.At); took >= noticeable {
			add(each.At, fmt.Sprintf("%.1f s: %s", took.Seconds(), each.Name))
		}
	}
	for _, failure := range r.Traffic.Failures {
		add(failure.At, "FAILED "+failure.Reason)
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n") + "\n"
}
