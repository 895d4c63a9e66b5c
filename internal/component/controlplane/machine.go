// Package controlplane upgrades and reconfigures the control-plane node that it runs on.
package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/health"
	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/internal/host/kubeadm"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/version"
)

var errNoTimeout = errors.New("the timeout must be more than zero")

// Options say how to reach the cluster and how long to wait.
type Options struct {
	BinDir string
	// Kubeconfig is the node's own credential when it is empty.
	Kubeconfig string
	// Changes keeps other tasks from changing the node meanwhile. Preview leaves no download behind.
	Changes, Preview bool
	// Peers are other API servers (host:port) to fall back on when this node's is down.
	Peers []string
	// Timeout bounds each wait.
	Timeout time.Duration
	Warn    func(format string, args ...any)
	// RefuseUntilReady has the API server's port refuse other hosts while it restarts.
	RefuseUntilReady bool
	// Gate, unless it is nil, has the last word on each change. Leads names the controllers that must lead from this node to pass it.
	Gate  *health.Gate
	Leads []string
}

// Machine is what can be seen and done on the node with no API server.
type Machine struct {
	Options
	Host    *node.Host
	State   node.State
	Pods    *staticpod.Pods
	Runtime *cri.Runtime
	// Present holds the manifests as they were when the machine was opened.
	Present staticpod.Set

	scratch string
}

// WithMachine opens the host that the module runs on.
func WithMachine(ctx context.Context, options Options, use func(*Machine) error) error {
	if options.Timeout <= 0 {
		return errNoTimeout
	}
	if options.Changes {
		release, err := node.DefaultState.Lock(ctx, options.Timeout)
		if err != nil {
			return err
		}
		defer release()
	} else if err := node.DefaultState.AwaitQuiet(ctx, options.Timeout); err != nil {
		return err
	}
	host, err := node.Inspect(ctx, options.BinDir)
	if err != nil {
		return err
	}
	options.Kubeconfig = cmp.Or(options.Kubeconfig, host.Kubeconfig())
	machine, err := OpenMachine(host, options)
	if err != nil {
		return err
	}
	defer machine.Close()
	if options.Preview {
		if machine.scratch, err = hostfs.BinaryDir(); err != nil {
			return err
		}
		defer os.RemoveAll(machine.scratch)
	}
	return use(machine)
}

// Scratch returns where downloads may be put: in the state directory, but for a preview.
func (m *Machine) Scratch() string { return cmp.Or(m.scratch, string(m.State)) }

// StageDir returns that place for the binaries of a version.
func (m *Machine) StageDir(v version.Version) string { return node.State(m.Scratch()).StageDir(v) }

// OpenMachine connects to the node's container runtime. The caller must close the machine.
func OpenMachine(host *node.Host, options Options) (*Machine, error) {
	if options.Timeout <= 0 {
		return nil, errNoTimeout
	}
	present, err := staticpod.Load(node.ManifestDir)
	if err != nil {
		return nil, err
	}
	pods := &staticpod.Pods{Dir: node.ManifestDir, Node: host.Name, BackupDir: node.DefaultState.BackupDir(), StandBy: staticpod.StandBy, Timeout: options.Timeout}
	if pods.Credentials, err = kube.Connect(options.Kubeconfig); err != nil {
		return nil, err
	}
	runtime, err := cri.Connect(host.CRISocket)
	if err != nil {
		return nil, err
	}
	m := &Machine{Options: options, Host: host, State: node.DefaultState, Pods: pods, Runtime: runtime, Present: present}
	if pods.Runtime, pods.YieldEtcd, pods.YieldAddress = runtime, m.yieldEtcd, m.yieldAddress; options.RefuseUntilReady {
		pods.ShutPort = m.shutPort
	}
	return m, nil
}

// Close releases the machine.
func (m *Machine) Close() { m.Runtime.Close() }

// Kubeadm opens a kubeadm binary with the environment that this node's manifests were rendered in.
// stored is the ClusterConfiguration that they came from, and may be nil.
func (m *Machine) Kubeadm(ctx context.Context, path string, stored *config.Document) (*kubeadm.Tool, error) {
	tool, err := kubeadm.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	tool.Kubeconfig, tool.KubeletKubeconfig, tool.BinDir = m.Kubeconfig, node.KubeletConf, filepath.Dir(m.Host.Binary("kubelet").Path)
	tool.Timeout = max(tool.Timeout, m.Timeout)

	var configured []corev1.EnvVar
	if err := stored.Decode(&configured, "scheduler", "extraEnvs"); err != nil {
		return nil, err
	}
	if scheduler := m.Present[staticpod.Scheduler]; scheduler != nil {
		for _, variable := range scheduler.Env() {
			if kubeadm.IsProxyVariable(variable.Name) && !slices.ContainsFunc(configured, func(c corev1.EnvVar) bool { return c.Name == variable.Name }) {
				tool.ProxyEnv = append(tool.ProxyEnv, variable.Name+"="+variable.Value)
			}
		}
	}
	return tool, nil
}

// Render returns the manifests that this node should have. etcd keeps its peers, and never goes back a version.
func (m *Machine) Render(ctx context.Context, tool *kubeadm.Tool, local config.File) (staticpod.Set, error) {
	return m.render(ctx, tool, local, m.Present[staticpod.Etcd])
}

func (m *Machine) render(ctx context.Context, tool *kubeadm.Tool, local config.File, etcd *staticpod.Manifest) (staticpod.Set, error) {
	rendered, err := renderPatched(ctx, tool, local)
	if err != nil {
		return nil, err
	}
	if etcd == nil || rendered[staticpod.Etcd] == nil {
		return rendered, nil
	}
	if wanted := rendered[staticpod.Etcd].Version(); !wanted.IsZero() && wanted.Less(etcd.Version()) {
		m.Warn("etcd on %s stays at %s, since the configuration's %s would be a downgrade", m.Host.Name, etcd.Version(), wanted)
		// kubeadm chooses etcd's flags by the tag, so it must render again.
		local = local.Clone()
		if err := local.Find(config.Cluster).Set(cri.Tag(etcd.Image()), "etcd", "local", "imageTag"); err != nil {
			return nil, err
		}
		if rendered, err = tool.Render(ctx, local); err != nil {
			return nil, err
		}
	}
	if from, to := etcd.HostPath(etcd.Flag("data-dir")), rendered[staticpod.Etcd].HostPath(rendered[staticpod.Etcd].Flag("data-dir")); from != to {
		return nil, fmt.Errorf("etcd's data directory would change from %s to %s, and the data would not follow", from, to)
	}
	rendered[staticpod.Etcd], err = staticpod.KeepMembership(etcd, rendered[staticpod.Etcd])
	return rendered, err
}
