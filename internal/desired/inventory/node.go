package inventory

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/pkg/taint"
)

// LabelsAndTaints are the labels and taints that the inventory wants on a Node.
type LabelsAndTaints struct {
	Labels map[string]string `json:"labels,omitempty"`
	// Respelled has another spelling of a label's value, which a Node that has it keeps: Kubespray writes true as True.
	Respelled map[string]string `json:"respelled,omitempty"`
	// Taints are in kubectl's syntax.
	Taints []string `json:"taints,omitempty"`
	// ControlPlaneTaint is nil on a worker.
	ControlPlaneTaint *bool `json:"control_plane_taint,omitempty"`
	// Incomplete is true when some variable is not known, so that nothing may be pruned.
	Incomplete bool `json:"incomplete,omitempty"`
}

func nodeRows() []row {
	return []row{
		rule(addLabelsAndTaints, "The Node's labels and taints. Those that something else set stay.", "node_labels", "node_taints").onEveryNode(),
		read("The label and the taint `nvidia.com/gpu`.", "nvidia_accelerator_enabled", "nvidia_gpu_nodes"),
		read("Ansible's own. A control-plane node has the control-plane taint unless it is also in `kube_node`.", "group_names", "inventory_hostname"),
	}
}

func (b *builder) inGroup(name string) bool { return slices.Contains(b.texts("group_names"), name) }

func addLabelsAndTaints(b *builder) {
	wanted := LabelsAndTaints{Labels: map[string]string{}, Respelled: map[string]string{}}
	if b.isOn("nvidia_accelerator_enabled") && slices.Contains(b.texts("nvidia_gpu_nodes"), b.text("inventory_hostname")) {
		wanted.Labels["nvidia.com/gpu"], wanted.Taints = "true", []string{"nvidia.com/gpu=:NoSchedule"}
	}
	labels := b.mapping("node_labels")
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		wanted.Labels[key] = merge.Text(labels[key])
		if python := inPython(labels[key]); python != wanted.Labels[key] {
			if wanted.Respelled[key] = python; b.site.Kubespray {
				wanted.Labels[key], wanted.Respelled[key] = python, wanted.Labels[key]
			}
		}
		if problems := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(wanted.Labels[key])...); len(problems) > 0 {
			b.fail(fmt.Errorf("node_labels has %s=%s: %s", key, wanted.Labels[key], problems[0]))
		}
	}
	wanted.Taints = append(wanted.Taints, b.texts("node_taints")...)
	if b.site.Address != "" && b.isSet("group_names") {
		wanted.ControlPlaneTaint = new(!b.inGroup("kube_node"))
	}
	if _, err := wanted.Request(); err != nil {
		b.fail(fmt.Errorf("node_taints: %w", err))
	}
	b.outcome.LabelsAndTaints = wanted
}

// inPython spells a value as Kubespray's templates do.
func inPython(value any) string {
	switch value {
	case true:
		return "True"
	case false:
		return "False"
	case nil:
		return "None"
	}
	return merge.Text(value)
}

// Request returns the taints as the whole of what the inventory owns.
func (m LabelsAndTaints) Request() (taint.Request, error) {
	request := taint.Request{ControlPlane: m.ControlPlaneTaint, Prune: !m.Incomplete}
	for _, spec := range m.Taints {
		edit, err := taint.Parse(spec)
		if err != nil {
			return request, err
		}
		request.Edits = append(request.Edits, edit)
	}
	return request, request.Validate()
}
