// Package plan turns what a cluster is and what it should be into ordered steps. It is pure: it reads
// no file and no cluster. Settings reach it as the [config.Diff] between what is there and what is wanted.
package plan

import (
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Cluster is the observed state.
type Cluster struct {
	// Version is the kubernetesVersion stored in the kubeadm-config ConfigMap.
	Version version.Version `json:"version"`
	// Config and KubeletConfig are what must change in the kubeadm-config and kubelet-config ConfigMaps, the version aside.
	Config        []config.Change `json:"config,omitempty"`
	KubeletConfig []config.Change `json:"kubelet_config,omitempty"`
	// Addons holds only those that kubeadm owns.
	Addons []Addon `json:"addons,omitempty"`
	// Nodes holds every node, since skew involves those outside [Goal.Nodes] too.
	Nodes []Node `json:"nodes,omitempty"`
}

// Addon is kube-proxy or CoreDNS.
type Addon struct {
	Name string `json:"name"`
	// Image is the wanted image, when it is not the present one.
	Image   string          `json:"image,omitempty"`
	Changes []config.Change `json:"changes,omitempty"`
	// RollingOut is true while pods of an earlier revision remain.
	RollingOut bool `json:"rolling_out,omitempty"`
}

// Cordon says who made a node unschedulable. The zero value is a schedulable node.
type Cordon string

// A run releases its own cordon, even one left by an earlier run, and never an operator's.
const (
	OwnCordon      Cordon = "own"
	OperatorCordon Cordon = "operator"
)

// Node is one node's observed state.
type Node struct {
	Name string `json:"name"`
	// Kubelet is the version that is running.
	Kubelet version.Version `json:"kubelet"`
	// Programs maps kubeadm, kubelet and kubectl, where installed, to the version on disk.
	Programs map[string]version.Version `json:"programs,omitempty"`
	// KubeadmKubelet is true when the kubelet reads the files that kubeadm writes. Kubespray's does not.
	KubeadmKubelet bool   `json:"kubeadm_kubelet,omitempty"`
	Cordon         Cordon `json:"cordon,omitempty"`
	// ControlPlane is nil on a worker.
	ControlPlane *ControlPlane `json:"control_plane,omitempty"`
}

// ControlPlane is the state of a control-plane node's components.
type ControlPlane struct {
	// Version is that of the node's API server.
	Version version.Version `json:"version"`
	// Unhealthy says why the API server is not ready, and is empty when it is.
	Unhealthy string `json:"unhealthy,omitempty"`
	// Unfinished is true when an upgrade began here and kubeadm's migrations have not yet run.
	Unfinished bool `json:"unfinished,omitempty"`
	// StaticPods are named etcd, kube-apiserver, kube-controller-manager and kube-scheduler.
	StaticPods []StaticPod `json:"static_pods,omitempty"`
	// Etcd and EtcdTarget are the present and the wanted version of a stacked etcd.
	Etcd       version.Version `json:"etcd,omitzero"`
	EtcdTarget version.Version `json:"etcd_target,omitzero"`
	// Images are those that the node needs and does not have.
	Images []string `json:"images,omitempty"`
	// ExpiringCertificates names the certificates that are due for renewal.
	ExpiringCertificates []string `json:"expiring_certificates,omitempty"`
	// ExternalCA is true when the node lacks the key to renew certificates.
	ExternalCA bool `json:"external_ca,omitempty"`
	// ConfigFile is what must change in the node's own copy of the kubeadm configuration.
	ConfigFile []config.Change `json:"config_file,omitempty"`
}

// StaticPod is one component on one node.
type StaticPod struct {
	Name string `json:"name"`
	// Changes is what must change in the manifest.
	Changes []config.Change `json:"changes,omitempty"`
	// HandEdits are those of the changes that undo something no configuration explains.
	HandEdits []config.Change `json:"hand_edits,omitempty"`
	// Stale says why the running process does not reflect the files on disk, and is empty when it does.
	Stale string `json:"stale,omitempty"`
}

// Goal is the desired state and the limits on reaching it. The zero value keeps the version.
type Goal struct {
	Version version.Version
	// Nodes are the ones that may be changed, in the preferred order. Nil means all.
	Nodes []string
	// ControlPlaneOnly leaves staging, programs and kubelets to the caller.
	ControlPlaneOnly bool
	// KeepCertificates turns renewal off.
	KeepCertificates bool
	// CordonOnly cordons the nodes that would otherwise be drained.
	CordonOnly bool
	// Waive turns the findings of these checks into warnings.
	Waive []Check
}
