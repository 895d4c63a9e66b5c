package staticpod

import (
	"context"
	"slices"
	"time"
)

// restartLag is how long a kubelet takes to restart a process that it does not hold back.
const restartLag = 2 * time.Second

// awaitOtherPods waits for the controllers that were not restarted with their API server. One that held a lease
// exits when it has been unable to renew it, which it may only find out now.
func (p *Pods) awaitOtherPods(ctx context.Context, present Set, restarted []string) error {
	var untouched []string
	for _, component := range []string{ControllerManager, Scheduler} {
		if slices.Contains(restarted, APIServer) && !slices.Contains(restarted, component) && present[component] != nil {
			untouched = append(untouched, component)
		}
	}
	_ = concurrently(untouched, func(component string) error {
		p.awaitRenewal(ctx, present[APIServer], component, p.apiServerStarted)
		return nil
	})
	// The kubelet's back-off doubles with each exit, up to five minutes. A new pod has none.
	held, others := Set{}, []*Manifest(nil)
	for _, component := range untouched {
		if m := present[component]; p.heldBack(ctx, m) {
			held[component] = m
		} else {
			others = append(others, m)
		}
	}
	if _, err := p.restartInOrder(ctx, present, held); err != nil {
		return err
	}
	return p.Await(ctx, others...)
}

// heldBack reports whether a process has exited and the kubelet is in no hurry to restart it.
func (p *Pods) heldBack(ctx context.Context, m *Manifest) bool {
	starts, err := p.starts(ctx, m)
	if err != nil || len(starts) == 0 || !starts[0].Exited {
		return false
	}
	details, err := p.Runtime.Inspect(ctx, starts[0].ID)
	if err != nil {
		return false
	}
	time.Sleep(min(restartLag, time.Until(details.Finished.Add(restartLag))))
	later, err := p.starts(ctx, m)
	return err == nil && len(later) > 0 && later[0].ID == starts[0].ID
}
