package staticpod

import (
	"context"
	"os"
	"path/filepath"

	"github.com/kuberefit/kuberefit/internal/hostfs"
)

// A parked manifest stays in its directory under a name that the kubelet ignores,
// so taking a pod out of service and putting it back are one rename each.
func parkedPath(dir, component string) string {
	return filepath.Join(dir, "."+component+".yaml.parked")
}

// Parked returns the components that an interrupted hand-over left out of service.
func Parked(dir string) []string {
	var parked []string
	for _, component := range Components {
		if hostfs.IsRegular(parkedPath(dir, component)) {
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
		if err := p.unpark(component); err != nil {
			return err
		}
		if err := p.Await(ctx, present[component]); err != nil {
			return err
		}
	}
	return nil
}

func (p *Pods) park(ctx context.Context, component string, m *Manifest) error {
	if hostfs.IsRegular(livePath(p.Dir, component)) {
		if err := hostfs.Rename(livePath(p.Dir, component), parkedPath(p.Dir, component)); err != nil {
			return err
		}
	}
	starts, err := p.starts(ctx, m)
	if err != nil {
		return err
	}
	return p.stop(ctx, m, starts)
}

func (p *Pods) unpark(component string) error {
	parked := parkedPath(p.Dir, component)
	switch {
	case !hostfs.IsRegular(parked):
		return nil
	case hostfs.IsRegular(livePath(p.Dir, component)): // Someone has written a newer one since.
		return os.Remove(parked)
	}
	return hostfs.Rename(parked, livePath(p.Dir, component))
}

// unparkAll is the last resort on every way out. What it cannot move, the next run recovers.
func (p *Pods) unparkAll() {
	for _, component := range Parked(p.Dir) {
		_ = p.unpark(component)
	}
}
