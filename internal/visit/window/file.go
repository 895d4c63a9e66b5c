package window

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
)

const (
	format       = 1
	pollInterval = 100 * time.Millisecond
)

// File holds a run's queue on the host that makes its API calls. Each run has its own, so a task that
// has outlived its controller cannot disturb the rerun.
type File string

// FileOf returns the file of a run.
func FileOf(run string) File { return File("/run/kuberefit/window-" + filepath.Base(run) + ".json") }

type stored struct {
	Format int `json:"version"`
	Queue
}

// Update changes the queue, while no other process does, and returns it.
func (f File) Update(change func(*Queue)) (Queue, error) {
	path := string(f)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return Queue{}, err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return Queue{}, err
	}
	defer dir.Close()
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX); err != nil {
		return Queue{}, fmt.Errorf("lock %s: %w", dir.Name(), err)
	}
	state, before, err := f.read()
	if err != nil {
		return Queue{}, err
	}
	change(&state.Queue)
	after, err := json.Marshal(state)
	if err == nil && !bytes.Equal(before, after) {
		err = hostfs.Write(path, after, 0o600)
	}
	return state.Queue, err
}

func (f File) read() (state stored, text []byte, err error) {
	text, err = os.ReadFile(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return stored{Format: format}, nil, nil
	}
	if err == nil && (json.Unmarshal(text, &state) != nil || state.Format != format) {
		err = fmt.Errorf("%s is damaged or from a newer kuberefit; run again, which starts a new one", f)
	}
	return state, text, err
}

// Await returns the queue once the worker is admitted, stopped or abandoned. The first in line also returns when nothing has
// happened for as long as its patience: only Ansible can tell whether the workers ahead have become unreachable.
func (f File) Await(ctx context.Context, ticket Ticket, patience time.Duration, abandoned func() bool) (Queue, error) {
	ended, since := -1, time.Now()
	because, end := await.Note(ctx, "its turn")
	defer end()
	for {
		state, _, err := f.read()
		q := state.Queue
		if now := q.Finished + len(q.Failed); now != ended {
			ended, since = now, time.Now()
		}
		first := len(q.Waiting) == 0 || q.Waiting[0].Rank >= ticket.Rank
		if err != nil || q.Admitted(ticket.Host) || q.Stopped(ticket) || abandoned() || first && time.Since(since) >= patience {
			return q, err
		}
		because(errors.New("it needs " + q.Obstacle(ticket)))
		select {
		case <-ctx.Done():
			return q, fmt.Errorf("stopped waiting for %s: %w", q.Obstacle(ticket), context.Cause(ctx))
		case <-time.After(pollInterval):
		}
	}
}

// Close removes the file and returns the queue. A turn that nobody ended is that of a host which became unreachable.
func (f File) Close() (Queue, error) {
	state, _, err := f.read()
	for _, ticket := range state.Active {
		state.Failed = append(state.Failed, ticket.Host)
	}
	return state.Queue, errors.Join(err, os.RemoveAll(string(f)))
}
