// Package artifact builds and caches what nodes are made of and what the hub serves.
package artifact

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kuberefit/kuberefit/tests/lab/internal/host"
	"github.com/kuberefit/kuberefit/tests/lab/internal/topology"
)

// Set is everything that one cluster needs.
type Set struct {
	// Root is the nodes' root file system.
	Root string
	// From is the release that the cluster starts at.
	From Release
	// Etcd maps a version to its program.
	Etcd map[string]string
	// Crictl is the program, where the nodes need it.
	Crictl string
	// Catalog is what the hub serves.
	Catalog *Catalog
	// NodeKey changes with anything that ends up on a node's disk, and not with the target version.
	NodeKey string
}

type builder struct {
	dir  string
	logf func(string, ...any)
}

// cached returns the directory for name and inputs, building it on first use.
func (b builder) cached(ctx context.Context, name string, inputs []any, build func(tmp string) error) (string, error) {
	dir := filepath.Join(b.dir, name+"-"+host.Key(inputs...))
	return dir, host.Cached(ctx, dir, func(tmp string) error {
		b.logf("building %s", name)
		start := time.Now()
		if err := build(tmp); err != nil {
			return fmt.Errorf("building %s: %w", name, err)
		}
		if took := time.Since(start); took > 10*time.Second {
			b.logf("built %s in %.0f s", name, took.Seconds())
		}
		return nil
	})
}

// parts are the slow downloads and compiles, from which images and packages are assembled.
type parts struct {
	system   string
	standIns string
	crictl   string
	// releases starts with the one that runs.
	releases []Release
	etcd     map[string]string
}

// Build returns the artifacts for spec, building those that dir lacks.
func Build(ctx context.Context, dir string, spec topology.Spec, logf func(string, ...any)) (*Set, error) {
	b := builder{dir: dir, logf: logf}
	if err := b.installHostTools(ctx); err != nil {
		return nil, err
	}
	p, err := b.parts(ctx, spec)
	if err != nil {
		return nil, err
	}
	catalog := newCatalog()
	if err := b.addImages(ctx, catalog, p); err != nil {
		return nil, err
	}
	for _, r := range p.releases {
		if err := catalog.addRelease(r); err != nil {
			return nil, err
		}
	}
	if err := b.addArchives(ctx, catalog, spec, p.etcd); err != nil {
		return nil, err
	}
	if err := b.addRepositories(ctx, catalog, spec, p.releases...); err != nil {
		return nil, err
	}
	debs, err := host.TreeKey(debFiles)
	if err != nil {
		return nil, err
	}
	inputs := []any{p.system, debs, catalog.Images[nginxImage], catalog.Images[webImage], catalog.Images[networkImage]}
	for _, name := range []string{"kube-apiserver", "pause", "coredns"} {
		inputs = append(inputs, catalog.Images[p.releases[0].Images[name]])
	}
	inputs = append(inputs, p.etcd[etcdFor(spec, p.releases[0])])
	return &Set{Root: filepath.Join(p.system, "root"), From: p.releases[0], Etcd: p.etcd, Crictl: p.crictl, Catalog: catalog, NodeKey: host.Key(inputs...)}, nil
}

func etcdFor(spec topology.Spec, r Release) string {
	if spec.IsKubespray() {
		return topology.KubesprayEtcd
	}
	return r.etcdVersion()
}

func (b builder) parts(ctx context.Context, spec topology.Spec) (*parts, error) {
	p := &parts{etcd: map[string]string{}}
	g, ctx := errgroup.WithContext(ctx)
	var mu sync.Mutex
	buildEtcd := func(version string) {
		g.Go(func() error {
			path, err := b.etcd(ctx, version)
			mu.Lock()
			defer mu.Unlock()
			p.etcd[version] = path
			return err
		})
	}
	known := slices.Clone(spec.ExtraEtcd)
	if spec.IsKubespray() {
		known = append(known, topology.KubesprayEtcd)
	}
	for _, version := range known {
		buildEtcd(version)
	}
	g.Go(func() (err error) {
		p.system, err = b.system(ctx)
		return err
	})
	if spec.NeedsCrictl() {
		g.Go(func() (err error) {
			p.crictl, err = b.crictl(ctx)
			return err
		})
	}
	// One after the other, because micromamba locks its package cache.
	g.Go(func() (err error) {
		for _, version := range spec.Versions() {
			r, err := b.release(ctx, version)
			if err != nil {
				return err
			}
			p.releases = append(p.releases, r)
			buildEtcd(etcdFor(spec, r))
			known = append(known, etcdFor(spec, r))
		}
		// An upgrade of etcd passes through the patch release that its guide asks for.
		for minor, between := range map[string]string{"3.6": "3.5.32", "3.7": "3.6.11"} {
			if slices.ContainsFunc(known, func(v string) bool { return topology.Minor(v) == minor }) && topology.Minor(etcdFor(spec, p.releases[0])) < minor {
				buildEtcd(between)
			}
		}
		p.standIns, err = b.standIns(ctx)
		return err
	})
	return p, g.Wait()
}

func readString(path string) (string, error) {
	data, err := os.ReadFile(path)
	return string(data), err
}
