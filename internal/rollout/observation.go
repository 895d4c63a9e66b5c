package rollout

import (
	"github.com/kuberefit/kuberefit/internal/controlplane"
	"github.com/kuberefit/kuberefit/internal/inventory"
	"github.com/kuberefit/kuberefit/internal/kubelet"
	"github.com/kuberefit/kuberefit/internal/node"
	"github.com/kuberefit/kuberefit/internal/window"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Member is a host of the run, with how far it is from its variables.
type Member struct {
	node.Host
	// InventoryName is what Ansible calls it.
	InventoryName string `json:"inventory_name"`
	// Wants is its kube_version, or zero.
	Wants    version.Version    `json:"wants"`
	Identity inventory.Identity `json:"identity"`

	Kubelet kubelet.Observation `json:"kubelet"`
	Marks   inventory.Marks     `json:"marks"`
	// ControlPlane is nil on a worker.
	ControlPlane *controlplane.Observation `json:"control_plane,omitempty"`
	Findings     []plan.Finding            `json:"findings,omitempty"`

	// Unrecorded is true when the record of what variables own is out of date.
	Unrecorded  bool     `json:"unrecorded,omitempty"`
	Unexplained []string `json:"unexplained,omitempty"`
	// Leftovers names the variables that ask for what only Kubespray does.
	Leftovers []string     `json:"leftovers,omitempty"`
	Hooks     Hooks        `json:"hooks,omitempty"`
	Window    window.Rules `json:"window"`
	KeyDigest string       `json:"key_digest,omitempty"`
	// RefusesUntilReady is its refit_refuse_until_ready.
	RefusesUntilReady bool `json:"refuses_until_ready,omitempty"`
}
