package kubelet

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// Observation is how far a kubelet's settings are from the inventory's.
type Observation struct {
	Changes     []config.Change `json:"changes,omitempty"`
	Stale       string          `json:"stale,omitempty"`
	DrainReason string          `json:"drain_reason,omitempty"`
	RejectsPods bool            `json:"rejects_pods,omitempty"`
	// Images has the sandbox image where the node lacks it, since a starting kubelet may have to make every sandbox anew.
	Images []string `json:"images,omitempty"`
}

// Describe adds the observation to a node.
func (o Observation) Describe(n plan.Node) plan.Node {
	n.KubeletSettings, n.KubeletStale, n.DrainReason = o.Changes, o.Stale, o.DrainReason
	n.RejectsPods, n.Images = o.RejectsPods, o.Images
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
	if len(observed.Changes) == 0 && observed.Stale == "" && o.Wants.Version == m.Host.Binary("kubelet").Version {
		return observed, nil
	}
	if image, _ := m.Runtime.SandboxImage(ctx); image != "" { // Preflight reports a runtime that is down.
		observed.Images, _ = m.Runtime.Missing(ctx, []string{image})
	}
	if path := movesPods(edit); path != "" {
		observed.DrainReason = "running pods cannot follow " + path
		return observed, nil
	}
	observed.DrainReason, err = rejection(ctx, m, o.LabelsAndTaints, edit.Present.Settings(), edit.Wanted.Settings())
	observed.RejectsPods = observed.DrainReason != ""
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
