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

// installer is one way in which programs get onto a node.
type installer interface {
	// installed reports whether the node has the target version, with nothing left half done.
	installed(ctx context.Context, program Program) bool
	// checkStaged returns nil when install has all it needs for the program.
	checkStaged(ctx context.Context, program Program) error
	stage(ctx context.Context, program Program) error
	// install skips the programs that are installed.
	install(ctx context.Context, programs []Program) error
}

// batch is the programs that share an installer.
type batch struct {
	installer
	programs []Program
}

// Stage makes the target version of each program available under dir without touching what is
// installed, and returns the path of a runnable, verified copy by program name. For a program
// that is already installed at that version, it fetches nothing and returns the installed path.
// changed is false when nothing had to be fetched. Stage writes nothing outside dir.
func Stage(ctx context.Context, dir string, source Source, programs ...Program) (paths map[string]string, changed bool, err error) {
	staging, batches, err := prepare(dir, source, programs)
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
		for _, program := range batch.programs {
			if batch.installed(ctx, program) {
				paths[program.Name] = program.Path
				continue
			}
			paths[program.Name] = staging.runnable(program.Name)
			if batch.checkStaged(ctx, program) == nil {
				continue
			}
			// The runnable copy is written last, so it must not vouch for an attempt that fails.
			if err := errors.Join(os.RemoveAll(staging.runnable(program.Name)), emptyDir(staging.partial(""))); err != nil {
				return nil, changed, err
			}
			if err := batch.stage(ctx, program); err != nil {
				_, untrusted := source.Proxy.certificates()
				return nil, changed, redactedError{fmt.Errorf("stage %s %s: %w", program.Name, source.Version, errors.Join(err, untrusted))}
			}
			changed = true
		}
	}
	return paths, changed, nil
}

// Install replaces the installed programs by what [Stage] left in dir. It needs no network, and
// does nothing for a program that is already at the version, except to finish an Install that
// was interrupted. It restarts nothing itself; a package's own scripts may.
func Install(ctx context.Context, dir string, source Source, programs ...Program) error {
	_, batches, err := prepare(dir, source, programs)
	if err != nil {
		return err
	}
	for _, batch := range batches {
		if err := batch.run(ctx, source); err != nil {
			var names []string
			for _, program := range batch.programs {
				names = append(names, program.Name)
			}
			return redactedError{fmt.Errorf("install %s %s: %w", strings.Join(names, ", "), source.Version, err)}
		}
	}
	return nil
}

func (b batch) run(ctx context.Context, source Source) error {
	if err := b.install(ctx, b.programs); err != nil {
		return err
	}
	for _, program := range b.programs {
		if err := expectVersion(ctx, program.Name, program.Path, source.Version); err != nil {
			return fmt.Errorf("check %s afterwards: %w", program.Path, err)
		}
	}
	return nil
}

// pending returns the programs that are still to be installed. It fails unless all of them are staged.
func pending(ctx context.Context, by installer, programs []Program) ([]Program, error) {
	var left []Program
	for _, program := range programs {
		if by.installed(ctx, program) {
			continue
		}
		if err := by.checkStaged(ctx, program); err != nil {
			return nil, fmt.Errorf("%s is not staged: %w", program.Name, err)
		}
		left = append(left, program)
	}
	return left, nil
}

func prepare(dir string, source Source, programs []Program) (area, []*batch, error) {
	staging, err := newArea(dir, source, programs)
	if err != nil {
		return area{}, nil, err
	}
	byManager := map[string]*batch{
		"":          {installer: plainFiles{staging}},
		managerDpkg: {installer: &apt{area: staging}},
		managerRPM:  {installer: &dnf{area: staging, release: staging.findDnf()}},
	}
	var batches []*batch
	for _, program := range programs {
		batch := byManager[program.Manager]
		if batch == nil {
			return area{}, nil, fmt.Errorf("%s belongs to the unknown package manager %q", program.Name, program.Manager)
		}
		if batch.programs == nil {
			batches = append(batches, batch)
		}
		batch.programs = append(batch.programs, program)
	}
	return staging, batches, nil
}
