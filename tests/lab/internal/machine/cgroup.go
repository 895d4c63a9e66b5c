package machine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

// kubeletControllers are those that a kubelet refuses to start without on cgroup v2.
var kubeletControllers = []string{"cpu", "cpuset", "memory", "pids"}

// Cgroup is the lab's place in one hierarchy. Each node gets a child of Dir.
type Cgroup struct {
	Dir string
	// Mount is the hierarchy's name under /sys/fs/cgroup; it is empty on a cgroup v2 host.
	Mount string
	// Controllers are the mount options of a v1 hierarchy; they are empty for v2.
	Controllers string
}

func findCgroups(name string) ([]Cgroup, error) {
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	return placeCgroups(cgroupRoot, string(membership), name)
}

// placeCgroups stays below the caller's own cgroups where it can, so that the caller's limits cover the lab.
func placeCgroups(root, membership, name string) ([]Cgroup, error) {
	_, err := os.Stat(filepath.Join(root, "cgroup.controllers"))
	v2Host := err == nil
	var groups []Cgroup
	for _, line := range strings.Split(membership, "\n") {
		fields := strings.SplitN(line, ":", 3)
		if len(fields) != 3 {
			continue
		}
		controllers, own := fields[1], fields[2]
		if v2Host {
			if controllers != "" {
				continue
			}
			parent, err := delegatingAncestor(root, own)
			return []Cgroup{{Dir: filepath.Join(parent, name)}}, err
		}
		mount := strings.TrimPrefix(controllers, "name=")
		if controllers == "" {
			mount = "unified"
		}
		parent := filepath.Join(root, mount, own)
		if _, err := os.Stat(parent); err == nil {
			groups = append(groups, Cgroup{Dir: filepath.Join(parent, name), Mount: mount, Controllers: controllers})
		}
	}
	if len(groups) == 0 {
		return nil, fmt.Errorf("found none of this process's cgroups under %s", root)
	}
	return groups, nil
}

// delegatingAncestor finds a v2 cgroup that already hands down the controllers. The caller's own cannot, since it has
// processes, and enabling them higher up would change the machine.
func delegatingAncestor(root, own string) (string, error) {
	for dir := own; ; dir = filepath.Dir(dir) {
		data, _ := os.ReadFile(filepath.Join(root, dir, "cgroup.subtree_control"))
		enabled := strings.Fields(string(data))
		if !slices.ContainsFunc(kubeletControllers, func(c string) bool { return !slices.Contains(enabled, c) }) {
			return filepath.Join(root, dir), nil
		}
		if dir == "/" {
			return "", fmt.Errorf("no cgroup above %s hands down the controllers %v; run the lab under `systemd-run --scope -p Delegate=yes`", own, kubeletControllers)
		}
	}
}

// enter moves pid into a fresh cgroup for node.
func (g Cgroup) enter(node string, pid int) error {
	dir := filepath.Join(g.Dir, node)
	// After a reboot the old cgroup has children and, on v2, so cannot take a process.
	if err := errors.Join(removeCgroup(dir), os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	var errs []error
	if g.Mount == "" {
		available, err := os.ReadFile(filepath.Join(g.Dir, "cgroup.controllers"))
		errs = append(errs, err)
		for _, c := range strings.Fields(string(available)) {
			errs = append(errs, os.WriteFile(filepath.Join(g.Dir, "cgroup.subtree_control"), []byte("+"+c), 0o644))
		}
	}
	// A new v1 cpuset is empty, and refuses processes until it is filled.
	if slices.Contains(strings.Split(g.Controllers, ","), "cpuset") {
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			value, err := os.ReadFile(filepath.Join(filepath.Dir(g.Dir), file))
			errs = append(errs, err, os.WriteFile(filepath.Join(g.Dir, file), value, 0o644), os.WriteFile(filepath.Join(dir, file), value, 0o644))
		}
	}
	return errors.Join(append(errs, os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0o644))...)
}

// mountCgroups shows a node its own cgroups as the whole tree. The caller must be in the node's cgroup namespace.
func mountCgroups(m *mounter, groups []Cgroup) {
	if groups[0].Mount != "" {
		m.mount("tmpfs", cgroupRoot, 0, "mode=755")
	}
	for _, g := range groups {
		target := filepath.Join(cgroupRoot, g.Mount)
		switch {
		case g.Controllers == "":
			m.mount("cgroup2", target, unix.MS_NOSUID, "")
		case strings.HasPrefix(g.Controllers, "name="):
			m.mount("cgroup", target, unix.MS_NOSUID, "none,"+g.Controllers)
		default:
			m.mount("cgroup", target, unix.MS_NOSUID, g.Controllers)
		}
		if names := strings.Split(g.Mount, ","); len(names) > 1 {
			for _, name := range names {
				m.symlink(g.Mount, filepath.Join(cgroupRoot, name))
			}
		}
	}
}

// removeCgroup removes a cgroup and its descendants, waiting for processes that are on their way out.
func removeCgroup(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, e := range entries {
		if e.IsDir() {
			if err := removeCgroup(filepath.Join(dir, e.Name())); err != nil {
				return err
			}
		}
	}
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		err := syscall.Rmdir(dir)
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if !errors.Is(err, syscall.EBUSY) || time.Now().After(deadline) {
			return fmt.Errorf("removing cgroup %s: %w", dir, err)
		}
	}
}
