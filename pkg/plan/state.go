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
	// Addons holds only those that kubeadm or Kubespray installed.
	Addons []Addon `json:"addons,omitempty"`
	// Unrewritten names the resources whose stored objects are, or will be, behind the encryption key that API servers write with.
	Unrewritten []string `json:"unrewritten,omitempty"`
	// Nodes holds every node, since skew involves those outside [Goal.Nodes] too.
	Nodes []Node `json:"nodes,omitempty"`
	// EtcdHosts are those that may be changed and run etcd as a service, whether or not they are nodes.
	EtcdHosts []EtcdHost `json:"etcd_hosts,omitempty"`
	// Findings are what observation itself found. They join the plan's, and [Goal.Waive] applies to them.
	Findings []Finding `json:"findings,omitempty"`
	// Via has one for each of [Goal.Via]. Without it the hops change only images, and settings arrive with the last.
	Via []Hop `json:"via,omitempty"`
}

// Addon is kube-proxy or a part of cluster DNS.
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
	KubeadmKubelet bool `json:"kubeadm_kubelet,omitempty"`
	// LocalKubelet is true when the kubelet reaches no API server but the node's own.
	LocalKubelet bool   `json:"local_kubelet,omitempty"`
	Cordon       Cordon `json:"cordon,omitempty"`
	// OutOfLoadBalancers is true while the node has the label that comes with our cordon, which may outlast it.
	OutOfLoadBalancers bool `json:"out_of_load_balancers,omitempty"`
	// Images are those that any pod needs, and the node lacks.
	Images []string `json:"images,omitempty"`
	// Modules are the kernel modules to load for a new mode of kube-proxy, and ReservedPorts what must change for the NodePort range.
	Modules       []config.Change `json:"modules,omitempty"`
	ReservedPorts []config.Change `json:"reserved_ports,omitempty"`
	// Labels and Taints are what must change on the Node.
	Labels []config.Change `json:"labels,omitempty"`
	Taints []config.Change `json:"taints,omitempty"`
	// KubeletSettings is what must change in the kubelet's configuration file and flags.
	KubeletSettings []config.Change `json:"kubelet_settings,omitempty"`
	// KubeletStale says why the running kubelet does not reflect those files, and is empty when it does.
	KubeletStale string `json:"kubelet_stale,omitempty"`
	// DrainReason says why pods cannot stay through the change of settings, and is empty when they can.
	DrainReason string `json:"drain_reason,omitempty"`
	// RejectsPods is true when, for that reason, a starting kubelet would end some of them.
	RejectsPods bool `json:"rejects_pods,omitempty"`
	// ExpectsDrain says why any work on the kubelet or the binaries needs a drain, such as a hook that may reboot the node.
	ExpectsDrain string `json:"expects_drain,omitempty"`
	// OwesHooks is true when an earlier run changed the node and did not get through its hooks.
	OwesHooks bool `json:"owes_hooks,omitempty"`
	// CordonOnly is [Goal.CordonOnly] for this node alone.
	CordonOnly bool `json:"cordon_only,omitempty"`
	// ControlPlane is nil on a worker.
	ControlPlane *ControlPlane `json:"control_plane,omitempty"`
	System
}

// System is what a node runs beside Kubernetes.
type System struct {
	// Downloads are the files that the node's steps need, those of Kubernetes included.
	Downloads []Download `json:"downloads,omitempty"`
	// Runtime is what must change in containerd, runc, the CNI binaries and the sandbox image, and Crictl in that tool.
	Runtime []config.Change `json:"runtime,omitempty"`
	Crictl  []config.Change `json:"crictl,omitempty"`
	// RuntimeUnfinished is true when an earlier run was interrupted while it changed the runtime.
	RuntimeUnfinished bool `json:"runtime_unfinished,omitempty"`
	// LoadBalancer is the static pod through which the node reaches the API, if that must change.
	LoadBalancer *StaticPod `json:"load_balancer,omitempty"`
	// Packages are those of the operating system that are upgraded, added or removed.
	Packages []config.Change `json:"packages,omitempty"`
	Reboots  RebootPolicy    `json:"reboots,omitempty"`
	// OwesReboot is true when packages were installed since the last boot, and Rebooted when no run has checked the node since its reboot.
	OwesReboot bool `json:"owes_reboot,omitempty"`
	Rebooted   bool `json:"rebooted,omitempty"`
}

// RebootPolicy says when a node reboots. With the zero value it never does.
type RebootPolicy string

// A node reboots when a package has changed, or whenever it is drained.
const (
	RebootOnUpgrade RebootPolicy = "on-upgrade"
	RebootAlways    RebootPolicy = "always"
)

// Download is a file that a host fetches. Its address has no credentials, and its checksum is empty when none is known yet.
type Download struct {
	URL      string `json:"url"`
	Checksum string `json:"checksum,omitempty"`
}

