package lab

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"sync"
	"time"
)

const (
	apiInterval = 250 * time.Millisecond
	// etcdPatience is that of kubeadm's readiness probe. When etcd's leadership moves, every server may fail one check.
	etcdPatience = 3 * time.Second
)

// apiWatch asks all API servers at once whether they are ready, round after round.
type apiWatch struct {
	api     *api
	most    int
	outages []Outage
	// previous is the last round's failures.
	previous map[string]string
	// failingSince has the start of each of them.
	failingSince map[string]time.Time
}

func (w *apiWatch) run(ctx context.Context) {
	for tick := time.Tick(apiInterval); ; <-tick {
		asked, down := time.Now(), map[string]string{}
		var mu sync.Mutex
		var round sync.WaitGroup
		for node := range w.api.servers {
			round.Go(func() {
				if err := w.api.ready(ctx, node); err != nil {
					mu.Lock()
					defer mu.Unlock()
					down[node] = briefReason(err)
				}
			})
		}
		round.Wait()
		if ctx.Err() != nil {
			return
		}
		w.record(asked, time.Now(), down)
	}
}

func (w *apiWatch) record(asked, answered time.Time, down map[string]string) {
	if len(down) > 0 {
		if !maps.EqualFunc(down, w.previous, func(_, _ string) bool { return true }) {
			w.outages = append(w.outages, Outage{From: asked, Reasons: down})
		}
		w.outages[len(w.outages)-1].Until = answered
	}
	count, since := 0, map[string]time.Time{}
	for node, reason := range down {
		since[node] = cmp.Or(w.failingSince[node], asked)
		if !onlyEtcd.MatchString(reason) || answered.Sub(since[node]) >= etcdPatience {
			count++
		}
	}
	w.most, w.previous, w.failingSince = max(w.most, count), down, since
}

var (
	failedCheck = regexp.MustCompile(`\[-\]\S+`)
	onlyEtcd    = regexp.MustCompile(`^(\[-\]etcd(-readiness)? ?)+$`)
)

// briefReason keeps only the failed checks of /readyz's long answer.
func briefReason(err error) string {
	if failed := failedCheck.FindAllString(err.Error(), -1); failed != nil {
		return strings.Join(failed, " ")
	}
	return fmt.Sprintf("%.200s", err)
}
