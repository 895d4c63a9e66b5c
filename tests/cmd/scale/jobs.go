package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/tests/fleet"
)

const forks = 20

func workers(count int, like fleet.Worker) []fleet.Worker {
	all := make([]fleet.Worker, count)
	for i := range all {
		all[i] = like
		all[i].Name, all[i].Zone = fmt.Sprintf("sim-%04d", i), fmt.Sprint("zone-", i%4)
	}
	return all
}

func idle(ctx context.Context, f *fleet.Fleet, size int) error {
	all := workers(size, fleet.Worker{})
	if err := f.Set(ctx, all); err != nil {
		return err
	}
	c, err := measure(ctx, f, f.Playbook(ctx, fmt.Sprint("--forks=", forks)))
	if err != nil || !strings.Contains(c.output, "Nothing to do.") {
		return errors.Join(err, errors.New("the run did not find the fleet up to date"))
	}
	calls := f.Calls(all[size-1].Name)
	play := filepath.Join(f.Inventory(), "..", "raw.yml")
	if err := os.WriteFile(play, []byte("- {hosts: simulated, gather_facts: false, tasks: [raw: 'true']}\n"), 0o644); err != nil {
		return err
	}
	raw, err := measure(ctx, f, f.Hub(ctx, "ansible-playbook", "-i", f.Inventory(), fmt.Sprint("--forks=", forks), play))
	fmt.Printf("No-change run on %d workers: %s, %d remote calls for each; %.2f times a play of one raw task, which takes %.1f s\n", size, c, calls, c.took.Seconds()/raw.took.Seconds(), raw.took.Seconds())
	return err
}

// window compares the rollout with a bound that no schedule can beat: the canary, and then the others' work spread evenly with no overhead.
func window(ctx context.Context, f *fleet.Fleet, size int) error {
	const limit, perZone, drainSeconds, restart = 20, 7, 15, 5 * time.Second
	all := workers(size, fleet.Worker{Due: true, Restart: restart, Pods: 1, GraceSeconds: drainSeconds})
	var others, longest time.Duration
	for i := range all[1:] {
		// One in each ten, in changing places, and one near the end.
		if n := i + 1; n%10 == (9+n/10*3)%10 {
			all[n].GraceSeconds *= 10
		}
		turn := time.Duration(all[i+1].GraceSeconds)*time.Second + restart
		others, longest = others+turn, max(longest, turn)
	}
	best := drainSeconds*time.Second + restart + max(others/limit, longest)
	if err := f.Set(ctx, all); err != nil {
		return err
	}
	// The forks beyond the window keep the next workers ready to start.
	c, err := measure(ctx, f, f.Playbook(ctx, fmt.Sprint("--forks=", limit+10), "-e", fmt.Sprintf("refit_window=%d refit_window_per_zone=%d", limit, perZone)))
	turns := f.Turns()
	if err != nil || len(turns) != size {
		return errors.Join(err, fmt.Errorf("%d workers took a turn", len(turns)))
	}
	var took, overhead time.Duration
	inZone := 0
	for _, turn := range turns {
		took = max(took, turn.Until.Sub(turns[0].From))
		overhead += turn.Until.Sub(turn.From) - time.Duration(turn.GraceSeconds)*time.Second - restart
		inZone = max(inZone, fleet.MostAtOnce(turns, func(w fleet.Worker) bool { return w.Zone == turn.Zone }))
	}
	fmt.Printf("Window of %d over %d workers: %.1f s from the first cordon to the last uncordon, %.1f%% over the bound of %.1f s; at most %d at once, %d in a zone (limit %d). "+
		"Ansible keeps a node cordoned %.1f s longer than its work takes. The whole run: %s\n",
		limit, size, took.Seconds(), 100*(took.Seconds()/best.Seconds()-1), best.Seconds(), fleet.MostAtOnce(turns, func(fleet.Worker) bool { return true }), inZone, perZone,
		overhead.Seconds()/float64(size), c)
	return nil
}

// plan calls the module itself, on the control-plane node, with every worker due for a drain.
func plan(ctx context.Context, f *fleet.Fleet, size int) error {
	const podsEach = 30
	all := workers(size, fleet.Worker{Due: true, Pods: podsEach, GraceSeconds: 30})
	if err := errors.Join(f.Set(ctx, all[:1]), f.Playbook(ctx, "--check", "--limit=simulated").Run()); err != nil {
		return fmt.Errorf("observing one worker: %w", err)
	}
	var observations []string
	for i := range all {
		all[i].Budget = fmt.Sprint("budget-", i/10)
		var answer struct{ Observation json.RawMessage }
		if err := json.Unmarshal([]byte(f.Observation(all[i])), &answer); err != nil {
			return err
		}
		observations = append(observations, string(answer.Observation))
	}
	// The scheduler would take one of the cores to read the same pods.
	_, errStop := f.Exec(ctx, "cp1", "rm", "-f", "/etc/kubernetes/manifests/kube-scheduler.yaml")
	options, err := json.Marshal(map[string]any{"observations": observations, "limited": true})
	if err := errors.Join(errStop, err, f.Set(ctx, all)); err != nil {
		return err
	}
	command := f.Command(ctx, "cp1", "sh", "-c", "exec /var/lib/kuberefit/modules/0/* - cluster_plan")
	command.Stdin = bytes.NewReader(options)
	c, err := measure(ctx, f, command)
	var answer struct {
		Stop   string
		Rounds []struct{ Visits []json.RawMessage }
	}
	err = errors.Join(err, json.Unmarshal([]byte(c.output), &answer))
	if err != nil || !slices.ContainsFunc(answer.Rounds, func(round struct{ Visits []json.RawMessage }) bool { return len(round.Visits) == size }) {
		return errors.Join(err, fmt.Errorf("no round of the plan has all workers. %s", answer.Stop))
	}
	fmt.Printf("Plan for %d nodes and %d pods: %s\n", size, size*podsEach, c)
	return nil
}