// EtcdHost is a host whose members of etcd, of the main and the events cluster, share one binary.
type EtcdHost struct {
	Name      string          `json:"name"`
	Target    version.Version `json:"target"`
	Members   []EtcdMember    `json:"members"`
	Downloads []Download      `json:"downloads,omitempty"`
	// ExpiringCertificates names those that are due for renewal and that the host can renew.
	ExpiringCertificates []string `json:"expiring_certificates,omitempty"`
	// Via is the host compared with the release of [EtcdPrerequisite], where a member is two minor versions behind.
	Via *EtcdHost `json:"via,omitempty"`
}

// EtcdMember is one service of such a host.
type EtcdMember struct {
	// Service is etcd or etcd-events, and Name is what the other members call it.
	Service string          `json:"service"`
	Name    string          `json:"name"`
	Version version.Version `json:"version"`
	// Settings is what must change in its environment file.
	Settings []config.Change `json:"settings,omitempty"`
	// Stale says why the running process does not reflect that file, and is empty when it does.
	Stale      string `json:"stale,omitempty"`
	Unhealthy  bool   `json:"unhealthy,omitempty"`
	Leads      bool   `json:"leads,omitempty"`
	OldRaftLog bool   `json:"old_raft_log,omitempty"`
}

// ControlPlane is the state of a control-plane node's components.
type ControlPlane struct {
	// Version is that of the node's API server.
	Version version.Version `json:"version"`
	// Unhealthy says why the API server is not ready, and is empty when it is.
	Unhealthy string `json:"unhealthy,omitempty"`
	// Unfinished is true when an upgrade began here and kubeadm's migrations have not yet run.
	Unfinished bool `json:"unfinished,omitempty"`
	// HoldsVIP is true on the node that has kube-vip's lease. It goes last, so that the address moves once.
	HoldsVIP bool `json:"holds_vip,omitempty"`
	// LeadsEtcd is true on the node of a stacked etcd's leader. If its etcd is to restart it goes last but for that one, so that the leadership moves once.
	LeadsEtcd bool `json:"leads_etcd,omitempty"`
	// StaticPods are named etcd, kube-apiserver, kube-controller-manager, kube-scheduler and kube-vip.
	StaticPods []StaticPod `json:"static_pods,omitempty"`
	// Files are those that must change, among the patches and the files that components read.
	Files []File `json:"files,omitempty"`
	// CertificateNames is what must change in the names of the node's certificates.
	CertificateNames []config.Change `json:"certificate_names,omitempty"`
	// Etcd and EtcdTarget are the present and the wanted version of a stacked etcd.
	Etcd       version.Version `json:"etcd,omitzero"`
	EtcdTarget version.Version `json:"etcd_target,omitzero"`
	// EtcdPatch is the change of image by which it first gets the release of [EtcdPrerequisite].
	EtcdPatch []config.Change `json:"etcd_patch,omitempty"`
	// OldRaftLog is true when the member would replay entries that the wanted version cannot read.
	OldRaftLog bool `json:"old_raft_log,omitempty"`
	// Switch is what the API server starts to produce only once every other accepts it, such as a new key's data or a new issuer's tokens.
	// StaticPods and Files then lead to the state before that.
	Switch []config.Change `json:"switch,omitempty"`
	// Images are those that the node needs and does not have.
	Images []string `json:"images,omitempty"`
	// ExpiringCertificates names the certificates that are due for renewal.
	ExpiringCertificates []string `json:"expiring_certificates,omitempty"`
	// ExternalCA is true when the node lacks the key to renew certificates.
	ExternalCA bool `json:"external_ca,omitempty"`
	// ConfigFile is what must change in the node's own copy of the kubeadm configuration.
	ConfigFile []config.Change `json:"config_file,omitempty"`
}

// File is a file to write or remove.
type File struct {
	Path    string          `json:"path"`
	Changes []config.Change `json:"changes,omitempty"`
	Remove  bool            `json:"remove,omitempty"`
	// Readers are the static pods that must restart to see it.
	Readers []string `json:"readers,omitempty"`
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
	// Via has a release of each minor version between the cluster's and Version, in order.
	// It may begin with the cluster's own, to which the nodes that lag are then brought first.
	Via []version.Version
	// Nodes are the ones that may be changed, in the preferred order. Nil means all.
	Nodes []string
	// ControlPlaneOnly leaves staging, programs and kubelets to the caller.
	ControlPlaneOnly bool
	// Combine names the control-plane nodes that may get a new minor version of the kubelet in the same visit as their
	// static pods, which then restart once for both. They do where that kubelet can reach no older API server.
	Combine []string
	// KeepCertificates turns renewal off.
	KeepCertificates bool
	// CordonOnly cordons the nodes that would otherwise be drained.
	CordonOnly bool
	// KeepSchedulable neither drains nor cordons.
	KeepSchedulable bool
	// Snapshot saves etcd before the version of Kubernetes or of etcd changes.
	Snapshot bool
	// Skip leaves passes out. Kubelets still never get ahead of the API servers. Without [KubeletsPass] a node still gets its runtime and packages.
	Skip []Pass
	// Waive turns the findings of these checks into warnings.
	Waive []Check
}
