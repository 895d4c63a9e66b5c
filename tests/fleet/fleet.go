// Package fleet adds simulated workers to a lab cluster. Their Nodes and Pods are objects on the real API server, and
// the real Ansible runs the real playbook against them. What would run on such a host, its kubelet included, is a fake.
package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kuberefit/kuberefit/tests/lab"
)

const (
	playbook = "kuberefit.kubeadm.upgrade_cluster"
	// model is the real worker whose answers the simulated ones repeat.
	model = "w1"
)

// Fault is what goes wrong when a worker's kubelet is to be changed.
type Fault int

// The faults.
const (
	Fails Fault = iota + 1
	Vanishes
)

// Worker is one simulated host.
type Worker struct {
	Name, Zone string
	// Group is an inventory group, and may be "".
	Group string
	// Due is true when its kubelet needs a change that takes a drain, and Restart is how long that change takes.
	Due     bool
	Restart time.Duration
	Fault   Fault
	// Pods is how many it runs. Each takes its whole grace period to stop.
	Pods         int
	GraceSeconds int64
	// Budget names one that lets a single pod be away, and covers the worker's first. It may be "".
	Budget string
}

// Fleet is a lab cluster of one control-plane node and one real worker, and the simulated workers.
type Fleet struct {
	*lab.Cluster
	api  *rest.RESTClient
	stop func()

	asking sync.Mutex
	// answers has the model's in this run, by group, with its own name in them.
	answers map[string]string

	mu      sync.Mutex
	workers map[string]*Worker
	calls   map[string]int
	turns   []Turn
}

// Start boots the cluster, with no simulated worker yet.
func Start(ctx context.Context, logf lab.Logf) (*Fleet, error) {
	cluster, err := lab.Start(ctx, lab.Spec{ControlPlanes: 1, Workers: 1}, logf)
	if err != nil {
		return nil, err
	}
	f := &Fleet{Cluster: cluster, stop: func() {}}
	for _, step := range []func(context.Context) error{f.adopt, f.connect, f.serve} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, f.Close())
		}
	}
	return f, nil
}

// Close removes the cluster.
func (f *Fleet) Close() error {
	f.stop()
	return f.Cluster.Close()
}

// Playbook returns the command that runs the playbook with these further arguments.
func (f *Fleet) Playbook(ctx context.Context, args ...string) *exec.Cmd {
	f.asking.Lock()
	defer f.asking.Unlock()
	f.answers = map[string]string{}
	return f.Hub(ctx, append([]string{"ansible-playbook", "-i", f.Inventory(), playbook}, args...)...)
}

// adopt switches off the controllers, which would take the simulated nodes for dead.
func (f *Fleet) adopt(ctx context.Context) error {
	path := filepath.Join(f.Inventory(), "group_vars", "k8s_cluster", "fleet.yml")
	if err := os.WriteFile(path, []byte("kube_kubeadm_controller_extra_args: {controllers: bootstrap-signer-controller}\nrefit_health_waive: [controllers]\n"), 0o644); err != nil {
		return err
	}
	if output, err := f.Playbook(ctx).CombinedOutput(); err != nil {
		return fmt.Errorf("adopting the cluster: %w\n%s", err, output)
	}
	return nil
}

// connect uses a credential that flow control exempts, so that [Fleet.Requests] leaves the fakes' own out.
func (f *Fleet) connect(ctx context.Context) error {
	text, err := f.Exec(ctx, "cp1", "cat", "/etc/kubernetes/super-admin.conf")
	if err != nil {
		return err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(text))
	if err != nil {
		return err
	}
	route, err := f.RESTConfig()
	scheme := runtime.NewScheme()
	if err := errors.Join(err, corev1.AddToScheme(scheme)); err != nil {
		return err
	}
	route.CertData, route.KeyData = config.CertData, config.KeyData
	route.APIPath, route.GroupVersion, route.NegotiatedSerializer = "/api", &corev1.SchemeGroupVersion, serializer.NewCodecFactory(scheme).WithoutConversion()
	f.api, err = rest.RESTClientFor(route)
	return err
}

var administratorRequests = regexp.MustCompile(`(?m)^apiserver_flowcontrol_dispatched_requests_total\{flow_schema="global-default".*\} (\S+)$`)

// Requests returns the API server's count of those that came from the modules.
func (f *Fleet) Requests(ctx context.Context) (int, error) {
	metrics, err := f.api.Get().AbsPath("/metrics").DoRaw(ctx)
	match := administratorRequests.FindSubmatch(metrics)
	if match == nil {
		return 0, errors.Join(err, errors.New("the API server does not count an administrator's requests"))
	}
	count, err := strconv.ParseFloat(string(match[1]), 64)
	return int(count), err
}

// Calls returns how many times Ansible has connected to a worker.
func (f *Fleet) Calls(name string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.calls[name]
}

// Set replaces the simulated workers, and forgets what the earlier ones did.
func (f *Fleet) Set(ctx context.Context, workers []Worker) error {
	f.mu.Lock()
	f.workers, f.calls, f.turns = map[string]*Worker{}, map[string]int{}, nil
	for _, worker := range workers {
		f.workers[worker.Name] = &worker
	}
	f.mu.Unlock()
	return errors.Join(f.writeInventory(workers), f.populate(ctx, workers))
}

// Repair removes every worker's fault.
func (f *Fleet) Repair() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, worker := range f.workers {
		worker.Fault = 0
	}
}

// writeInventory goes by the workers' names, whose order is therefore the inventory's.
func (f *Fleet) writeInventory(workers []Worker) error {
	type object = map[string]any
	hosts, groups := object{}, object{"kube_node": object{"children": object{"simulated": nil}}}
	members := map[string]object{}
	for _, worker := range workers {
		if hosts[worker.Name] = nil; worker.Group == "" {
			continue
		}
		if members[worker.Group] == nil {
			members[worker.Group] = object{}
			groups[worker.Group] = object{"hosts": members[worker.Group]}
		}
		members[worker.Group][worker.Name] = nil
	}
	groups["simulated"] = object{"hosts": hosts, "vars": object{"ansible_ssh_executable": f.fakeSSH()}}
	text, err := json.Marshal(object{"all": object{"hosts": hosts, "children": groups}})
	return errors.Join(err, os.WriteFile(filepath.Join(f.Inventory(), "simulated.yml"), text, 0o644))
}
