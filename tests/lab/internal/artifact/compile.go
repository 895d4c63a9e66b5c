package artifact

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/tests/lab/internal/host"
	"github.com/kuberefit/kuberefit/tests/lab/internal/topology"
	"github.com/kuberefit/kuberefit/tests/tools"
)

const emptyModule = "module lab\n\ngo 1.26.0\n"

func runGo(ctx context.Context, dir string, args ...string) (string, error) {
	cmd := host.Command(ctx, "go", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-buildvcs=false")
	return host.Output(cmd)
}

// tool compiles exactly that release of a program, from its pinned module files if there are any.
func (b builder) tool(ctx context.Context, name, pkg, version string) (string, error) {
	mod, err := tools.Modules.ReadFile(name + "-" + version + ".mod")
	sum, _ := tools.Modules.ReadFile(name + "-" + version + ".sum")
	steps := [][]string{{"build", "-ldflags=-s -w", "-o", name, pkg}}
	if errors.Is(err, fs.ErrNotExist) {
		mod = []byte(emptyModule)
		steps = append([][]string{{"get", "-tool", pkg + "@v" + version}}, steps...)
	}
	dir, err := b.cached(ctx, name+"-"+version, []any{string(mod), steps}, func(tmp string) error {
		if err := errors.Join(os.WriteFile(filepath.Join(tmp, "go.mod"), mod, 0o644), os.WriteFile(filepath.Join(tmp, "go.sum"), sum, 0o644)); err != nil {
			return err
		}
		for _, args := range steps {
			if _, err := runGo(ctx, tmp, args...); err != nil {
				return err
			}
		}
		return nil
	})
	return filepath.Join(dir, name), err
}

func (b builder) etcd(ctx context.Context, version string) (string, error) {
	return b.tool(ctx, "etcd", "go.etcd.io/etcd/server/v3", version)
}

func (b builder) crictl(ctx context.Context) (string, error) {
	return b.tool(ctx, "crictl", "sigs.k8s.io/cri-tools/cmd/crictl", "1.34.0")
}

var stagingModule = regexp.MustCompile(`(?m)^\s*(k8s\.io/\S+) => \./staging/`)

// compileKubernetes puts a release's programs in dir/bin. Its module names the others by their paths in its
// repository, so each is replaced with the release that was published beside it.
func compileKubernetes(ctx context.Context, dir, version string) error {
	path, err := runGo(ctx, dir, "list", "-m", "-f", "{{.GoMod}}", "k8s.io/kubernetes@v"+version)
	if err != nil {
		return err
	}
	upstream, err := readString(strings.TrimSpace(path))
	if err != nil {
		return err
	}
	mod := emptyModule + "require k8s.io/kubernetes v" + version + "\n"
	for _, match := range stagingModule.FindAllStringSubmatch(upstream, -1) {
		mod += fmt.Sprintf("replace %[1]s => %[1]s v0%s\n", match[1], strings.TrimPrefix(version, "1"))
	}
	if err := os.WriteFile(filepath.Join(dir, "go.mod"), []byte(mod), 0o644); err != nil {
		return err
	}
	link := "-ldflags=-s -w"
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		link += fmt.Sprintf(" -X %[1]s.gitVersion=v%s -X %[1]s.gitMajor=1 -X %[1]s.gitMinor=%[3]d", pkg, version, topology.MinorNumber(version))
	}
	args := []string{"build", "-mod=mod", "-gcflags=all=-dwarf=false", link, "-o", "bin/"}
	for _, name := range slices.Concat(nodePrograms, imagePrograms) {
		args = append(args, "k8s.io/kubernetes/cmd/"+name)
	}
	_, err = runGo(ctx, dir, args...)
	return err
}

// standIns returns the directory of the binaries coredns, network and kube-vip.
func (b builder) standIns(ctx context.Context) (string, error) {
	source, err := host.TreeKey(tools.StandIns)
	if err != nil {
		return "", err
	}
	dir, err := b.cached(ctx, "standins", []any{source}, func(tmp string) error {
		in := func(name string) string { return filepath.Join(tmp, name) }
		if err := errors.Join(os.CopyFS(tmp, tools.StandIns), os.Rename(in("standins.mod"), in("go.mod")), os.Rename(in("standins.sum"), in("go.sum"))); err != nil {
			return err
		}
		_, err := runGo(ctx, tmp, "build", "-trimpath", "-tags=standin", "-ldflags=-s -w", "-o", "bin/", "./standins/...")
		return err
	})
	return filepath.Join(dir, "bin"), err
}
