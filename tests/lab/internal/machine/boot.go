package machine

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kuberefit/kuberefit/tests/lab/internal/topology"
)

// privateFiles hold what a kubelet insists on, in place of the machine's values.
var privateFiles = map[string]string{
	"/proc/sys/vm/overcommit_memory":      "1",
	"/proc/sys/vm/panic_on_oom":           "0",
	"/proc/sys/kernel/panic":              "10",
	"/proc/sys/kernel/panic_on_oops":      "1",
	"/proc/sys/kernel/keys/root_maxkeys":  "1000000",
	"/proc/sys/kernel/keys/root_maxbytes": "25000000",
	"/proc/swaps":                         "Filename\tType\tSize\tUsed\tPriority",
}

// initNode is a node's first process. It builds the node's view of the machine and becomes systemd.
func initNode(dir Dir, name string) error {
	// The cgroup namespace belongs to one thread, which must be the one that starts systemd.
	runtime.LockOSThread()
	if _, err := io.ReadAll(os.Stdin); err != nil {
		return err
	}
	plan, err := dir.Plan()
	if err != nil {
		return err
	}
	nodes := plan.Spec.Machines()
	node := nodes[slices.IndexFunc(nodes, func(n topology.Node) bool { return n.Name == name })]
	stat, err := os.ReadFile("/proc/self/stat")
	if err != nil {
		return err
	}
	pidFile, err := os.Create(filepath.Join(dir.Disk(name), "pid"))
	if err != nil {
		return err
	}
	if err := errors.Join(unix.Unshare(unix.CLONE_NEWCGROUP), unix.Sethostname([]byte(name)), setUpNodeNetwork(node, plan.Spec)); err != nil {
		return err
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making mounts private: %w", err)
	}
	root, err := mountRoot(dir.Disk(name), name, plan)
	if err != nil {
		return err
	}
	if err := pivot(root); err != nil {
		return fmt.Errorf("changing the root: %w", err)
	}
	// Only now is it safe to enter the node: until the pivot, its root was the machine's.
	if _, err := pidFile.Write(stat); err != nil {
		return err
	}
	return syscall.Exec("/lib/systemd/systemd", []string{"/lib/systemd/systemd", "--log-target=journal"}, []string{"container=kuberefit-lab"})
}

func mountRoot(disk, name string, plan Plan) (string, error) {
	defer unix.Umask(unix.Umask(0))
	lower := plan.Root
	if plan.Snapshot != "" {
		lower = filepath.Join(plan.Snapshot, name, "upper") + ":" + lower
	}
	// A volatile overlay skips fsync, which keeps etcd quick on a busy disk. It needs a clean work directory.
	work := filepath.Join(disk, "work")
	errs := []error{os.RemoveAll(work)}
	for _, d := range append([]string{"upper", "work"}, Volumes...) {
		errs = append(errs, os.MkdirAll(filepath.Join(disk, d), 0o755))
	}
	m := &mounter{root: filepath.Join(disk, "root"), err: errors.Join(errs...)}
	m.mount("overlay", "/", 0, fmt.Sprintf("lowerdir=%s,upperdir=%s/upper,workdir=%s,index=off,redirect_dir=on,volatile", lower, disk, work))
	for _, volume := range Volumes {
		m.mkdir("/var/lib/" + volume)
		m.bind(filepath.Join(disk, volume), "/var/lib/"+volume)
	}
	m.mount("proc", "/proc", 0, "")
	m.mount("sysfs", "/sys", unix.MS_RDONLY, "")
	m.mount("tmpfs", "/run", 0, "mode=755")
	mountDevices(m)
	mountCgroups(m, plan.Cgroups)
	for _, machineWide := range []string{"kernel", "vm", "fs"} {
		m.readOnly("/proc/sys/" + machineWide)
	}
	for file, content := range privateFiles {
		m.cover(file, content)
	}
	id, err := os.ReadFile("/proc/sys/kernel/random/uuid")
	m.cover("/proc/sys/kernel/random/boot_id", strings.TrimSpace(string(id)))
	return m.root, errors.Join(err, m.err)
}

func mountDevices(m *mounter) {
	m.mount("tmpfs", "/dev", 0, "mode=755")
	for name, minor := range map[string]uint32{"null": 3, "zero": 5, "full": 7, "random": 8, "urandom": 9} {
		m.device("/dev/"+name, 1, minor)
	}
	m.device("/dev/tty", 5, 0)
	// The kubelet must be able to open it, and the machine's log is not a node's.
	m.symlink("null", "/dev/kmsg")
	m.mount("devpts", "/dev/pts", 0, "newinstance,ptmxmode=666")
	m.symlink("pts/ptmx", "/dev/ptmx")
	m.mount("tmpfs", "/dev/shm", 0, "mode=1777")
}

func pivot(root string) error {
	if err := os.Chdir(root); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return err
	}
	// The kubelet's volume mounts must propagate into containers.
	return errors.Join(os.Chdir("/"), unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""))
}
