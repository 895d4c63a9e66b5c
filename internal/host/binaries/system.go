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
	"github.com/kuberefit/kuberefit/pkg/config"
)

// System upgrades the operating system's packages, from lists of its own, so that what is installed is what was previewed.
type System struct {
	// Dir holds the lists and the packages.
	Dir   string
	Proxy Proxy
	// Held names packages that stay, beside those that the operator holds.
	Held []string
}

// ErrNoPackageManager says that the host has neither of those that are supported.
var ErrNoPackageManager = errors.New("it has neither apt nor dnf")

// upgrader is a package manager's side of that.
type upgrader interface {
	refreshAll(ctx context.Context, held []string) error
	upgrades(ctx context.Context, held []string) ([]config.Change, error)
	downloadAll(ctx context.Context, held []string) error
	upgradeAll(ctx context.Context, held []string) error
}

func (s System) use(ctx context.Context, work func(upgrader) error) error {
	staging := area{root: s.Dir, source: Source{Proxy: s.Proxy}}
	var manager upgrader
	switch rpms, err := usesRPM(ctx); {
	case err != nil:
		return err
	case rpms && staging.findDnf().path != "" && !hostfs.IsRegular("/run/ostree-booted"):
		manager = &dnf{area: staging, release: staging.findDnf()}
	case command.Find("apt-get") != "":
		manager = &apt{area: staging}
	default:
		return ErrNoPackageManager
	}
	if err := errors.Join(s.Proxy.check(), staging.create()); err != nil {
		return err
	}
	if err := work(manager); err != nil {
		return redactedError{err}
	}
	return nil
}

// Refresh fetches the lists.
func (s System) Refresh(ctx context.Context) error {
	return s.use(ctx, func(u upgrader) error { return u.refreshAll(ctx, s.Held) })
}

// Pending returns what the lists would change: nothing when there are none.
func (s System) Pending(ctx context.Context) (changes []config.Change, err error) {
	if _, missing := os.Stat(s.Dir); missing != nil {
		return changes, err
	}
	err = s.use(ctx, func(u upgrader) (err error) {
		changes, err = u.upgrades(ctx, s.Held)
		return err
	})
	slices.SortFunc(changes, func(a, b config.Change) int { return strings.Compare(a.Path, b.Path) })
	for _, change := range changes {
		if slices.Contains(s.Held, change.Path) {
			return nil, fmt.Errorf("upgrading the other packages would change %s, which system_upgrade must leave alone; hold the package that depends on it", change)
		}
	}
	return changes, err
}

// Download fetches the packages.
func (s System) Download(ctx context.Context) error {
	return s.use(ctx, func(u upgrader) error { return u.downloadAll(ctx, s.Held) })
}

// Upgrade installs them, and fails unless that leaves none to upgrade.
func (s System) Upgrade(ctx context.Context) error {
	if err := s.Download(ctx); err != nil {
		return err
	}
	if err := s.use(ctx, func(u upgrader) error { return u.upgradeAll(ctx, s.Held) }); err != nil {
		return err
	}
	left, err := s.Pending(ctx)
	if i := slices.IndexFunc(left, func(change config.Change) bool { return change.After != "" }); i >= 0 {
		return fmt.Errorf("the package manager ended without upgrading %s", left[i])
	}
	return err
}

// Clear removes the lists and the packages, unless an interrupted transaction has holds to restore.
func (s System) Clear() error {
	if hostfs.IsRegular(area{root: s.Dir}.holdsPath()) {
		return nil
	}
	return os.RemoveAll(s.Dir)
}

var aptChange = regexp.MustCompile(`(?m)^(?:Inst|Remv) (\S+)(?: \[(\S+)\])?(?: \((\S+))?`)

// refreshAll fails for any source that does not answer, since its updates would be missed.
func (a *apt) refreshAll(ctx context.Context, held []string) error {
	if err := a.refresh(ctx); err != nil {
		return err
	}
	if i := slices.IndexFunc(a.refreshProblems, func(line string) bool {
		return strings.HasPrefix(line, "E: ") || strings.Contains(line, "Failed to fetch")
	}); i >= 0 {
		return fmt.Errorf("apt-get update: %s", a.refreshProblems[i])
	}
	path, err := aptPath(ctx, "Dir::Etc::Preferences/f")
	own, _ := os.ReadFile(path)
	pins := fmt.Sprintf("Package: %s\nPin: release a=now\nPin-Priority: 1001\n\n%s", strings.Join(held, " "), own)
	return errors.Join(err, hostfs.Write(a.path("apt", "preferences"), []byte(pins), 0o600))
}

