package binaries

import (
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

// withoutUpdateHooks keeps a private refresh from rewriting the node's stamps and search indexes.
const withoutUpdateHooks = `#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Update::Post-Invoke-Stats;
`

var (
	aptSetting = regexp.MustCompile(`^PATH='(.*)'\n$`)
	aptInstall = regexp.MustCompile(`(?m)^Inst ([^\s:]+)`)
	aptProblem = regexp.MustCompile(`(?m)^(E: |W: ).*$`)
	onDisk     = regexp.MustCompile(`(\s)file:/`)
	repacked   = regexp.MustCompile(`[~+](ds|dfsg)\d*$`)
	debEpoch   = regexp.MustCompile(`^\d+:`)
	// keepConffiles answers dpkg's question about a configuration file that the operator has edited.
	keepConffiles = []string{"--force-confdef", "--force-confold"}
)

// apt handles binaries that dpkg owns, with sources, lists and archives of its own in the staging area.
type apt struct {
	area
	refreshed bool
	// refreshProblems matter only if a package is then missing: an unrelated repository may be broken.
	refreshProblems []string
}

func (a *apt) installed(ctx context.Context, binary Binary) bool {
	status, err := tool("dpkg-query", "--show", "--showformat=${db:Status-Status}", binary.Package).Run(ctx)
	return err == nil && status.Stdout == "installed" && expectVersion(ctx, binary.Name, binary.Path, a.source.Version) == nil
}

func (a *apt) checkStaged(ctx context.Context, binary Binary) error {
	if err := a.verify(ctx, binary.Name, a.runnable(binary.Name), nil); err != nil {
		return err
	}
	spec, err := a.find(ctx, binary)
	if err != nil {
		return err
	}
	plan, err := a.dryInstall(ctx, "--print-uris", spec)
	if err != nil {
		return err
	}
	for line := range strings.Lines(plan) {
		if strings.HasPrefix(line, "'") {
			return fmt.Errorf("%s needs a package that has not been downloaded", spec)
		}
	}
	return nil
}

func (a *apt) stage(ctx context.Context, binary Binary) error {
	if err := a.refresh(ctx, binary); err != nil {
		return err
	}
	spec, err := a.find(ctx, binary)
	if err != nil {
		return err
	}
	if err := a.checkPlan(ctx, []string{spec}, binary); err != nil {
		return err
	}
	archive, err := a.download(ctx, spec)
	if err != nil {
		return err
	}
	if _, err := a.dryInstall(ctx, "--download-only", spec); err != nil {
		return err
	}
	unpacked := a.partial("unpacked")
	if _, err := tool("dpkg-deb", "--extract", archive, unpacked).Run(ctx); err != nil {
		return err
	}
	for _, dir := range binaryDirs {
		path := filepath.Join(unpacked, dir, binary.Name)
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
			return a.publishFile(ctx, binary.Name, path, nil)
		}
	}
	return fmt.Errorf("the package %s has no binary %s", spec, binary.Name)
}

func (a *apt) refresh(ctx context.Context, binaries ...Binary) error {
	if a.refreshed {
		return nil
	}
	sources, err := aptSources(ctx)
	if err != nil {
		return err
	}
	if len(binaries) > 0 {
		sources.retarget(a.source.Version, binaries)
	}
	// apt installs a "file:" package from where it lies, and "--no-download" then breaks.
	sources.edit(func(entry string) string { return onDisk.ReplaceAllString(entry, "${1}copy:/") })
	if err := sources.copyTo(a.path("apt", "sources")); err != nil {
		return err
	}
	for _, dir := range []string{"lists", "archives"} {
		if err := os.MkdirAll(a.path("apt", dir, "partial"), 0o700); err != nil {
			return err
		}
	}
	if err := errors.Join(a.writeBundle(), hostfs.Write(a.path("apt", "apt.conf"), []byte(withoutUpdateHooks), 0o600)); err != nil {
		return err
	}
	output, err := a.command("apt-get", "update").Run(ctx)
	if output.Code < 0 || ctx.Err() != nil {
		return err
	}
	a.refreshed, a.refreshProblems = true, aptProblem.FindAllString(output.Stderr, logLines)
	return nil
}

// find returns name=version for the newest packaging of the Kubernetes version.
func (a *apt) find(ctx context.Context, binary Binary) (string, error) {
	output, err := a.command("apt-cache", "madison", binary.Package).Run(ctx)
	if err != nil {
		return "", err
	}
	var offered []string
	for line := range strings.Lines(output.Stdout) {
		columns := strings.Split(line, "|")
		if len(columns) != 3 || strings.HasSuffix(strings.TrimSpace(line), "Sources") {
			continue
		}
		full := strings.TrimSpace(columns[1])
		if upstream, _, _ := strings.Cut(debEpoch.ReplaceAllString(full, ""), "-"); repacked.ReplaceAllString(upstream, "") == packageVersion(a.source.Version) {
			return binary.Package + "=" + full, nil
		}
		offered = append(offered, full)
	}
	message := fmt.Sprintf("no apt source offers the package %s at this version", binary.Package)
	if len(offered) > 0 {
		message += ", only at " + strings.Join(slices.Compact(offered), ", ")
	}
	return "", fmt.Errorf("%s; check the version, and add a source for it unless yours has a URL that ends like /v1.%d/deb/%s",
		message, a.source.Version.Minor(), strings.Join(append([]string{""}, a.refreshProblems...), "\n"))
}

