package binaries

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/command"
	"github.com/kuberefit/kuberefit/internal/hostfs"
)

var reposDirSetting = regexp.MustCompile(`(?m)^reposdir\s*=(.*)$`)

// dnf handles programs that rpm owns. Excludes and version locks are set aside on the command
// line only, so their files never change.
type dnf struct {
	area
	refreshed bool
	// refreshProblems matter only if a package is then missing: an unrelated repository may be broken.
	refreshProblems string
}

func (d *dnf) installed(ctx context.Context, program Program) bool {
	return expectVersion(ctx, program.Name, program.Path, d.source.Version) == nil
}

func (d *dnf) checkStaged(ctx context.Context, program Program) error {
	if _, err := readRPMs(ctx, d.packagesDir(program), program); err != nil {
		return err
	}
	return d.verify(ctx, program.Name, d.runnable(program.Name), nil)
}

// packagesDir holds a program's package and the dependencies that the node lacked.
func (d *dnf) packagesDir(program Program) string { return d.path("dnf", "packages", program.Name) }

func (d *dnf) stage(ctx context.Context, program Program) error {
	if err := d.refresh(ctx, program); err != nil {
		return err
	}
	spec := program.Package + "-" + packageVersion(d.source.Version)
	downloads := d.partial("packages")
	// With no key to fetch, dnf checks signatures against the keys that rpm trusts and imports none.
	output, err := d.privateCommand(installVerb(ctx, spec), "--downloadonly", "--destdir="+downloads, "--setopt=*.gpgkey=", spec).Run(ctx)
	if output.Code > 0 {
		return fmt.Errorf("dnf cannot fetch %s; a repository's minor is changed only in a URL that ends like /v1.%d/rpm/, and its key must be known to rpm:\n%s",
			spec, d.source.Version.Minor(), command.Tail(d.refreshProblems+output.Stderr, logLines))
	}
	if err != nil {
		return err
	}
	files, err := readRPMs(ctx, downloads, program)
	if err != nil {
		return err
	}
	if err := checkIndependent(files.dependencyNames(), program); err != nil {
		return err
	}
	if err := d.unpackRPM(ctx, files.main, program.Name); err != nil {
		return err
	}
	if err := os.RemoveAll(d.packagesDir(program)); err != nil {
		return err
	}
	if err := hostfs.Rename(downloads, d.packagesDir(program)); err != nil {
		return err
	}
	return d.accept(ctx, program.Name, nil)
}

func (d *dnf) refresh(ctx context.Context, program Program) error {
	if d.refreshed {
		return nil
	}
	if command.Find("dnf") == "" {
		return fmt.Errorf("%s belongs to an rpm package, and upgrading that needs dnf, which this node does not have", program.Path)
	}
	repositories, err := dnfRepositories()
	if err != nil {
		return err
	}
	repositories.retarget(d.source.Version, []Program{program}, true)
	if err := repositories.copyTo(d.path("dnf", "repos")); err != nil {
		return err
	}
	if err := os.MkdirAll(d.path("dnf", "packages"), 0o700); err != nil {
		return err
	}
	output, err := d.privateCommand("makecache", "--refresh").Run(ctx)
	d.refreshed, d.refreshProblems = err == nil, output.Stderr
	return err
}

func (d *dnf) install(ctx context.Context, programs []Program) error {
	programs, err := pending(ctx, d, programs)
	if err != nil || len(programs) == 0 {
		return err
	}
	// The repositories go first because a rerun that finds the programs installed does nothing.
	repositories, err := dnfRepositories()
	if err != nil {
		return err
	}
	repositories.retarget(d.source.Version, programs, false)
	if err := repositories.save(); err != nil {
		return err
	}
	for _, program := range programs {
		files, err := readRPMs(ctx, d.packagesDir(program), program)
		if err != nil {
			return err
		}
		// Naming a dependency that has moved on since it was staged would downgrade it.
		needed := slices.DeleteFunc(files.dependencyPaths(), func(path string) bool { return rpmSuperseded(ctx, path) })
		verb := installVerb(ctx, program.Package+"-"+packageVersion(d.source.Version))
		// Signatures were checked at staging, by each repository's own rules.
		args := append([]string{verb, "--disablerepo=*", "--setopt=localpkg_gpgcheck=0", "--setopt=exit_on_lock=0", files.main}, needed...)
		if err := runToCompletion(ctx, d.command(args...), filepath.Join(d.root, "install.log")); err != nil {
			return err
		}
	}
	return nil
}

// installVerb allows for a package that is at the version while its program was replaced by hand.
func installVerb(ctx context.Context, spec string) string {
	if _, err := tool("rpm", "--query", spec).Run(ctx); err == nil {
		return "reinstall"
	}
	return "install"
}

// privateCommand keeps all that dnf reads about repositories, and all that it writes, in the staging area.
func (d *dnf) privateCommand(args ...string) command.Command {
	return d.command(append(args,
		"--setopt=reposdir="+d.path("dnf", "repos"),
		"--setopt=cachedir="+d.path("dnf", "cache"),
		"--setopt=persistdir="+d.path("dnf", "state"),
		"--setopt=logdir="+d.path("dnf", "log"),
		"--setopt=*.skip_if_unavailable=1",
		"--disableplugin=generate_completion_cache",
	)...)
}

func (d *dnf) command(args ...string) command.Command {
	cmd := tool("dnf", append(args, "--assumeyes", "--disableexcludes=all", "--disableplugin=versionlock", "--setopt=install_weak_deps=0")...)
	cmd.Env = append(cmd.Env, d.source.proxyEnv()...)
	return cmd
}

func dnfRepositories() (repositoryFiles, error) {
	dirs := []string{"/etc/yum.repos.d", "/etc/yum/repos.d", "/etc/distro.repos.d"}
	// dnf works without this file, and reports it if it cannot be read.
	config, _ := os.ReadFile("/etc/dnf/dnf.conf")
	if match := reposDirSetting.FindSubmatch(config); match != nil {
		dirs = strings.Fields(strings.ReplaceAll(string(match[1]), ",", " "))
	}
	for i, dir := range dirs {
		dirs[i] = filepath.Join(dir, "[^.]*.repo")
	}
	return readRepositories(dirs...)
}
