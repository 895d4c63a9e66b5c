package lab

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/tests/lab/internal/machine"
)

// The programs that the lab can find on a node.
const (
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
	Etcd              = "etcd"
	Kubelet           = "kubelet"
	Proxy             = "kube-proxy"
)

// Programs lists them all.
var Programs = []string{APIServer, ControllerManager, Scheduler, Etcd, Kubelet, Proxy}

// Process is a running program.
type Process struct {
	// PID is the id inside the node.
	PID  int
	Args []string
}

// Process returns the one running process of a program on a node.
func (c *Cluster) Process(node, program string) (Process, error) {
	root, err := c.root(node)
	if err != nil {
		return Process{}, err
	}
	var found []Process
	for pid, name := range newProcTable(root + "/proc").scan(time.Now()) {
		if name != program {
			continue
		}
		data, err := os.ReadFile(root + "/proc/" + pid + "/cmdline")
		if id, _ := strconv.Atoi(pid); err == nil && len(data) > 0 {
			found = append(found, Process{PID: id, Args: strings.Split(strings.TrimSuffix(string(data), "\x00"), "\x00")})
		}
	}
	if len(found) != 1 {
		return Process{}, fmt.Errorf("%s runs %d %s processes, not one", node, len(found), program)
	}
	return found[0], nil
}

// CommandLine returns the arguments of the running process of a program on a node, starting with its name.
func (c *Cluster) CommandLine(node, program string) ([]string, error) {
	p, err := c.Process(node, program)
	return p.Args, err
}

// execWindow is how long a new process may take to become one of the programs. systemd and runc both fork first.
const execWindow = time.Minute

// procTable finds the programs in one node's /proc. A scan reads the directory, and the files of new processes only.
type procTable struct {
	dir  string
	seen map[string]procEntry
}

type procEntry struct {
	first   time.Time
	program string
	decided bool
}

func newProcTable(dir string) *procTable { return &procTable{dir: dir} }

// scan maps the process ids of running programs to their names.
func (t *procTable) scan(now time.Time) map[string]string {
	dir, err := os.Open(t.dir)
	if err != nil {
		return nil
	}
	names, _ := dir.Readdirnames(-1)
	_ = dir.Close()
	running, seen := map[string]string{}, make(map[string]procEntry, len(names))
	for _, pid := range names {
		if pid[0] < '0' || pid[0] > '9' {
			continue
		}
		e, known := t.seen[pid]
		if !known {
			e.first = now
		}
		if !e.decided {
			e.program, e.decided = t.identify(pid)
			e.decided = e.decided || now.Sub(e.first) > execWindow
		}
		if seen[pid] = e; e.program != "" {
			running[pid] = e.program
		}
	}
	t.seen = seen
	return running
}

// identify names the program that a process is, if any, and says whether that can still change.
func (t *procTable) identify(pid string) (program string, decided bool) {
	stat, err := machine.ReadStat(t.dir + "/" + pid)
	if err != nil {
		return "", false
	}
	i := slices.IndexFunc(Programs, func(p string) bool { return fmt.Sprintf("%.15s", p) == stat.Name })
	if i < 0 {
		// Before they exec, systemd's children are "systemd" or "(name)", and runc's are "runc", "exe", a descriptor
		// number or "runc:[stage]".
		return "", len(stat.Name) > 4 && stat.Name != "systemd" && stat.Name[0] != '(' && !strings.HasPrefix(stat.Name, "runc")
	}
	// A service is a child of systemd or of a shim. That rules out "kubelet --version", and a fork that has yet to exec.
	if stat.Parent != 1 {
		parent, err := machine.ReadStat(t.dir + "/" + strconv.Itoa(stat.Parent))
		if err != nil || parent.Name != "containerd-shim" {
			return "", false
		}
	}
	return Programs[i], true
}
