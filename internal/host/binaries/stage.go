package binaries

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

const stageLimit = time.Hour

// installer is one way in which binaries get onto a node.
type installer interface {
	// installed reports whether the node has the target version, with nothing left half done.
	installed(ctx context.Context, binary Binary) bool
	// checkStaged returns nil when install has all it needs for the binary.
	checkStaged(ctx context.Context, binary Binary) error
	stage(ctx context.Context, binary Binary) error
	// install skips the binaries that are installed.
	install(ctx context.Context, binaries []Binary) error
}

// batch is the binaries that share an installer.
type batch struct {
	installer
	binaries []Binary
}

// Stage makes the target version of each binary available under dir without touching what is
// installed, and returns the path of a runnable, verified copy by binary name. For a binary
// that is already installed at that version, it fetches nothing and returns the installed path.
// changed is false when nothing had to be fetched. Stage writes nothing outside dir.
func Stage(ctx context.Context, dir string, source Source, binaries ...Binary) (paths map[string]string, changed bool, err error) {
	staging, batches, err := prepare(dir, source, binaries)
	if err != nil {
		return nil, false, err
	}
	if err := errors.Join(source.Proxy.check(), staging.create()); err != nil {
		return nil, false, err
	}
	defer os.RemoveAll(staging.partial(""))
	ctx, cancel := context.WithTimeoutCause(ctx, stageLimit, fmt.Errorf("not finished after %s", stageLimit))
	defer cancel()

	paths = map[string]string{}
	for _, batch := range batches {
		for _, binary := range batch.binaries {
			if batch.installed(ctx, binary) {
				paths[binary.Name] = binary.Path
				continue
			}
			paths[binary.Name] = staging.runnable(binary.Name)
			if batch.checkStaged(ctx, binary) == nil {
				continue
			}
			// The runnable copy is written last, so it must not vouch for an attempt that fails.
			if err := errors.Join(os.RemoveAll(staging.runnable(binary.Name)), emptyDir(staging.partial(""))); err != nil {
				return nil, changed, err
			}
			if err := batch.stage(ctx, binary); err != nil {
				_, untrusted := source.Proxy.certificates()
				return nil, changed, redactedError{fmt.Errorf("stage %s %s: %w", binary.Name, source.Version, errors.Join(err, untrusted))}
			}
			changed = true
		}
	}
	return paths, changed, nil
}

// Install replaces the installed binaries by what [Stage] left in dir. It needs no network, and
// does nothing for a binary that is already at the version, except to finish an Install that
// was interrupted. It restarts nothing itself; a package's own scripts may.
func Install(ctx context.Context, dir string, source Source, binaries ...Binary) error {
	_, batches, err := prepare(dir, source, binaries)
	if err != nil {
		return err
	}
	for _, batch := range batches {
		if err := batch.run(ctx, source); err != nil {
			var names []string
			for _, binary := range batch.binaries {
				names = append(names, binary.Name)
			}
			return redactedError{fmt.Errorf("install %s %s: %w", strings.Join(names, ", "), source.Version, err)}
		}
	}
	return nil
}

func (b batch) run(ctx context.Context, source Source) error {
	if err := b.install(ctx, b.binaries); err != nil {
		return err
	}
	for _, binary := range b.binaries {
		if err := expectVersion(ctx, binary.Name, binary.Path, source.Version); err != nil {
			return fmt.Errorf("check %s afterwards: %w", binary.Path, err)
		}
	}
	return nil
}

// pending returns the binaries that are still to be installed. It fails unless all of them are staged.
func pending(ctx context.Context, by installer, binaries []Binary) ([]Binary, error) {
	var left []Binary
	for _, binary := range binaries {
		if by.installed(ctx, binary) {
			continue
		}
		if err := by.checkStaged(ctx, binary); err != nil {
			return nil, fmt.Errorf("%s is not staged: %w", binary.Name, err)
		}
		left = append(left, binary)
	}
	return left, nil
}

func prepare(dir string, source Source, binaries []Binary) (area, []*batch, error) {
	staging, err := newArea(dir, source, binaries)
	if err != nil {
		return area{}, nil, err
	}
	byManager := map[string]*batch{
		"":          {installer: plainFiles{staging}},
		managerDpkg: {installer: &apt{area: staging}},
		managerRPM:  {installer: &dnf{area: staging, release: staging.findDnf()}},
	}
	var batches []*batch
	for _, binary := range binaries {
		batch := byManager[binary.Manager]
		if batch == nil {
			return area{}, nil, fmt.Errorf("%s belongs to the unknown package manager %q", binary.Name, binary.Manager)
		}
		if batch.binaries == nil {
			batches = append(batches, batch)
		}
		batch.binaries = append(batch.binaries, binary)
	}
	return staging, batches, nil
}
