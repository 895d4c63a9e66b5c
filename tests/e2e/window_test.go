//go:build lab

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/tests/fleet"
)

func dueWorkers(count int, edit func(int, *fleet.Worker)) []fleet.Worker {
	workers := make([]fleet.Worker, count)
	for i := range workers {
		workers[i] = fleet.Worker{Name: fmt.Sprintf("sim-%02d", i), Zone: fmt.Sprint("zone-", i%3), Due: true, Pods: 1, GraceSeconds: 3}
		if edit != nil {
			edit(i, &workers[i])
		}
	}
	return workers
}

func anyWorker(fleet.Worker) bool { return true }

// TestFaultsInTheWindow has simulated workers, with the real Ansible and API server.
func TestFaultsInTheWindow(t *testing.T) {
	f, err := fleet.Start(t.Context(), t.Logf)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, f.Close()) })
	// run leaves the workers as they are when it is given none.
	run := func(t *testing.T, workers []fleet.Worker, variables vars, args ...string) (string, error) {
		if workers != nil {
			require.NoError(t, f.Set(t.Context(), workers))
		}
		cluster{f.Cluster, t}.set(variables)
		output, err := f.Playbook(t.Context(), append([]string{"--forks=8"}, args...)...).CombinedOutput()
		return string(output), err
	}
	started := func() (names []string) {
		for _, turn := range f.Turns() {
			names = append(names, turn.Name)
		}
		return names
	}
	pending := func(t *testing.T) int {
		return strings.Count(cluster{f.Cluster, t}.kubectl("get nodes -o 'jsonpath={..taints}'"), "kuberefit.io/pending")
	}

	t.Run("no limit is exceeded, and a slow drain holds nobody up", func(t *testing.T) {
		workers := dueWorkers(14, func(i int, w *fleet.Worker) {
			w.Group, w.Budget = map[int]string{1: "storage", 2: "storage", 3: "storage"}[i], map[int]string{4: "db", 5: "db", 6: "db"}[i]
		})
		workers[12].GraceSeconds, workers[13].Due = 25, false
		text, err := run(t, workers, vars{"refit_window": 4, "refit_window_per_zone": 2, "refit_window_per_group": vars{"storage": 1}})
		require.NoError(t, err, text)
		assert.NotContains(t, text, "WARNING")
		turns := f.Turns()
		require.Len(t, turns, 13)
		assert.Equal(t, 4, fleet.MostAtOnce(turns, anyWorker))
		for _, worker := range workers[:3] {
			assert.LessOrEqual(t, fleet.MostAtOnce(turns, func(w fleet.Worker) bool { return w.Zone == worker.Zone }), 2)
		}
		assert.Equal(t, 1, fleet.MostAtOnce(turns, func(w fleet.Worker) bool { return w.Group == "storage" }))
		assert.Equal(t, 1, fleet.MostAtOnce(turns, func(w fleet.Worker) bool { return w.Budget == "db" }))
		assert.Equal(t, "sim-00", turns[0].Name)
		assert.True(t, turns[0].Until.Before(turns[1].From), "the canary goes alone")
		assert.Contains(t, started()[:5], "sim-12", "the longest drain starts early")
		assert.Equal(t, 1, f.Calls("sim-13"), "a worker with nothing to do")
		assert.Zero(t, pending(t))
	})

	t.Run("a failed canary is never tolerated", func(t *testing.T) {
		workers := dueWorkers(4, nil)
		workers[0].Fault = fleet.Fails
		text, err := run(t, workers, vars{"serial": 10, "refit_failure_tolerance": 2}, "--forks=2")
		require.Error(t, err, text)
		assert.Contains(t, text, "the window is 3 workers, yet Ansible has 2 forks")
		assert.Regexp(t, `sim-00 .* failed=1`, text)
		assert.Equal(t, []string{"sim-00"}, started())
		assert.Equal(t, 3, pending(t))
	})

	t.Run("past the tolerance none starts, those under way finish, and a rerun does the rest", func(t *testing.T) {
		workers := dueWorkers(8, nil)
		workers[1].GraceSeconds, workers[2].Fault, workers[4].Fault = 20, fleet.Fails, fleet.Vanishes
		for i := range workers {
			workers[i].Zone = "one"
		}
		text, err := run(t, workers, vars{"refit_window": 2, "refit_failure_tolerance": 1})
		require.Error(t, err, text)
		assert.Contains(t, text, "The run did not finish on sim-02, sim-04;")
		assert.ElementsMatch(t, []string{"sim-00", "sim-01", "sim-02", "sim-03", "sim-04"}, started())
		assert.Contains(t, cluster{f.Cluster, t}.try("-n kube-system get lease kuberefit"), "NotFound")

		f.Repair()
		text, err = run(t, nil, vars{"refit_window": 3})
		require.NoError(t, err, text)
		for _, turn := range f.Turns() {
			assert.NotZero(t, turn.Until, turn.Name)
		}
		assert.Len(t, f.Turns(), 8)
		assert.Zero(t, pending(t))
	})

	t.Run("the only worker under way vanishes", func(t *testing.T) {
		workers := dueWorkers(3, nil)
		workers[1].Fault = fleet.Vanishes
		text, err := run(t, workers, vars{"refit_window": 1})
		require.Error(t, err, text)
		assert.Contains(t, text, "The run did not finish on sim-01;")
		assert.Equal(t, []string{"sim-00", "sim-01"}, started())

		// Taints that no drain will lift go with the next run.
		require.Equal(t, 1, pending(t))
		text, err = run(t, nil, vars{"refit_prefer_done_nodes": false}, "--limit=sim-02", "--tags=node-label")
		require.NoError(t, err, text)
		assert.Zero(t, pending(t))
	})

	t.Run("prompts and pauses", func(t *testing.T) {
		hook := filepath.Join(t.TempDir(), "hook.yml")
		write(t, hook, "- ansible.builtin.pause: {seconds: 1}\n")
		for name, variables := range map[string]vars{"upgrade_node_confirm": {"upgrade_node_confirm": true}, hook: {"refit_hooks_before_drain": hook}} {
			text, err := run(t, dueWorkers(3, func(_ int, w *fleet.Worker) { w.GraceSeconds = 1 }), with(variables, vars{"refit_window": 3}))
			require.NoError(t, err, text)
			assert.Contains(t, text, "one at a time, since "+name+" needs Ansible's linear strategy")
			assert.Contains(t, text, "sim-02 (worker 3 of 3): ")
			assert.Equal(t, 1, fleet.MostAtOnce(f.Turns(), anyWorker))
		}
		text, err := run(t, dueWorkers(3, nil), vars{"refit_window": 3, "refit_canary": false, "upgrade_node_pause_seconds": 1})
		require.NoError(t, err, text)
		assert.Contains(t, text, "pause; drain)")
		assert.Equal(t, 3, fleet.MostAtOnce(f.Turns(), anyWorker))
	})

	t.Run("an operator's own SSH socket is kept", func(t *testing.T) {
		t.Setenv("ANSIBLE_SSH_CONTROL_PATH", "%(directory)s/own-%%h")
		text, err := run(t, dueWorkers(3, nil), vars{"refit_window": 3}, "-vvv", "--forks=12")
		require.NoError(t, err, text[max(0, len(text)-20000):])
		sockets := regexp.MustCompile(`ControlPath="[^"]*"`).FindAllString(text, -1)
		require.NotEmpty(t, sockets)
		assert.Empty(t, slices.DeleteFunc(sockets, func(socket string) bool { return strings.HasSuffix(socket, `/own-%h"`) }))
	})

	t.Run("a worker's work does not grow with the cluster", func(t *testing.T) {
		// added returns the requests and the task results that two more due workers bring.
		added := func(size int) (requests, results int) {
			for _, due := range []int{2, 4} {
				workers := dueWorkers(size, func(i int, w *fleet.Worker) { w.Due, w.Pods = i < due, 0 })
				before, errBefore := f.Requests(t.Context())
				text, err := run(t, workers, vars{"refit_window": 1}, "--limit=sim-00,sim-01,sim-02,sim-03")
				require.NoError(t, err, text)
				after, errAfter := f.Requests(t.Context())
				require.NoError(t, errors.Join(errBefore, errAfter))
				requests, results = after-before-requests, strings.Count(text, ": [sim-")-results
			}
			return requests, results
		}
		fewRequests, fewResults := added(10)
		requests, results := added(1500)
		t.Logf("for each worker: %d and %d API requests, %d and %d task results", fewRequests/2, requests/2, fewResults/2, results/2)
		assert.Equal(t, fewResults, results)
		assert.Positive(t, fewRequests)
		assert.InDelta(t, fewRequests, requests, 8, "only the renewals of the lock depend on time")
	})
}

