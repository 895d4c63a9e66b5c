package await

import (
	"context"
	"slices"
	"sync"
)

// Waits has those that are under way, so that the operator can be told what takes so long.
type Waits struct {
	mutex sync.Mutex
	all   []*noted
}

type noted struct {
	what   string
	reason error
}

type waitsKey struct{}

// Track returns a context whose waits are noted.
func Track(ctx context.Context) (context.Context, *Waits) {
	waits := &Waits{}
	return context.WithValue(ctx, waitsKey{}, waits), waits
}

// Note enters a wait until end is called. It counts once it has been given a reason.
func Note(ctx context.Context, what string) (because func(error), end func()) {
	waits, tracked := ctx.Value(waitsKey{}).(*Waits)
	if !tracked {
		waits = &Waits{}
	}
	own := &noted{what: what}
	locked := func(change func()) {
		waits.mutex.Lock()
		defer waits.mutex.Unlock()
		change()
	}
	locked(func() { waits.all = append(waits.all, own) })
	return func(reason error) { locked(func() { own.reason = reason }) },
		func() {
			locked(func() { waits.all = slices.DeleteFunc(waits.all, func(n *noted) bool { return n == own }) })
		}
}

// Longest says what the oldest wait is for and why it goes on, or is "".
func (w *Waits) Longest() string {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, each := range w.all {
		if each.reason != nil {
			return "waiting for " + each.what + ": " + each.reason.Error()
		}
	}
	return ""
}
