package lab

import (
	"context"
	"errors"
	"math"
	"sync"
)

// Watcher records what happens to a cluster, from outside the code under test.
type Watcher struct {
	cancel context.CancelFunc
	done   sync.WaitGroup
	procs  *procWatch
	api    *apiWatch
	pods   *podWatch
}

// Watch starts a watcher, which runs until Stop. What is already running does not count as started.
func (c *Cluster) Watch(ctx context.Context) (*Watcher, error) {
	a, err := c.api()
	if err != nil {
		return nil, err
	}
	w := &Watcher{procs: newProcWatch(c), api: &apiWatch{api: a}, pods: &podWatch{api: a, fewest: math.MaxInt}}
	if err := w.pods.list(ctx); err != nil {
		return nil, err
	}
	w.procs.sample(true)
	ctx, w.cancel = context.WithCancel(context.WithoutCancel(ctx))
	for _, run := range []func(context.Context){w.procs.run, w.api.run, w.pods.run} {
		w.done.Go(func() { run(ctx) })
	}
	return w, nil
}

// Stop ends the watch. An error means that a version could not be read, so Skews may lack something.
// Calling it again gives the same result.
func (w *Watcher) Stop() (Report, error) {
	w.cancel()
	w.done.Wait()
	report := Report{
		Skews:             findSkews(w.procs.lives),
		Outages:           w.api.outages,
		MaxAPIServersDown: w.api.most,
		Evictions:         w.pods.evictions,
		MinWebReady:       w.pods.fewest,
	}
	var errs []error
	for _, l := range w.procs.lives {
		errs = append(errs, l.err)
		if !l.baseline {
			report.Started = append(report.Started, l.Started)
		}
	}
	return report, errors.Join(errs...)
}
