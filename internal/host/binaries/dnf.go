package binaries

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/host/command"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
)

var reposDirSetting = regexp.MustCompile(`(?m)^reposdir\s*=(.*)$`)

// dnfRelease is what differs between dnf 4 and dnf 5.
type dnfRelease struct {
	path string
	// always sets excludes and version locks aside.
	always []string
	// fetch downloads a transaction's packages and checks their signatures, and installs nothing.
	fetch []string
	// private is for every command of staging.
	private  []string
	repoDirs []string
}

func (a area) findDnf() dnfRelease {
	path := cmp.Or(command.Find("dnf"), command.Find("dnf5"))
	if file, _ := filepath.EvalSymlinks(path); filepath.Base(file) == "dnf5" {
		// With --downloadonly it would check no signature.
		return dnfRelease{
			path: path, always: []string{"--setopt=disable_excludes=*"}, fetch: []string{"--setopt=tsflags=test", "--setopt=keepcache=1"},
			private:  []string{"--setopt=system_cachedir=" + a.path("dnf", "cache")},
			repoDirs: []string{"/etc/yum.repos.d", "/etc/distro.repos.d", "/usr/share/dnf5/repos.d"},
		}
	}
	return dnfRelease{
		path: path, always: []string{"--disableexcludes=all", "--disableplugin=versionlock", "--setopt=exit_on_lock=0"}, fetch: []string{"--downloadonly"},
		private: []string{"--disableplugin=generate_completion_cache"}, repoDirs: []string{"/etc/yum.repos.d", "/etc/yum/repos.d", "/etc/distro.repos.d"},
	}
}

// dnf handles binaries that rpm owns. Excludes and version locks are set aside on the command
// line only, so their files never change.
type dnf struct {
	area
	release   dnfRelease
	refreshed bool
	// enable switches on the target's repositories, as some nodes keep them off in place of a hold.
	enable []string
	// refreshProblems matter only if a package is then missing: an unrelated repository may be broken.
	refreshProblems string
}

func (d *dnf) installed(ctx context.Context, binary Binary) bool {
	return expectVersion(ctx, binary.Name, binary.Path, d.source.Version) == nil
}

func (d *dnf) checkStaged(ctx context.Context, binary Binary) error {
	if _, err := readRPMs(ctx, d.packagesDir(binary), binary); err != nil {
		return err
	}
	return d.verify(ctx, binary.Name, d.runnable(binary.Name), nil)
}

// packagesDir holds a binary's package and the dependencies that the node lacked.
func (d *dnf) packagesDir(binary Binary) string { return d.path("dnf", "packages", binary.Name) }

func (d *dnf) stage(ctx context.Context, binary Binary) error {
	if err := d.refresh(ctx, binary); err != nil {
		return err
	}
	spec := binary.Package + "-" + packageVersion(d.source.Version)
	downloads := d.partial("packages")
	// With no key to fetch, dnf checks signatures against the keys that rpm trusts and imports none.
	output, err := d.privateCommand(append([]string{installVerb(ctx, spec), spec, "--setopt=destdir=" + downloads, "--setopt=*.gpgkey="}, d.release.fetch...)...).Run(ctx)
	if output.Code > 0 {
		return fmt.Errorf("dnf cannot fetch %s: %s\nCheck that rpm trusts the repository's key. Add a repository for that version unless yours has a URL that ends like /v1.%d/rpm/",
			spec, command.Evidence(d.refreshProblems+output.Stderr, logLines), d.source.Version.Minor())
	}
	if err != nil {
		return err
	}
	files, err := readRPMs(ctx, downloads, binary)
	if err != nil {
		return err
	}
	if err := checkIndependent(files.dependencyNames(), binary); err != nil {
		return err
	}
	if err := d.unpackRPM(ctx, files.main, binary.Name); err != nil {
		return err
	}
	if err := os.RemoveAll(d.packagesDir(binary)); err != nil {
		return err
	}
	if err := hostfs.Rename(downloads, d.packagesDir(binary)); err != nil {
		return err
	}
	return d.accept(ctx, binary.Name, nil)
}

