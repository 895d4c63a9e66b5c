// Package status reads what the hosts and the cluster are now, and words it. It takes no lock, and writes and downloads nothing.
// What cannot be read becomes a line of the report, never an error.
package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kuberefit/kuberefit/internal/component/backup"
	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/component/etcdservice"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/envfile"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/internal/rollout"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// patience bounds the wait for something that may be down.
const patience = 5 * time.Second

const unreadNode = "its certificates, its drift and its container runtime"

// Versions are what a host runs. One that it lacks is empty.
type Versions struct {
	Kubelet, APIServer, Etcd version.Version `json:",omitzero"`
	Runtime, OS, Kernel      string          `json:",omitempty"`
}

// Host is what one host has told of itself.
type Host struct {
	// Name is the inventory's, and Node is empty on a host that is no node.
	Name, Node string
	Versions
	// Wants is its kube_version, and Waived has its refit_waive.
	Wants  version.Version `json:",omitzero"`
	Waived []plan.Check    `json:",omitempty"`
	// APIEndpoint is empty without an API server.
	APIEndpoint string `json:",omitempty"`
	APIReady    bool   `json:",omitempty"`
	// EtcdService is nil unless it runs etcd as one.
	EtcdService *plan.EtcdHost `json:",omitempty"`
	// LabelsAndTaints is nil when its variables could not be applied.
	LabelsAndTaints *inventory.LabelsAndTaints `json:",omitempty"`
	Certificates    []Certificate              `json:",omitempty"`
	Backups         []string                   `json:",omitempty"`
	Obstacles       []Obstacle                 `json:",omitempty"`
	// These are lines for the report's sections.
	Problems, Unfinished, Drift, Unchecked []string `json:",omitempty"`
}

// Rank is lowest for the host that can see most of the cluster.
func (h Host) Rank() int {
	return slices.Index([]bool{h.APIReady, h.APIEndpoint != "", h.EtcdService != nil, true}, true)
}

// Reader reads the host that the module runs on.
type Reader struct {
	rollout.Variables
	// Unusable, unless it is empty, says why the host's variables are missing. It is then compared with nothing.
	Unusable string

	// node is nil on a host that is no node, or cannot be inspected.
	node *node.Host
	host Host
}

// Open inspects the host, and returns its values for the variables that Kubespray would define.
func (r *Reader) Open(ctx context.Context) (own map[string]any) {
	r.host = Host{Name: r.InventoryName, Wants: r.Settings.Version, Waived: r.Settings.Waived()}
	if r.OnlyEtcd() {
		return map[string]any{"image_arch": runtime.GOARCH, "host_architecture": runtime.GOARCH}
	}
	var err error
	if r.node, err = node.Inspect(ctx, r.Settings.BinDir); err != nil {
		r.problem("%v", err)
		r.unchecked(unreadNode)
		return nil
	}
	return r.node.Context
}

// Read follows [Reader.Open]. It does not wait for a task that is changing the host.
func (r *Reader) Read(ctx context.Context) Host {
	if err := errors.Join(r.Settings.Check(), r.Settings.CheckSpelling()); err != nil {
		r.Unusable = err.Error()
	}
	if r.Unusable != "" {
		r.problem("%s", r.Unusable)
		r.unchecked("drift and the runtime's fit with later versions, since the variables cannot be used")
	}
	r.host.OS, r.host.Kernel = operatingSystem()
	r.host.Backups = slices.Sorted(maps.Keys(backup.List(node.DefaultState)))
	if slices.Contains(r.Groups, "etcd") {
		r.readEtcdService(ctx)
	}
	if r.node != nil {
		r.readNode(ctx)
	}
	return r.host
}

func (r *Reader) problem(format string, args ...any) {
	r.host.Problems = append(r.host.Problems, fmt.Sprintf(format, args...))
}

func (r *Reader) unchecked(format string, args ...any) {
	r.host.Unchecked = append(r.host.Unchecked, fmt.Sprintf(format, args...))
}

func operatingSystem() (name, kernel string) {
	text, err := os.ReadFile("/etc/os-release")
	if err != nil {
		text, _ = os.ReadFile("/usr/lib/os-release")
	}
	var system unix.Utsname
	_ = unix.Uname(&system)
	return envfile.Unit{Files: []envfile.File{{Text: string(text)}}}.Variables()["PRETTY_NAME"], unix.ByteSliceToString(system.Release[:])
}

