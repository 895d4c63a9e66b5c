// Package machine boots nodes in namespaces and keeps them running.
//
// A supervisor process is the first process of a PID namespace, and its network namespace is the hub. Each node is a
// child with namespaces of its own. None has a name, so the kernel frees them all when the supervisor dies.
package machine

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/kuberefit/kuberefit/tests/lab/internal/artifact"
	"github.com/kuberefit/kuberefit/tests/lab/internal/topology"
)

// The supervisor and a node's first process are the current program, started again under these names.
const (
	supervisorName = "kuberefit-lab-supervisor"
	nodeInitName   = "kuberefit-lab-init"
	self           = "/proc/self/exe"
)

func init() {
	var err error
	switch os.Args[0] {
	case supervisorName:
		err = supervise(Dir(os.Args[1]))
	case nodeInitName:
		err = initNode(Dir(os.Args[1]), os.Args[2])
	default:
		return
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", os.Args[0], err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Plan is what a supervisor runs.
type Plan struct {
	Spec topology.Spec
	// Root is the lowest layer of every node.
	Root string
	// Snapshot, if set, has a layer NODE/upper for each node.
	Snapshot string
	Catalog  *artifact.Catalog
	Cgroups  []Cgroup
}

// Dir holds all the state of the running cluster.
type Dir string

// Path returns a path inside the directory.
func (d Dir) Path(elem ...string) string {
	return filepath.Join(append([]string{string(d)}, elem...)...)
}

// Disk returns the directory with a node's root layer, "upper", and its Volumes.
func (d Dir) Disk(node string) string { return d.Path("nodes", node) }

// Volumes are the directories of /var/lib that cannot be on an overlay.
var Volumes = []string{"containerd", "kubelet"}

// Plan reads the plan of the running cluster.
func (d Dir) Plan() (Plan, error) {
	var plan Plan
	data, err := os.ReadFile(d.Path("plan.json"))
	if err != nil {
		return plan, err
	}
	return plan, json.Unmarshal(data, &plan)
}

// NodePID returns the process id of a node's systemd.
func (d Dir) NodePID(node string) (int, error) {
	pid, err := livePID(d.Path("nodes", node, "pid"))
	if err != nil {
		return 0, fmt.Errorf("node %s is not running: %w", node, err)
	}
	return pid, nil
}

// HubPID returns the process id of the supervisor.
func (d Dir) HubPID() (int, error) { return livePID(d.Path("pid")) }

// livePID reads a file that holds a copy of /proc/PID/stat. The start time in it tells a reused id from the original.
func livePID(file string) (int, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return 0, err
	}
	then, err := ParseStat(data)
	if err != nil {
		return 0, err
	}
	now, err := ReadStat("/proc/" + strconv.Itoa(then.PID))
	if err != nil || now.Started != then.Started || now.Zombie {
		return 0, os.ErrProcessDone
	}
	return now.PID, nil
}
