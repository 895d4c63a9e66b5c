// Package health records what works before a change, and requires it afterwards.
package health

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/await"
)

const (
	// A check gets recordPatience to show that it works before a change. Afterwards it gets quickPatience, unless it has its own.
	recordPatience = 3 * time.Second
	quickPatience  = 30 * time.Second
	attemptLimit   = 5 * time.Second
	interval       = 100 * time.Millisecond
	// secondLook is the time between the two passes.
	secondLook = 250 * time.Millisecond
)

// Check is one thing that may work.
type Check struct {
	// Name is how a variable waives it. What names it in a sentence, and Look is a command that shows more.
	Name, What, Look string
	Patience         time.Duration
	// Run may return [await.Abort] for what will not pass by waiting.
	Run func(context.Context) error
}

func (c Check) await(ctx context.Context, limit time.Duration) error {
	// The longer the wait, the more the check reads, and the less a moment matters.
	return await.Every(ctx, min(max(interval, c.Patience/1000), time.Second), limit, c.What, c.attempt)
}

func (c Check) attempt(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, attemptLimit)
	defer cancel()
	return c.Run(ctx)
}

// Rules are the operator's.
type Rules struct {
	// Watch names workloads as namespace/kind/name. Waive has names of checks and patterns for namespace/name, or "all".
	Watch []string `json:"refit_health_watch,omitempty"`
	Waive []string `json:"refit_health_waive,omitempty"`
}

// Names are those of the checks.
var Names = []string{"pods", "new-pod", "dns", "logs", "service", "tokens", "kubelet-identity", "secrets", "aggregated-apis", "admission", "virtual-ip", "controllers", "workloads"}

// CheckSpelling finds one that would watch or waive nothing.
func (r Rules) CheckSpelling() error {
	for _, name := range r.Watch {
		if workloadPath(name) == "" {
			return fmt.Errorf("refit_health_watch has %q; write namespace/kind/name, where the kind is deployment, statefulset or daemonset", name)
		}
	}
	for _, pattern := range r.Waive {
		if _, err := path.Match(pattern, ""); err != nil || strings.Count(pattern, "/") != 1 && pattern != "all" && !slices.Contains(Names, pattern) {
			return fmt.Errorf("refit_health_waive has %q; write a pattern for namespace/name such as ci/*, or one of all, %s", pattern, strings.Join(Names, ", "))
		}
	}
	return nil
}

// Waives reports whether a check, or a pod or workload as namespace/name, is not to count.
func (r Rules) Waives(name string) bool {
	return slices.ContainsFunc(r.Waive, func(pattern string) bool {
		matches, _ := path.Match(pattern, name)
		return matches || pattern == "all"
	})
}

// Gate holds the checks that passed before a change. A nil Gate has none.
type Gate struct {
	Rules
	// Node is where the change is. Timeout bounds the wait for pods.
	Node    string
	Timeout time.Duration
	Warn    func(format string, args ...any)

	Change Change

	recording sync.WaitGroup
	mutex     sync.Mutex
	// chains are independent of each other. Within one, a check is only tried once the one before it passes.
	chains   [][]Check
	cleanUps []func(context.Context)
	// ready are the pods that are required.
	ready []corev1.Pod
}

// record runs in the background, since the change has preparations of its own.
func (g *Gate) record(work func() []Check) {
	g.recording.Go(func() {
		chain := work()
		g.mutex.Lock()
		defer g.mutex.Unlock()
		g.chains = append(g.chains, chain)
	})
}

// works tries a check before the change.
func (g *Gate) works(ctx context.Context, c Check, limit time.Duration) bool {
	return g.worksWithin(ctx, c, min(limit, g.Timeout))
}

func (g *Gate) worksWithin(ctx context.Context, c Check, limit time.Duration) bool {
	if g.Waives(c.Name) {
		return false
	}
	err := c.await(ctx, limit)
	if err != nil {
		g.mutex.Lock()
		defer g.mutex.Unlock()
		g.Warn("A health check already fails before the change on %s, so it is not required afterwards: %v [%s]", g.Node, err, c.Name)
	}
	return err == nil
}

// Keep requires each of these afterwards, if it passes now.
func (g *Gate) Keep(ctx context.Context, checks ...Check) {
	for _, check := range checks {
		g.record(func() []Check { return g.working(ctx, check) })
	}
}

func (g *Gate) working(ctx context.Context, checks ...Check) []Check {
	return slices.DeleteFunc(checks, func(c Check) bool { return !g.works(ctx, c, recordPatience) })
}

func (g *Gate) atClose(cleanUp func(context.Context)) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.cleanUps = append(g.cleanUps, cleanUp)
}

// Recorded returns when the change may begin.
func (g *Gate) Recorded() {
	if g != nil {
		g.recording.Wait()
	}
}

// Require returns nil once all that worked before has passed twice in a row.
func (g *Gate) Require(ctx context.Context) error {
	return g.RequireAfter(ctx, func() error { return nil })
}

// RequireAfter is [Gate.Require] beside another wait, which must end well before the second pass.
func (g *Gate) RequireAfter(ctx context.Context, wait func() error) error {
	if g == nil {
		return wait()
	}
	g.Recorded()
	// The first regression is enough to undo the change.
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	waited := make(chan struct{})
	var chains sync.WaitGroup
	for _, chain := range g.chains {
		chains.Go(func() {
			if broken, err := g.pass(ctx, chain, waited); err != nil {
				fail(fmt.Errorf("a health check passed before the change on %s, and fails now: %w\nSee `%s`. If that is intended, add %s to refit_health_waive", g.Node, err, broken.Look, broken.Name))
			}
		})
	}
	if err := wait(); err != nil {
		fail(err)
	}
	close(waited)
	chains.Wait()
	return context.Cause(ctx)
}

func (g *Gate) pass(ctx context.Context, chain []Check, waited <-chan struct{}) (broken Check, err error) {
	for deadline := time.Now().Add(g.Timeout); len(chain) > 0; {
		for _, check := range chain {
			if err := check.await(ctx, min(cmp.Or(check.Patience, quickPatience), g.Timeout)); err != nil {
				return check, err
			}
		}
		time.Sleep(secondLook)
		<-waited
		at := slices.IndexFunc(chain, func(c Check) bool { err = c.attempt(ctx); return err != nil })
		if at < 0 {
			break
		}
		if time.Now().After(deadline) {
			return chain[at], fmt.Errorf("waited %s for %s, and the check never passed twice in a row: %w", g.Timeout, chain[at].What, err)
		}
	}
	return Check{}, nil
}

// Close removes what the checks have made.
func (g *Gate) Close(ctx context.Context) {
	if g == nil {
		return
	}
	g.Recorded()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), quickPatience)
	defer cancel()
	for _, cleanUp := range g.cleanUps {
		cleanUp(ctx)
	}
	g.cleanUps = nil
}
