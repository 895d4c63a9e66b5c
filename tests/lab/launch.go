package lab

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/kuberefit/kuberefit/tests/lab/internal/artifact"
	"github.com/kuberefit/kuberefit/tests/lab/internal/host"
	"github.com/kuberefit/kuberefit/tests/lab/internal/machine"
	"github.com/kuberefit/kuberefit/tests/lab/internal/provision"
)

const (
	installTimeout = 15 * time.Minute
	healthTimeout  = 6 * time.Minute
	// maxSnapshotAge keeps a restored cluster's certificates far from their expiry.
	maxSnapshotAge = 30 * 24 * time.Hour
)

// launcher takes a spec to a healthy cluster, while holding the lock.
type launcher struct {
	home home
	spec Spec
	set  *artifact.Set
	lock *os.File
	logf Logf
}

// launch always boots from the snapshot, so that the first cluster of a spec is like every later one.
func (l launcher) launch(ctx context.Context) (*Cluster, error) {
	snapshot, err := l.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	l.logf("restoring %s", l.spec.Name())
	dir := l.home.run()
	for _, node := range l.spec.Machines() {
		if err := restoreDisk(ctx, filepath.Join(snapshot, node.Name), dir.Disk(node.Name)); err != nil {
			return nil, err
		}
	}
	c := &Cluster{Spec: l.spec, home: l.home, dir: dir}
	if err := errors.Join(c.authorizeKey(ctx), c.writeInventory()); err != nil {
		return nil, err
	}
	booted := time.Now()
	if c.supervisor, err = l.boot(ctx, snapshot); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	if err := c.waitHealthy(ctx, booted, l.logf); err != nil {
		c.supervisor.Kill()
		return nil, err
	}
	l.logf("healthy %.0f s after booting", time.Since(booted).Seconds())
	return c, nil
}

func (l launcher) boot(ctx context.Context, snapshot string) (*machine.Supervisor, error) {
	return machine.Start(ctx, l.home.run(), machine.Plan{Spec: l.spec, Root: l.set.Root, Snapshot: snapshot, Catalog: l.set.Catalog}, l.lock)
}

// snapshot returns the stored disks for the spec, installing the cluster first if there are none.
func (l launcher) snapshot(ctx context.Context) (string, error) {
	recipe, err := provision.Key()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(l.home.path("snapshots"), l.spec.Name()+"-")
	snapshot := prefix + host.Key(recipe, l.set.NodeKey, l.spec.Machines())
	if info, err := os.Stat(snapshot); err == nil && time.Since(info.ModTime()) < maxSnapshotAge {
		return snapshot, nil
	}
	outdated, _ := filepath.Glob(prefix + "*")
	for _, old := range outdated {
		if err := os.RemoveAll(old); err != nil {
			return "", err
		}
	}
	l.logf("installing %s; later clusters start from its snapshot", l.spec.Name())
	return snapshot, host.Cached(ctx, snapshot, func(tmp string) error {
		if err := l.install(ctx); err != nil {
			return err
		}
		dir := l.home.run()
		for _, node := range l.spec.Machines() {
			if err := saveDisk(dir.Disk(node.Name), filepath.Join(tmp, node.Name)); err != nil {
				return err
			}
		}
		return dir.Sweep()
	})
}

func (l launcher) install(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, installTimeout)
	defer cancel()
	if err := provision.WriteDisks(l.home.run(), l.spec, l.set); err != nil {
		return err
	}
	supervisor, err := l.boot(ctx, "")
	if err != nil {
		return err
	}
	defer supervisor.Kill()
	return provision.Install(ctx, l.home.run(), l.spec, l.set, l.logf)
}
