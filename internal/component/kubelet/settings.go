package kubelet

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/kubeletconf"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// Observation is how far a kubelet's settings are from the inventory's.
type Observation struct {
	Changes     []config.Change `json:"changes,omitempty"`
	Stale       string          `json:"stale,omitempty"`
	DrainReason string          `json:"drain_reason,omitempty"`
}

// Describe adds the observation to a node.
func (o Observation) Describe(n plan.Node) plan.Node {
	n.KubeletSettings, n.KubeletStale, n.DrainReason = o.Changes, o.Stale, o.DrainReason
	return n
}

// placement lists the settings and flags by which running pods got their CPUs, memory and cgroups.
var placement = []string{"cpuManagerPolicy", "memoryManagerPolicy", "topologyManager", "reservedSystemCPUs", "reservedMemory", "--reserved-memory", "cgroupsPerQOS", "cgroupRoot"}

// Observe compares without changing anything.
func Observe(ctx context.Context, m *controlplane.Machine, o *overlay.Overlay) (observed Observation, err error) {
	edit, err := o.Kubelet()
	if err != nil {
		return observed, err
	}
	observed.Changes = edit.Changes()
	if observed.Stale, err = stale(ctx, edit.Present.Paths()); err != nil {
		return observed, err
	}
	if path := movesPods(edit); path != "" {
		observed.DrainReason = "running pods cannot follow " + path
		return observed, nil
	}
	observed.DrainReason, err = overcrowding(ctx, m, edit.Present.Settings(), edit.Wanted.Settings())
	return observed, err
}

// stale says why the running kubelet does not reflect its files. One that is down is left to the plan's other checks.
func stale(ctx context.Context, paths []string) (string, error) {
	service, err := node.KubeletService(ctx)
	if err != nil || !service.Running() {
		return "", err
	}
	started, err := service.Started()
	for _, path := range paths {
		// A time in the future would ask for a restart on every run.
		if info, _ := os.Stat(path); err == nil && info != nil && info.ModTime().After(started) && info.ModTime().Before(time.Now()) {
			return path + " changed after it started", nil
		}
	}
	return "", err
}

func movesPods(edit *overlay.KubeletEdit) string {
	pinned := merge.At("cpuManagerPolicy").Get(edit.Wanted.Settings()) == "static"
	// This flag's syntax is not translated, so its effect is not known.
	reservedMemory := slices.DeleteFunc(edit.Changes(), func(change config.Change) bool { return change.Path != "--reserved-memory" })
	for _, change := range append(edit.Effect(), reservedMemory...) {
		if slices.ContainsFunc(placement, func(prefix string) bool { return strings.HasPrefix(change.Path, prefix) }) || pinned && strings.HasSuffix(change.Path, "Reserved.cpu") {
			return change.Path
		}
	}
	return ""
}

// overcrowding says which limit the node's pods would exceed. A starting kubelet fails those that no longer fit.
func overcrowding(ctx context.Context, m *controlplane.Machine, before, after any) (string, error) {
	lost := func(name corev1.ResourceName, capacity int64) *resource.Quantity {
		amount := withheld(after, name, capacity)
		amount.Sub(withheld(before, name, capacity))
		return &amount
	}
	names := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods}
	// A threshold may be a percentage. What takes nothing from the smallest node or the largest takes nothing from this one.
	if !slices.ContainsFunc(names, func(name corev1.ResourceName) bool { return lost(name, 0).Sign() > 0 || lost(name, 1<<50).Sign() > 0 }) {
		return "", nil
	}
	client, err := cluster.Connect(ctx, m.Kubeconfig, m.Timeout, m.Host.APIEndpoint)
	if err != nil {
		return "", err
	}
	var object corev1.Node
	if found, err := cluster.Find(ctx, client, "/api/v1/nodes/"+m.Host.Name, &object); !found {
		return "", err
	}
	pods, err := kube.List[corev1.Pod](ctx, client, "/api/v1/pods", kube.Selector{Fields: "spec.nodeName=" + m.Host.Name})
	for _, name := range names {
		needed := lost(name, object.Status.Capacity.Name(name, resource.DecimalSI).Value())
		if needed.Sign() <= 0 {
			continue
		}
		for _, pod := range pods {
			needed.Add(requested(pod, name))
		}
		if needed.Cmp(object.Status.Allocatable[name]) > 0 {
			return fmt.Sprintf("its pods would exceed the node's allocatable %s", name), err
		}
	}
	return "", err
}

// withheld is what a configuration keeps from pods. Only differences between two results mean anything.
func withheld(settings any, name corev1.ResourceName, capacity int64) resource.Quantity {
	const defaultMaxPods = 110
	if name == corev1.ResourcePods {
		limit, isSet := merge.At("maxPods").Get(settings).(float64)
		if !isSet || limit == 0 {
			limit = defaultMaxPods
		}
		return *resource.NewQuantity(-int64(limit), resource.DecimalSI)
	}
	return kubeletconf.Withheld(settings, string(name), capacity)
}

func requested(pod corev1.Pod, name corev1.ResourceName) (sum resource.Quantity) {
	switch {
	case pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
	case name == corev1.ResourcePods:
		sum.Set(1)
	default:
		// Counting init containers in full errs towards a drain.
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			sum.Add(container.Resources.Requests[name])
		}
		if whole := pod.Spec.Resources; whole != nil && sum.Cmp(whole.Requests[name]) < 0 {
			sum = whole.Requests[name].DeepCopy()
		}
		sum.Add(pod.Spec.Overhead[name])
	}
	return sum
}

// configure writes the kubelet's files.
func (u *Upgrader) configure() error {
	for _, file := range u.edit.Files {
		if err := u.written.Write(file.Path, file.Content); err != nil {
			return err
		}
	}
	return nil
}

// forgetAssignments removes the record of pinned CPUs and memory where the kubelet would refuse to start with it.
// It also looks at the policies, since an interrupted run may have changed the file and no more.
func (u *Upgrader) forgetAssignments() error {
	sources := u.edit.Wanted
	if u.written.Empty() { // Nothing had to be written, or it has been taken back.
		sources = u.edit.Present
	}
	settings, root := sources.Settings(), cmp.Or(sources.Last("root-dir"), "/var/lib/kubelet")
	for field, path := range map[string]string{"cpuManagerPolicy": root + "/cpu_manager_state", "memoryManagerPolicy": root + "/memory_manager_state"} {
		var state struct {
			Policy string `json:"policyName"`
		}
		recorded, _ := os.ReadFile(path)
		policy := cmp.Or(merge.Text(merge.At(field).Get(settings)), "none")
		if movesPods(u.edit) != "" || json.Unmarshal(recorded, &state) == nil && !strings.EqualFold(state.Policy, policy) {
			if err := os.RemoveAll(path); err != nil {
				return err
			}
		}
	}
	return nil
}
