package artifact

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/kuberefit/kuberefit/tests/lab/internal/host"
	"github.com/kuberefit/kuberefit/tests/lab/internal/topology"
)

// addArchives serves etcd and the runtime under the paths, and with the checksum files, of their projects' releases.
func (b builder) addArchives(ctx context.Context, c *Catalog, spec topology.Spec, etcd map[string]string) error {
	var errs []error
	serve := func(repository, version, name, sums, file string, err error) {
		sum, _, errSum := hashFile(file)
		base := "/" + repository + "/releases/download/v" + version + "/"
		c.Files[base+name], c.Files[base+sums] = Content{Path: file}, Content{Data: fmt.Appendf(nil, "%s  %s\n", sum.Hex, name)}
		errs = append(errs, err, errSum)
	}
	for version, program := range etcd {
		if !spec.HostEtcd() && !spec.Etcdutl {
			break
		}
		name, programs := "etcd-v"+version+"-linux-amd64", []string{program}
		if spec.Etcdutl && version == topology.KubesprayEtcd {
			etcdutl, err := b.tool(ctx, "etcdutl", "go.etcd.io/etcd/etcdutl/v3", version)
			programs, errs = append(programs, etcdutl), append(errs, err)
		}
		file, err := b.archive(ctx, name, name, programs...)
		serve("etcd-io/etcd", version, name+".tar.gz", "SHA256SUMS", file, err)
	}
	for _, version := range spec.Containerd {
		module := "github.com/containerd/containerd" + map[bool]string{true: "/v2"}[!strings.HasPrefix(version, "1.")]
		programs, errBuild := b.commands(ctx, "containerd", module, version, "", "cmd/containerd", "cmd/containerd-shim-runc-v2", "cmd/ctr")
		name := "containerd-" + version + "-linux-amd64.tar.gz"
		file, err := b.archive(ctx, name, "bin", programs...)
		serve("containerd/containerd", version, name, name+".sha256sum", file, errors.Join(errBuild, err))
	}
	if len(spec.Containerd) > 0 {
		const module = "github.com/containernetworking/plugins"
		programs, errBuild := b.commands(ctx, "cni", module, topology.CNI, "-X "+module+"/pkg/utils/buildversion.BuildVersion=v"+topology.CNI,
			"plugins/main/bridge", "plugins/main/loopback", "plugins/ipam/host-local", "plugins/meta/portmap")
		name := "cni-plugins-linux-amd64-v" + topology.CNI + ".tgz"
		file, err := b.archive(ctx, name, ".", programs...)
		serve("containernetworking/plugins", topology.CNI, name, name+".sha256", file, errors.Join(errBuild, err))

		runc, err := b.runc(ctx)
		serve("opencontainers/runc", topology.Runc, "runc.amd64", "runc.sha256sum", runc, err)
	}
	return errors.Join(errs...)
}

// archive packs programs into one directory of a gzipped tar file.
func (b builder) archive(ctx context.Context, name, inside string, programs ...string) (string, error) {
	dir, err := b.cached(ctx, "archive-"+name, []any{programs}, func(tmp string) error {
		args := []string{"--create", "--use-compress-program=gzip -1", "--file", filepath.Join(tmp, "archive"), "--transform", "s|^|" + inside + "/|"}
		for _, program := range programs {
			args = append(args, "--directory", filepath.Dir(program), filepath.Base(program))
		}
		return host.Run(ctx, "tar", args...)
	})
	return filepath.Join(dir, "archive"), err
}

// commands compiles several programs of one release of a module.
func (b builder) commands(ctx context.Context, name, module, version, link string, packages ...string) (programs []string, err error) {
	get, build := []string{"get"}, []string{"build", "-tags=no_btrfs", "-gcflags=all=-dwarf=false", "-ldflags=-s -w " + link, "-o", "bin/"}
	for _, pkg := range packages {
		get, build = append(get, module+"/"+pkg+"@v"+version), append(build, module+"/"+pkg)
	}
	dir, err := b.cached(ctx, name+"-"+version, []any{build}, func(tmp string) error {
		err := os.WriteFile(filepath.Join(tmp, "go.mod"), []byte(emptyModule), 0o644)
		for _, args := range [][]string{get, build} {
			if err == nil {
				_, err = runGo(ctx, tmp, args...)
			}
		}
		return err
	})
	for _, pkg := range packages {
		programs = append(programs, filepath.Join(dir, "bin", path.Base(pkg)))
	}
	return programs, err
}

// runc is compiled against Debian's libseccomp, since conda-forge's build needs a newer one than the nodes have.
func (b builder) runc(ctx context.Context) (string, error) {
	dir, err := b.cached(ctx, "runc-"+topology.Runc, []any{"seccomp"}, func(tmp string) error {
		if err := b.installPackages(ctx, "gcc", "pkgconf", "libseccomp-dev"); err != nil {
			return err
		}
		return host.Run(ctx, "env", "CGO_ENABLED=1", "GOFLAGS=", "GOBIN="+tmp, "go", "install", "-tags=seccomp", "-ldflags=-s -w", "github.com/opencontainers/runc@v"+topology.Runc)
	})
	return filepath.Join(dir, "runc"), err
}
