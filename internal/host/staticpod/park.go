package staticpod

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
)

const (
	clearingLimit = 10 * time.Second
	// A pod's directory can go up to one of the kubelet's once-a-second polls before its name is free.
	clearingLag = 1250 * time.Millisecond
)

// ParkedPath returns where a parked manifest is. It stays in its directory under a name that the kubelet ignores,
// so taking a pod out of service and putting it back are one rename each.
func ParkedPath(dir, component string) string {
	return filepath.Join(dir, "."+component+".yaml.parked")
}

// Parked returns the components that an interrupted restart left out of service.
func Parked(dir string) []string {
	var parked []string
	for _, component := range Components {
		if hostfs.IsRegular(ParkedPath(dir, component)) {
			parked = append(parked, component)
		}
	}
	return parked
}

// Recover puts parked components back in service, in order, and waits for them.
func (p *Pods) Recover(ctx context.Context) error {
	present, err := Load(p.Dir)
	if err != nil {
		return err
	}
	defer p.unparkAll()
	for _, component := range Parked(p.Dir) {
		if component == APIServer {
			p.turnClientsAway(present[APIServer])
		}
		if err := p.unpark(component); err != nil {
			return err
		}
		if err := p.Await(ctx, present[component]); err != nil {
			return err
		}
		p.letClientsIn()
	}
	return nil
}

// Park takes every component out of service, in order, until [Pods.Resume] or [Pods.Recover].
func (p *Pods) Park(ctx context.Context) error {
	present, err := Load(p.Dir)
	if err != nil {
		return err
	}
	return p.parkAll(ctx, present, present)
}

// Resume starts the parked components, and waits for them and for other pods by their names.
func (p *Pods) Resume(ctx context.Context, names []string) error {
	if err := p.Recover(ctx); err != nil {
		return err
	}
	var pods []*Manifest
	for _, name := range names {
		if _, m := findByName(p.Dir, name); m != nil {
			pods = append(pods, m)
		}
	}
	return p.Await(ctx, pods...)
}

// Unpark puts one component back in service, and does not wait.
func (p *Pods) Unpark(component string) error { return p.unpark(component) }

// park has the kubelet take a component out of service.
func (p *Pods) park(ctx context.Context, component string, m *Manifest) error {
	starts, err := p.starts(ctx, m)
	if err != nil {
		return err
	}
	if len(starts) > 0 {
		details, _ := p.Runtime.Inspect(ctx, starts[0].ID) // It only saves time later.
		p.leaving = append(p.leaving, details.PodDir)
	}
	p.prepareStop(ctx, m)
	return hostfs.Rename(Path(p.Dir, component), ParkedPath(p.Dir, component))
}

// awaitStop returns when the process of a parked component has ended.
func (p *Pods) awaitStop(ctx context.Context, m *Manifest) error {
	var starts []cri.Container
	// A process that we stopped before the kubelet does would be started once more.
	err := await.Every(ctx, localInterval, p.Timeout, "the kubelet on "+p.Node+" to stop "+m.pod.Name, func(ctx context.Context) (err error) {
		if starts, err = p.starts(ctx, m); err != nil {
			return err
		}
		if slices.ContainsFunc(starts, isRunning) && p.answers(ctx, m) == nil {
			return errors.New("it is still running; see `journalctl -u kubelet`")
		}
		return nil
	})
	if err != nil {
		return err
	}
	return p.stop(ctx, m, starts)
}

// awaitCleared waits until the kubelet has cleared away the parked pods. A pod that arrives before its
// namesake has gone is put off for ten seconds or more, which is also all that happens if this wait runs out.
func (p *Pods) awaitCleared(ctx context.Context) {
	if len(p.leaving) == 0 {
		return
	}
	lastSeen := time.Now()
	_ = await.Every(ctx, localInterval, clearingLimit, "the kubelet to clean up the stopped pods", func(context.Context) error {
		if slices.ContainsFunc(p.leaving, func(dir string) bool { return hostfs.IsRegular(dir + "/etc-hosts") }) {
			lastSeen = time.Now()
		}
		if time.Since(lastSeen) < clearingLag {
			return errors.New("a pod's directory is left")
		}
		return nil
	})
	p.leaving = nil
}

func (p *Pods) unpark(component string) error {
	parked := ParkedPath(p.Dir, component)
	switch {
	case !hostfs.IsRegular(parked):
		return nil
	case hostfs.IsRegular(Path(p.Dir, component)): // Someone has written a newer one since.
		return os.Remove(parked)
	}
	return hostfs.Rename(parked, Path(p.Dir, component))
}

// begin sees to it that nothing stays parked, whether this process returns or dies.
func (p *Pods) begin(ctx context.Context) (end func(), err error) {
	release := func() {}
	if p.StandBy != nil {
		release, err = p.StandBy(ctx, p.Dir)
	}
	return func() { p.unparkAll(); release() }, err
}

// unparkAll is the last resort on every way out. What it cannot move, the next run recovers.
func (p *Pods) unparkAll() {
	p.letClientsIn()
	for _, component := range Parked(p.Dir) {
		_ = p.unpark(component)
	}
}
