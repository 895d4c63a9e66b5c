package plan

import (
	"strings"

	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Pass is a part of a run. Within a hop, every step of one pass ends before the next pass starts, but for the kubelets of [Goal.Combine].
type Pass string

// The passes, in order.
const (
	RepairPass       Pass = "repair"
	StagePass        Pass = "stage"
	ProtectPass      Pass = "protect"
	NodesPass        Pass = "nodes"
	KernelPass       Pass = "kernel"
	EtcdPatchPass    Pass = "etcd-patch"
	EtcdServicePass  Pass = "etcd-service"
	EtcdPass         Pass = "etcd"
	ControlPlanePass Pass = "control-plane"
	SwitchPass       Pass = "switch"
	RewritePass      Pass = "rewrite"
	AddonsPass       Pass = "addons"
	KubeletsPass     Pass = "kubelets"
)

// Action is the stable name of a kind of step. Later releases add more.
type Action string

// The actions, in the order in which one node meets them.
const (
	RenewExpired        Action = "renew-expired-certificates"
	Start               Action = "start"
	Stage               Action = "stage"
	SnapshotEtcd        Action = "snapshot-etcd"
	Label               Action = "label"
	Taint               Action = "taint"
	LoadModules         Action = "load-modules"
	ReservePorts        Action = "reserve-ports"
	PatchEtcd           Action = "patch-etcd"
	SnapshotRaft        Action = "snapshot-raft"
	UploadConfig        Action = "upload-config"
	CheckUpgrade        Action = "check-upgrade"
	RenewCertificates   Action = "renew-certificates"
	ReissueCertificates Action = "reissue-certificates"
	WriteFile           Action = "write-file"
	Restart             Action = "restart"
	RemoveFile          Action = "remove-file"
	UpgradeApply        Action = "upgrade-apply"
	UpgradeNode         Action = "upgrade-node"
	WriteConfigFile     Action = "write-config-file"
	Switch              Action = "switch"
	RewriteData         Action = "rewrite-data"
	UpdateAddon         Action = "update-addon"
	CordonNode          Action = "cordon"
	Drain               Action = "drain"
	UpdateRuntime       Action = "update-runtime"
	InstallCrictl       Action = "install-crictl"
	UpdateLoadBalancer  Action = "update-load-balancer"
	InstallTools        Action = "install-tools"
	ConfigureKubelet    Action = "configure-kubelet"
	ReplaceKubelet      Action = "replace-kubelet"
	RestartKubelet      Action = "restart-kubelet"
	UpgradePackages     Action = "upgrade-packages"
	Reboot              Action = "reboot"
	FinishReboot        Action = "finish-reboot"
	Uncordon            Action = "uncordon"
	RunHooks            Action = "run-hooks"
)

// Step is one piece of work.
type Step struct {
	Pass   Pass   `json:"pass"`
	Action Action `json:"action"`
	// Node is where the step runs. It is empty for an addon, the snapshot and the rewriting of stored data.
	Node string `json:"node,omitempty"`
	// Subject is the component, ConfigMap, file or addon, for actions that have several.
	Subject string          `json:"subject,omitempty"`
	Reason  string          `json:"reason"`
	Changes []config.Change `json:"changes,omitempty"`
	// Images are the container images that a stage step makes sure of.
	Images []string `json:"images,omitempty"`
	// Downloads are the files that it fetches.
	Downloads []Download `json:"downloads,omitempty"`
	// Restarts names the processes that the step stops and starts.
	Restarts []string `json:"restarts,omitempty"`
	// Hop is the version that it leads to, in a plan with [Plan.Via]. Staging and the snapshot serve all, and have none.
	Hop version.Version `json:"hop,omitzero"`
}

// String names the step, uniquely within a hop: "cp1: restart kube-apiserver".
func (s Step) String() string {
	name := strings.TrimSpace(string(s.Action) + " " + s.Subject)
	if s.Node == "" {
		return name
	}
	return s.Node + ": " + name
}

// Plan is the remaining work. It must not be carried out unless [Plan.Err] is nil.
type Plan struct {
	From version.Version `json:"from"`
	To   version.Version `json:"to"`
	// Via is the goal's.
	Via   []version.Version `json:"via,omitempty"`
	Steps []Step            `json:"steps"`
	// Rounds holds the same steps, as they are carried out.
	Rounds   []Round   `json:"rounds,omitempty"`
	Findings []Finding `json:"findings,omitempty"`
}

// Nodes returns the nodes that have work in a pass, in the order in which they must take their turn.
func (p Plan) Nodes(pass Pass) []string {
	var nodes []string
	listed := map[string]bool{"": true}
	for _, step := range p.Steps {
		if step.Pass == pass && !listed[step.Node] {
			nodes, listed[step.Node] = append(nodes, step.Node), true
		}
	}
	return nodes
}