// TestEveryAnsibleInTheWindow has simulated workers: one fails, one pauses, and there are forks enough for two connections.
func TestEveryAnsibleInTheWindow(t *testing.T) {
	f, err := fleet.Start(t.Context(), t.Logf)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, f.Close()) })
	write(t, filepath.Join(f.Inventory(), "host_vars", "sim-03.yml"), "upgrade_node_pause_seconds: 1\n")
	for _, program := range installedAnsibles(t) {
		t.Run(ansibleRelease(program), func(t *testing.T) {
			t.Setenv("PATH", filepath.Dir(program)+":"+os.Getenv("PATH"))
			workers := dueWorkers(5, nil)
			workers[2].Fault = fleet.Fails
			require.NoError(t, f.Set(t.Context(), workers))
			output, err := f.Playbook(t.Context(), "-vvv", "--forks=12", "-e", "refit_window=2 refit_failure_tolerance=1").CombinedOutput()
			text := string(output)
			require.Error(t, err)
			assert.Contains(t, text, "ansible-playbook [core "+ansibleRelease(program)+"]")
			assert.Contains(t, text[max(0, len(text)-20000):], "The run did not finish on sim-02;")
			assert.Regexp(t, `ControlPath="[^"]*/\w+-1"`, text)
			assert.NotContains(t, text, "DEPRECATION")
			assert.Equal(t, 2, fleet.MostAtOnce(slices.DeleteFunc(f.Turns(), func(turn fleet.Turn) bool { return turn.Fault != 0 }), anyWorker))
		})
	}
}
