// Package history keeps the cluster's list of runs. Whoever writes it holds the cluster's lock.
package history

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/pkg/version"
)

const (
	configMap, key = "kuberefit-history", "runs.json"
	format         = 1
	// Kept is how many runs the list has at most.
	Kept = 50
)

// The outcomes.
const (
	Running     = "running"
	Done        = "done"
	Failed      = "failed"
	RolledBack  = "failed and rolled back"
	Stopped     = "stopped"
	Interrupted = "interrupted"
	Abandoned   = "abandoned"
	Restored    = "restored"
)

// Actor is who started a run, and with what.
type Actor struct {
	User      string `json:"user"`
	Machine   string `json:"machine"`
	Kuberefit string `json:"kuberefit"`
}

func (a Actor) String() string { return a.User + " on " + a.Machine }

// Run is one entry. It is a stored format.
type Run struct {
	ID string `json:"id"`
	// Change is the id of the first of the runs that work on the same change.
	Change  string    `json:"change"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	Actor
	// From and Reached are the cluster's version before and after, and To is the one that was wanted.
	From    version.Version `json:"from"`
	To      version.Version `json:"to"`
	Reached version.Version `json:"reached,omitzero"`
	// Variables has names only, since a value may be a secret.
	Variables []string `json:"variables,omitempty"`
	Outcome   string   `json:"outcome"`
	// FailedOn names hosts, and not the cause, whose text may quote a setting.
	FailedOn []string `json:"failed_on,omitempty"`
	Backup   string   `json:"backup,omitempty"`
	// OnlyData is true of a restore that left the hosts' versions as they were.
	OnlyData bool `json:"only_data,omitempty"`
}

// Unfinished reports whether the run has left its change to another.
func (r Run) Unfinished() bool { return r.ID != "" && r.Outcome != Done && r.Outcome != Restored }

// Runs is the list, oldest first.
type Runs []Run

// Last returns the latest, or a zero one.
func (all Runs) Last() Run {
	if len(all) == 0 {
		return Run{}
	}
	return all[len(all)-1]
}

// With returns the list with a run added or replaced. Any other that has not ended never will.
func (all Runs) With(run Run) Runs {
	all = slices.DeleteFunc(slices.Clone(all), func(known Run) bool { return known.ID == run.ID })
	for i := range all {
		if all[i].Outcome == Running {
			all[i].Outcome = Interrupted
		}
	}
	if run.Change == "" {
		run.Change = run.ID
	}
	return append(all[max(0, len(all)+1-Kept):], run)
}

type stored struct {
	Format int  `json:"version"`
	Runs   Runs `json:"runs"`
}

// Read returns none for a cluster that has no list yet.
func Read(ctx context.Context, client *kube.Client) (Runs, error) {
	text, err := cluster.ReadKey(ctx, client, configMap, key)
	var list stored
	if err == nil && text != "" && (json.Unmarshal([]byte(text), &list) != nil || list.Format != format) {
		return nil, fmt.Errorf("the ConfigMap kube-system/%s is damaged or from a newer kuberefit; use that release, or delete the ConfigMap", configMap)
	}
	return list.Runs, err
}

// Write replaces the cluster's list.
func (all Runs) Write(ctx context.Context, client *kube.Client) error {
	text, err := json.MarshalIndent(stored{format, all}, "", "  ")
	if err != nil {
		return err
	}
	return cluster.WriteKey(ctx, client, configMap, key, string(text))
}

// Record adds a run to the cluster's list, or replaces it there. One that is not running ends now.
func Record(ctx context.Context, client *kube.Client, run Run) error {
	all, err := Read(ctx, client)
	if err == nil && run.Outcome != Running {
		run.Ended = time.Now().UTC().Truncate(time.Second)
		_, run.Reached, err = cluster.ReadKubeadmConfig(ctx, client)
	}
	if err != nil {
		return err
	}
	return all.With(run).Write(ctx, client)
}