func (d *dnf) refresh(ctx context.Context, binary Binary) error {
	if d.refreshed {
		return nil
	}
	if d.release.path == "" {
		return fmt.Errorf("%s belongs to an rpm package, and upgrading that needs dnf, which this node does not have", binary.Path)
	}
	repositories, err := d.repositories()
	if err != nil {
		return err
	}
	repositories.retarget(d.source.Version, []Binary{binary})
	d.enable = nil
	for _, id := range repositories.serving(d.source.Version) {
		d.enable = append(d.enable, "--enablerepo="+id)
	}
	if err := repositories.copyTo(d.path("dnf", "repos")); err != nil {
		return err
	}
	if err := errors.Join(d.writeBundle(), os.MkdirAll(d.path("dnf", "packages"), 0o700)); err != nil {
		return err
	}
	// For --refresh, dnf 5 would write to the node's own cache.
	output, err := d.privateCommand("makecache", "--setopt=*.metadata_expire=0").Run(ctx)
	d.refreshed, d.refreshProblems = err == nil, output.Stderr
	return err
}

func (d *dnf) install(ctx context.Context, binaries []Binary) error {
	binaries, err := pending(ctx, d, binaries)
	if err != nil || len(binaries) == 0 {
		return err
	}
	// The repositories go first because a rerun that finds the binaries installed does nothing.
	repositories, err := d.repositories()
	if err != nil {
		return err
	}
	repositories.retarget(d.source.Version, binaries)
	if err := repositories.save(); err != nil {
		return err
	}
	for _, binary := range binaries {
		files, err := readRPMs(ctx, d.packagesDir(binary), binary)
		if err != nil {
			return err
		}
		// Naming a dependency that has moved on since it was staged would downgrade it.
		needed := slices.DeleteFunc(files.dependencyPaths(), func(path string) bool { return rpmSuperseded(ctx, path) })
		verb := installVerb(ctx, binary.Package+"-"+packageVersion(d.source.Version))
		// Signatures were checked at staging, by each repository's own rules.
		args := append([]string{verb, "--disablerepo=*", "--setopt=localpkg_gpgcheck=0", files.main}, needed...)
		if err := runToCompletion(ctx, d.command(args...), filepath.Join(d.root, "install.log")); err != nil {
			return err
		}
	}
	return nil
}

// installVerb allows for a package that is at the version while its binary was replaced by hand.
func installVerb(ctx context.Context, spec string) string {
	if _, err := tool("rpm", "--query", spec).Run(ctx); err == nil {
		return "reinstall"
	}
	return "install"
}

// privateCommand keeps all that dnf reads about repositories, and all that it writes, in the staging area.
func (d *dnf) privateCommand(args ...string) command.Command {
	args = slices.Concat(args, d.release.private, d.enable)
	if hostfs.IsRegular(d.bundlePath()) {
		args = append(args, "--setopt=sslcacert="+d.bundlePath())
	}
	return d.command(append(args,
		"--setopt=reposdir="+d.path("dnf", "repos"),
		"--setopt=cachedir="+d.path("dnf", "cache"),
		"--setopt=persistdir="+d.path("dnf", "state"),
		"--setopt=logdir="+d.path("dnf", "log"),
		"--setopt=*.skip_if_unavailable=1",
	)...)
}

func (d *dnf) command(args ...string) command.Command {
	cmd := tool(filepath.Base(d.release.path), slices.Concat(args, d.release.always, []string{"--assumeyes", "--setopt=install_weak_deps=0"})...)
	cmd.Env = append(cmd.Env, d.source.Proxy.env()...)
	return cmd
}

func (d *dnf) repositories() (repositoryFiles, error) {
	dirs := slices.Clone(d.release.repoDirs)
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