func (r *Reader) readEtcdService(ctx context.Context) {
	services, err := etcdservice.Find(ctx)
	if err != nil {
		r.unchecked("etcd's service: %v", err)
	}
	if len(services) == 0 {
		return
	}
	r.host.Etcd, _ = binaries.VersionOf(ctx, "etcd", services[0].Executable()) // The comparison reports it.
	for _, service := range services {
		if !service.Running() {
			r.problem("%s.service is not running; see `journalctl -u %[1]s`", service.Name)
		}
		r.addCertificateFiles(etcdCertificates, service.Env["ETCD_CERT_FILE"], service.Env["ETCD_PEER_CERT_FILE"])
		r.addCertificateFiles(authorities, service.Env["ETCD_TRUSTED_CA_FILE"])
	}
	observed, err := etcdservice.Observe(ctx, r.InventoryName, node.DefaultState, r.Settings.Parameters())
	if observed == nil {
		r.unchecked("etcd's settings: %v", err)
		return
	}
	r.host.EtcdService = &observed.EtcdHost
	for i, member := range observed.Members {
		// The cluster's call asks the members of the main cluster.
		if member.Service == etcdservice.Events && member.Unhealthy && services[i].Running() {
			r.problem("%s is not healthy; see `journalctl -u %[1]s`", member.Service)
		}
		if r.Unusable == "" {
			r.compareEtcdMember(member, observed.Target)
		}
	}
}

func (r *Reader) readNode(ctx context.Context) {
	r.host.Node, r.host.APIEndpoint, r.host.Kubelet = r.node.Name, r.node.APIEndpoint, r.node.Binary("kubelet").Version
	if service, err := node.KubeletService(ctx); err == nil && !service.Running() {
		r.problem("the kubelet is not running; see `journalctl -u kubelet`")
	} else if err == nil && !service.Runs(service.Path) {
		running, _ := binaries.VersionOf(ctx, "kubelet", service.Executable())
		r.host.Kubelet = cmp.Or(running, r.host.Kubelet)
	}
	if len(r.node.Parked) > 0 {
		r.host.Unfinished = append(r.host.Unfinished, "a run has stopped "+strings.Join(r.node.Parked, ", ")+", and not started it again")
	}
	if record, _ := node.DefaultState.Upgrade(); record != nil { // The comparison reports a damaged one.
		r.host.Unfinished = append(r.host.Unfinished, fmt.Sprintf("the upgrade of its control plane to %s has begun", record.Target))
	}
	options := controlplane.Options{BinDir: r.Settings.BinDir, Kubeconfig: r.node.Kubeconfig(), Timeout: patience, Warn: func(string, ...any) {}}
	machine, err := controlplane.OpenMachine(r.node, options)
	if err != nil {
		r.problem("%v", err)
		r.unchecked(unreadNode)
		return
	}
	defer machine.Close()

	bounded, cancel := context.WithTimeout(ctx, patience)
	release, errRuntime := machine.Runtime.Release(bounded)
	if cancel(); errRuntime != nil {
		r.problem("the container runtime does not answer: %v", errRuntime)
	}
	r.host.Runtime = strings.TrimSpace(node.RuntimeAt(r.node.CRISocket) + " " + strings.TrimPrefix(release, "v"))
	if r.addNodeCertificates(machine.Present); r.node.APIEndpoint != "" {
		r.readControlPlane(ctx, machine, errRuntime == nil)
	}
	if r.Unusable == "" {
		r.compareNode(ctx, machine, errRuntime == nil)
	}
}

func (r *Reader) readControlPlane(ctx context.Context, machine *controlplane.Machine, hasRuntime bool) {
	r.host.APIServer = machine.Present[staticpod.APIServer].Version()
	if etcd := machine.Present[staticpod.Etcd]; etcd != nil {
		r.host.Etcd = etcd.Version()
	}
	var stopped []string
	for _, name := range staticpod.Components {
		if m := machine.Present[name]; m != nil && hasRuntime {
			if process, err := machine.Pods.Process(ctx, m); process == nil && err == nil {
				stopped = append(stopped, name)
				r.problem("%s is not running; see `crictl ps -a --name %[1]s`", name)
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	own, err := machine.Pods.Credentials.At(r.node.APIEndpoint)
	if err == nil {
		err = own.Ready(ctx)
	}
	if r.host.APIReady = err == nil; err != nil && !slices.Contains(stopped, staticpod.APIServer) {
		r.problem("the API server is not ready: %v", err)
	}
}
