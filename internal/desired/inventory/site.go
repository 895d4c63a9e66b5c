package inventory

import (
	"io/fs"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Doc names a document that variables reach. The names are part of a stored format.
type Doc string

// The documents that the whole cluster shares.
const (
	Cluster       Doc = "kubeadm-config"
	Proxy         Doc = "kube-proxy"
	SharedKubelet Doc = "kubelet-config"
)

// The documents of one node. Lists of flags and variables have name/value items in all of them.
const (
	Kubelet Doc = "kubelet"
	// KubeletFlags has one list, "flags".
	KubeletFlags Doc = "kubelet-flags"
	KubeVIP      Doc = "kube-vip"
	// Init and Upgrade are in Kubespray's kubeadm-config.yaml.
	Init    Doc = "init"
	Upgrade Doc = "upgrade"
	// Each certificate has one list, "names".
	APIServerCert  Doc = "certificate:apiserver"
	EtcdServerCert Doc = "certificate:etcd/server"
	EtcdPeerCert   Doc = "certificate:etcd/peer"
)

const (
	yamlPrefix = "yaml:"
	textPrefix = "text:"
)

// Shared reports whether the cluster has the document only once.
func (d Doc) Shared() bool { return d == Cluster || d == Proxy || d == SharedKubelet }

// File returns the path of a document that is a file of its own, and otherwise "".
func (d Doc) File() string {
	if prefix, path, _ := strings.Cut(string(d), ":"); prefix+":" == yamlPrefix || prefix+":" == textPrefix {
		return path
	}
	return ""
}

// Record holds the places that variables have had.
type Record map[Doc][]merge.Entry

// Site is what a node and its cluster hold now.
type Site struct {
	// Passing is true when the version is one on the way to kube_version, and Withheld then names the settings that it lacks.
	Passing  bool
	Withheld []string
	// Kubespray is true on a node in Kubespray's layout.
	Kubespray bool
	// Version is the wanted one.
	Version version.Version
	// Downloads is true when the node lacks that version's binaries.
	Downloads bool
	// RuntimeSocket is the container runtime's.
	RuntimeSocket string
	// Name is the Node's.
	Name string
	// Address and Port are those of the node's API server, and empty on a worker.
	Address, Port string
	// Documents has those that the caller can write. Variables for any other are passed over.
	Documents map[Doc]any
	Record    Record
	// Files is the node's root directory. Files are only merged together with the [Cluster] document.
	Files fs.FS
	// ServiceRanges returns the cluster's service ranges. It is called only when a value depends on them.
	ServiceRanges func() (string, error)
}

// OlderKubespray reports whether Kubespray 2.26 or earlier wrote the node's files, for which some variables meant something else.
// From 2.27 the runtime's socket is in the kubelet's file, and before that among its flags.
func (s Site) OlderKubespray() bool {
	return s.Kubespray && merge.At("containerRuntimeEndpoint").Get(s.Documents[Kubelet]) == nil
}

// Outcome is what a site should hold.
type Outcome struct {
	Documents map[Doc]merge.Result
	// Wants gives the same documents without the variables.
	Wants Wants
	// Own holds this host's values for the [Cluster] document, where the stored ones are another host's.
	Own []merge.Want
	// PatchesDir holds kubeadm's patches, once the files are written. It is empty when there are none.
	PatchesDir      string
	LabelsAndTaints LabelsAndTaints
	Kernel          Kernel
	Findings        []plan.Finding
	// Unexplained lists the components' extra flags that neither a variable nor the installer accounts for.
	Unexplained []string
	// Withdrawn names the variables that are gone, and whose settings are being taken back.
	Withdrawn []string
	// KeyDigest tells encryption keys apart without showing them.
	KeyDigest string
}

// Record returns what must be stored before anything is written. Documents that were passed over keep their entries.
func (o *Outcome) Record(earlier Record) Record {
	record := Record{}
	for doc, entries := range earlier {
		record[doc] = entries
	}
	for doc, result := range o.Documents {
		if record[doc] = result.Record; len(result.Record) == 0 {
			delete(record, doc)
		}
	}
	return record
}