func (a *apt) upgradeCommand(args ...string) command.Command {
	return a.command("apt-get", append([]string{"dist-upgrade", "--yes", "-o", "Dir::Etc::Preferences=" + a.path("apt", "preferences")}, args...)...)
}

func (a *apt) upgrades(ctx context.Context, _ []string) (changes []config.Change, err error) {
	output, err := a.upgradeCommand("--simulate", "-o", "Dir::Log="+a.path("apt")).Run(ctx)
	for _, match := range aptChange.FindAllStringSubmatch(output.Stdout, -1) {
		changes = append(changes, config.Change{Path: match[1], Before: match[2], After: match[3], Source: "system_upgrade"})
	}
	// dpkg may have been killed between unpacking a package and configuring it.
	for _, match := range regexp.MustCompile(`(?m)^Conf (\S+) \((\S+)`).FindAllStringSubmatch(output.Stdout, -1) {
		if !slices.ContainsFunc(changes, func(change config.Change) bool { return change.Path == match[1] }) {
			changes = append(changes, config.Change{Path: match[1], Before: "half installed", After: match[2], Source: "system_upgrade"})
		}
	}
	return changes, err
}

func (a *apt) downloadAll(ctx context.Context, _ []string) error {
	_, err := a.upgradeCommand("--download-only", "-o", "Dir::Log="+a.path("apt")).Run(ctx)
	return err
}

func (a *apt) upgradeAll(ctx context.Context, _ []string) error {
	database, err := lockDpkg(ctx, a.area)
	if err != nil {
		return err
	}
	defer database.unlock()
	_ = database.run(ctx, tool("dpkg", append([]string{"--configure", "--pending"}, keepConffiles...)...)) // apt-get repairs what this cannot.
	return database.run(ctx, a.upgradeCommand("--no-download", "-o", "DPkg::Options::="+keepConffiles[0], "-o", "DPkg::Options::="+keepConffiles[1]))
}

// systemCommand honours the node's excludes and version locks, unlike those for one binary.
func (d *dnf) systemCommand(held []string, args ...string) command.Command {
	args = slices.Concat(args, d.release.private, []string{"--assumeyes", "--exclude=" + strings.Join(held, ","), "--setopt=cachedir=" + d.path("dnf", "cache"), "--setopt=keepcache=1"})
	if hostfs.IsRegular(d.bundlePath()) {
		args = append(args, "--setopt=sslcacert="+d.bundlePath())
	}
	cmd := tool(filepath.Base(d.release.path), append([]string{"--setopt=*.metadata_expire=-1", "--setopt=logdir=" + d.path("dnf", "log")}, args...)...)
	cmd.Env = append(cmd.Env, d.source.Proxy.env()...)
	return cmd
}

func (d *dnf) refreshAll(ctx context.Context, held []string) error {
	if err := d.writeBundle(); err != nil {
		return err
	}
	_, err := d.systemCommand(held, "makecache", "--setopt=*.metadata_expire=0").Run(ctx)
	return err
}

var dnfUpdate = regexp.MustCompile(`(?m)^(\S+)\.(\w+)\s+(\S+-\S+)\s+\S+\s*$`)

func (d *dnf) upgrades(ctx context.Context, held []string) (changes []config.Change, err error) {
	const available = 100
	output, err := d.systemCommand(held, "check-update", "--quiet").Run(ctx)
	if output.Code != available {
		return nil, err
	}
	updates, _, _ := strings.Cut(output.Stdout, "\nObsoleting ")
	for _, match := range dnfUpdate.FindAllStringSubmatch(updates, -1) {
		installed, _ := tool("rpm", "--query", "--queryformat", `%{EVR}\n`, match[1]+"."+match[2]).Run(ctx) // It is only shown.
		name := match[1]
		if slices.ContainsFunc(changes, func(change config.Change) bool { return change.Path == name }) {
			name += "." + match[2]
		}
		changes = append(changes, config.Change{Path: name, Before: command.Tail(installed.Stdout, 1), After: match[3], Source: "system_upgrade"})
	}
	return changes, nil
}

func (d *dnf) downloadAll(ctx context.Context, held []string) error {
	_, err := d.systemCommand(held, "upgrade", "--downloadonly").Run(ctx)
	return err
}

func (d *dnf) upgradeAll(ctx context.Context, held []string) error {
	return runToCompletion(ctx, d.systemCommand(held, "upgrade"), filepath.Join(d.root, "install.log"))
}