// download puts one package among the archives and returns its path.
func (a *apt) download(ctx context.Context, spec string) (string, error) {
	download := a.command("apt-get", "download", spec)
	download.Dir = a.partial("")
	if _, err := download.Run(ctx); err != nil {
		return "", err
	}
	files, err := os.ReadDir(download.Dir)
	if err != nil {
		return "", err
	}
	if len(files) != 1 {
		return "", fmt.Errorf("apt-get download %s left %d files instead of one", spec, len(files))
	}
	archive := a.path("apt", "archives", files[0].Name())
	return archive, hostfs.Rename(a.partial(files[0].Name()), archive)
}

func (a *apt) checkPlan(ctx context.Context, specs []string, binaries ...Binary) error {
	plan, err := a.dryInstall(ctx, "--simulate", specs...)
	if err != nil {
		return err
	}
	var changing []string
	for _, match := range aptInstall.FindAllStringSubmatch(plan, -1) {
		changing = append(changing, match[1])
	}
	return checkIndependent(changing, binaries...)
}

func (a *apt) install(ctx context.Context, binaries []Binary) error {
	unfinished := func(binary Binary) bool { return !a.installed(ctx, binary) }
	if !slices.ContainsFunc(binaries, unfinished) && !hostfs.IsRegular(a.holdsPath()) {
		return nil
	}
	database, err := lockDpkg(ctx, a.area)
	if err != nil {
		return err
	}
	defer database.unlock()

	// This fails for a package that was only half unpacked, which apt-get then repairs.
	resumeErr := database.run(ctx, tool("dpkg", append([]string{"--configure", "--pending", "--force-hold"}, keepConffiles...)...))
	binaries, err = pending(ctx, a, binaries)
	if err != nil {
		return err
	}
	if len(binaries) == 0 {
		return resumeErr
	}
	specs := make([]string, len(binaries))
	for i, binary := range binaries {
		if specs[i], err = a.find(ctx, binary); err != nil {
			return err
		}
	}
	if err := a.checkPlan(ctx, specs, binaries...); err != nil {
		return err
	}
	// The sources go first because a rerun that finds the binaries installed does nothing.
	sources, err := aptSources(ctx)
	if err != nil {
		return err
	}
	sources.retarget(a.source.Version, binaries)
	if err := sources.save(); err != nil {
		return err
	}
	args := append([]string{"--no-download"}, specs...)
	for _, option := range keepConffiles {
		args = append(args, "-o", "DPkg::Options::="+option)
	}
	return database.run(ctx, a.installCommand(args...))
}

// dryInstall runs "apt-get install" in a mode that installs nothing.
func (a *apt) dryInstall(ctx context.Context, mode string, specs ...string) (string, error) {
	output, err := a.installCommand(append([]string{mode, "-o", "Dir::Log=" + a.path("apt")}, specs...)...).Run(ctx)
	if output.Code > 0 {
		// apt explains unmet dependencies on its standard output.
		return "", fmt.Errorf("apt-get cannot install %s: %s", strings.Join(specs, " "), command.Evidence(output.Stdout+output.Stderr, logLines))
	}
	return output.Stdout, err
}

func (a *apt) installCommand(args ...string) command.Command {
	return a.command("apt-get", append([]string{
		"install", "--yes", "--no-remove", "--no-install-recommends", "--allow-change-held-packages", "--allow-downgrades",
		// The package may be at the version while its binary was replaced by hand.
		"--reinstall",
	}, args...)...)
}

func (a *apt) command(name string, args ...string) command.Command {
	args = append(args, "--quiet", "--config-file", a.path("apt", "apt.conf"))
	for _, option := range []string{
		"Dir::Etc::SourceList=" + os.DevNull,
		"Dir::Etc::SourceParts=" + a.path("apt", "sources"),
		"Dir::State::Lists=" + a.path("apt", "lists"),
		"Dir::Cache::Archives=" + a.path("apt", "archives"),
		"Dir::Cache::pkgcache=" + a.path("apt", "pkgcache.bin"),
		"Dir::Cache::srcpkgcache=",
		// Staging needs no lock, and installing runs under the one that lockDpkg took.
		"Debug::NoLocking=true",
		// apt's unprivileged user cannot enter the staging directory.
		"APT::Sandbox::User=root",
		"APT::Keep-Downloaded-Packages=true",
		"APT::Get::AutomaticRemove=false",
		"Acquire::Languages=none",
		"Acquire::Retries=3",
		"Acquire::http::Timeout=60",
		"Acquire::https::Timeout=60",
		"Dpkg::Use-Pty=false",
	} {
		args = append(args, "-o", option)
	}
	if hostfs.IsRegular(a.bundlePath()) {
		args = append(args, "-o", "Acquire::https::CaInfo="+a.bundlePath())
	}
	cmd := tool(name, args...)
	cmd.Env = append(cmd.Env, a.source.Proxy.env()...)
	return cmd
}

func aptSources(ctx context.Context) (repositoryFiles, error) {
	list, err := aptPath(ctx, "Dir::Etc::SourceList/f")
	if err != nil {
		return nil, err
	}
	parts, err := aptPath(ctx, "Dir::Etc::SourceParts/d")
	if err != nil {
		return nil, err
	}
	// apt ignores hidden files.
	return readRepositories(list, filepath.Join(parts, "[^.]*.list"), filepath.Join(parts, "[^.]*.sources"))
}

func aptPath(ctx context.Context, setting string) (string, error) {
	output, err := tool("apt-config", "shell", "PATH", setting).Run(ctx)
	if err != nil {
		return "", err
	}
	match := aptSetting.FindStringSubmatch(output.Stdout)
	if match == nil {
		return "", fmt.Errorf("apt-config has no value for %s", setting)
	}
	return match[1], nil
}
