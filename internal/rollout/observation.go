package rollout

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/component"
	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/component/kernel"
	"github.com/kuberefit/kuberefit/internal/component/kubelet"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/health"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/rollout/leftover"
	"github.com/kuberefit/kuberefit/internal/visit"
	"github.com/kuberefit/kuberefit/internal/visit/window"
	"github.com/kuberefit/kuberefit/pkg/config"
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
	Steering inventory.Steering `json:"steering"`
	// Incomplete is true when it has an outage, or could not reach the API. The fields below are then not to be relied on.
	Incomplete bool        `json:"incomplete,omitempty"`
	Outage     plan.Outage `json:"outage"`

	// Route is there when it has found that the run needs several hops. It is then incomplete.
	Route []Waypoint `json:"route,omitempty"`
	// Via has how far it is from each version on the way. The fields below compare it with the last.
	Via []Comparison `json:"via,omitempty"`

	Kubelet kubelet.Observation `json:"kubelet"`
	Kernel  kernel.Observation  `json:"kernel,omitzero"`
	System  plan.System         `json:"system,omitzero"`
	// Etcd is nil unless it runs etcd as a service. With OnlyEtcd it is no node, and its name is the inventory's.
	Etcd            *plan.EtcdHost            `json:"etcd,omitempty"`
	OnlyEtcd        bool                      `json:"only_etcd,omitempty"`
	RebootTimeout   time.Duration             `json:"reboot_timeout,omitempty"`
	LabelsAndTaints inventory.LabelsAndTaints `json:"marks"`
	// ControlPlane is nil on a worker.
	ControlPlane *controlplane.Observation `json:"control_plane,omitempty"`
	Findings     []plan.Finding            `json:"findings,omitempty"`
	// OnlyImages has all of its images if it may pull none, and is otherwise nil.
	OnlyImages []string `json:"only_images,omitempty"`
	// Backups names the whole ones that it has.
	Backups []string `json:"backups,omitempty"`
	// Typos are the variables that look mistyped, and Withdrawn those that would be undone.
	Typos     []inventory.Typo `json:"slips,omitempty"`
	Withdrawn []string         `json:"withdrawn,omitempty"`

	Draining inventory.Draining `json:"draining"`
	Health   health.Rules       `json:"health,omitzero"`
	// RequestsCertificate is true when its kubelet begins to ask the cluster for its serving certificate.
	RequestsCertificate bool `json:"requests_certificate,omitempty"`
	// ExpectsDrain names a variable that needs the node drained for any work on its kubelet.
	ExpectsDrain string `json:"expects_drain,omitempty"`

	// Unrecorded is true when the record of what variables own is out of date.
	Unrecorded  bool     `json:"unrecorded,omitempty"`
	Unexplained []string `json:"unexplained,omitempty"`
	// Leftovers names the variables that ask for what only Kubespray does.
	Leftovers   []string              `json:"leftovers,omitempty"`
	Differences []leftover.Difference `json:"differences,omitempty"`
	Hooks       visit.Hooks           `json:"hooks,omitempty"`
	Window      window.Rules          `json:"window"`
	KeyDigest   string                `json:"key_digest,omitempty"`
	// RefusesUntilReady is its refit_refuse_until_ready.
	RefusesUntilReady bool `json:"refuses_until_ready,omitempty"`
}

// Comparison is how far a host is from one version.
type Comparison struct {
	KubeletSettings []config.Change           `json:"kubelet_settings,omitempty"`
	ControlPlane    *controlplane.Observation `json:"control_plane,omitempty"`
	// Rejected names the settings that its binaries do not take.
	Rejected []string `json:"rejected,omitempty"`
}

// describe adds what only the host and its variables know to what its Node object says.
func (m Member) describe(n plan.Node, owedHooks string) plan.Node {
	n = m.Kubelet.Describe(m.Describe(n))
	n.ReservedPorts, n.System = m.Kernel.ReservedPorts, m.System
	if n.CordonOnly = !m.Draining.DrainNodes; m.ExpectsDrain != "" {
		n.ExpectsDrain = m.ExpectsDrain + " expects a drained node"
	}
	// The operator may have lifted the cordon since a hook failed.
	if n.OwesHooks = owedHooks != ""; owedHooks == visit.BeforeUncordon && n.Cordon == "" {
		n.DrainReason = cmp.Or(n.DrainReason, n.ExpectsDrain)
	}
	if m.Draining.AlwaysCordon && n.Cordon == plan.OperatorCordon {
		n.Cordon = ""
	}
	return n
}

func (m Member) judgeTypos(n plan.Node) []plan.Finding {
	withdrawn := slices.Clone(m.Withdrawn)
	// A typo is from a variable that is not set, so any change in its name takes something back.
	for _, change := range slices.Concat(n.Labels, n.Taints) {
		withdrawn = append(withdrawn, change.Source)
	}
	return inventory.Judge(m.Name, m.Typos, withdrawn)
}

// forNewProxyMode adds the kernel modules to a node.
func (m Member) forNewProxyMode(n *plan.Node) []plan.Finding {
	if n.Modules = m.Kernel.Modules; len(m.Kernel.Lacks) == 0 {
		return nil
	}
	return []plan.Finding{{Check: plan.HostCheck, Node: m.Name, Blocking: true, Message: "kube_proxy_mode needs the kernel modules " + strings.Join(m.Kernel.Lacks, ", ") + ", which cannot be loaded; install them"}}
}

// checkImages refuses what a stage step would fail on. An image that is named by its digest is left to that step.
func (m Member) checkImages(step plan.Step) []plan.Finding {
	lacking := slices.DeleteFunc(slices.Clone(step.Images), func(image string) bool {
		return strings.Contains(image, "@") || slices.ContainsFunc(m.OnlyImages, func(own string) bool { return strings.HasSuffix("/"+own, "/"+image) })
	})
	if m.OnlyImages == nil || len(lacking) == 0 {
		return nil
	}
	return []plan.Finding{{Check: plan.ProgramsCheck, Node: m.Name, Blocking: true, Message: component.LacksImages(lacking).Error()}}
}
