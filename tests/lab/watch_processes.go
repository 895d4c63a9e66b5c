package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kuberefit/kuberefit/tests/lab/internal/host"
)

// procInterval is shorter than the time that the large programs take to start and refuse a flag.
const procInterval = 40 * time.Millisecond

// life is one process from when it was first seen to when it was first missed.
type life struct {
	Started
	ended    time.Time
	baseline bool
	// version is read for kubelets and API servers.
	version *version.Version
	err     error
	// local is true of a kubelet whose kubeconfig names the API server of its own node.
	local bool
}

type procWatch struct {
	cluster  *Cluster
	nodes    map[string]*nodeProcs
	lives    []*life
	versions sync.WaitGroup
}

// nodeProcs is one boot of a node.
type nodeProcs struct {
	table   *procTable
	running map[string]*life
}

func newProcWatch(c *Cluster) *procWatch {
	return &procWatch{cluster: c, nodes: map[string]*nodeProcs{}}
}

func (w *procWatch) run(ctx context.Context) {
	for tick := time.Tick(procInterval); ctx.Err() == nil; {
		<-tick
		w.sample(false)
	}
	w.versions.Wait()
}

func (w *procWatch) sample(baseline bool) {
	now := time.Now()
	for _, node := range w.cluster.Spec.Machines() {
		n := w.nodes[node.Name]
		if n == nil {
			root, err := w.cluster.root(node.Name)
			if err != nil {
				continue
			}
			n = &nodeProcs{table: newProcTable(root + "/proc"), running: map[string]*life{}}
			w.nodes[node.Name] = n
		}
		found := n.table.scan(now)
		if found == nil {
			delete(w.nodes, node.Name) // It is down, and will come back under another process id.
		}
		for pid, l := range n.running {
			if found[pid] == "" {
				l.ended = now
				delete(n.running, pid)
			}
		}
		for pid, program := range found {
			if n.running[pid] != nil {
				continue
			}
			l := &life{Started: Started{Node: node.Name, Program: program, At: now}, baseline: baseline}
			n.running[pid], w.lives = l, append(w.lives, l)
			if program == Kubelet || program == APIServer {
				w.readVersion(l, n.table.dir+"/"+pid+"/exe")
				kubeconfig, _ := os.ReadFile(n.table.dir + "/" + pid + "/root/etc/kubernetes/kubelet.conf") // Without it, every server counts.
				l.local = node.ControlPlane && regexp.MustCompile(`server: https://\[?(127\.0\.0\.1|`+regexp.QuoteMeta(node.IP)+`)\]?:`).Match(kubeconfig)
			}
		}
	}
}

// readVersion asks the very file that the process runs, which may no longer be the one at its path.
func (w *procWatch) readVersion(l *life, exe string) {
	f, err := os.Open(exe)
	if err != nil {
		return // It died within one sample, too soon to have served anything.
	}
	w.versions.Go(func() {
		defer func() { _ = f.Close() }()
		cmd := exec.Command("/proc/self/fd/3", "--version")
		cmd.ExtraFiles = []*os.File{f}
		out, err := host.Output(cmd)
		if err == nil {
			l.version, err = version.ParseGeneric(strings.TrimPrefix(strings.TrimSpace(out), "Kubernetes "))
		}
		if err != nil {
			l.err = fmt.Errorf("%s: the version of %s: %w", l.Node, l.Program, err)
		}
	})
}

// findSkews compares each kubelet with each API server that it can reach. lives must be in order of their start.
// An API server that is down keeps its version until the next one starts on its node, but not for that node's kubelet, which has to start it.
func findSkews(lives []*life) []Skew {
	var skews []Skew
	for i, server := range lives {
		if server.Program != APIServer || server.version == nil {
			continue
		}
		var replaced time.Time
		rest := lives[i+1:]
		if next := slices.IndexFunc(rest, func(l *life) bool {
			return l.Program == APIServer && l.Node == server.Node && l.version != nil
		}); next >= 0 {
			replaced = rest[next].At
		}
		for _, kubelet := range lives {
			if kubelet.Program != Kubelet || kubelet.version == nil {
				continue
			}
			ahead := kubelet.version.GreaterThan(server.version) && (!kubelet.local || kubelet.Node == server.Node)
			if !ahead && server.version.Minor() <= kubelet.version.Minor()+allowedLag {
				continue
			}
			from, until := server.At, replaced
			if kubelet.Node == server.Node {
				until = server.ended
			}
			if kubelet.At.After(from) {
				from = kubelet.At
			}
			if until.IsZero() || (!kubelet.ended.IsZero() && kubelet.ended.Before(until)) {
				until = kubelet.ended
			}
			if until.IsZero() || until.After(from) {
				skews = append(skews, Skew{from, until, kubelet.Node, kubelet.version.String(), server.Node, server.version.String()})
			}
		}
	}
	return skews
}

// allowedLag is how many minor versions a kubelet may be behind an API server.
const allowedLag = 3
