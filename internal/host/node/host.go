// Package node observes the host that the module runs on, and keeps kuberefit's own files there.
package node

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/certs"
	"github.com/kuberefit/kuberefit/internal/host/command"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/internal/host/kubeletconf"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// The paths that are built into kubeadm.
const (
	ConfigDir         = "/etc/kubernetes"
	ManifestDir       = ConfigDir + "/manifests"
	AdminConf         = ConfigDir + "/admin.conf"
	KubeletConf       = ConfigDir + "/kubelet.conf"
	KubeadmKubeletDoc = "/var/lib/kubelet/config.yaml"
)

// The files that Kubespray adds.
const (
	KubesprayConfig     = ConfigDir + "/kubeadm-config.yaml"
	kubesprayKubeletDoc = ConfigDir + "/kubelet-config.yaml"
)

// Host is what a node can tell about itself with no API server.
type Host struct {
	// Name is the Node's name, which need not be the inventory's or the host's.
	Name string `json:"name"`
	Arch string `json:"arch"`
	// APIEndpoint is the host:port of the node's API server, and empty on a worker.
	APIEndpoint string            `json:"api_endpoint"`
	Binaries    []binaries.Binary `json:"programs"`
	// KubeletConfig is the file that the kubelet reads.
	KubeletConfig string `json:"kubelet_config"`
	CRISocket     string `json:"cri_socket"`
	// LocalKubelet is true when the kubelet reaches no API server but the node's own.
	LocalKubelet bool `json:"local_kubelet,omitempty"`
	// Parked names the components that an interrupted run left out of service.
	Parked []string `json:"parked"`
	// Expired names the certificates that have run out and that the node can renew, as kubeadm calls them.
	Expired []string `json:"expired"`
	// Context holds values for the variables that Kubespray would define.
	Context map[string]any `json:"-"`
	// ServiceRanges are those of the node's API server, and empty on a worker.
	ServiceRanges string `json:"-"`
}

// Inspect observes the host. binDir may be empty: the binaries are then looked for beside the kubelet.
func Inspect(ctx context.Context, binDir string) (*Host, error) {
	if _, err := os.Stat(KubeletConf); err != nil {
		return nil, fmt.Errorf("this host has not joined a cluster (join it, or take it out of kube_control_plane and kube_node), or the module does not run as root: %w", err)
	}
	identity, err := certs.FromKubeconfig(KubeletConf)
	if err != nil {
		return nil, fmt.Errorf("find the node's name: %w", err)
	}
	host := &Host{Name: strings.TrimPrefix(identity.Subject.CommonName, "system:node:"), Arch: runtime.GOARCH, Expired: []string{}}
	host.Parked = append([]string{}, staticpod.Parked(ManifestDir)...)

	manifests, err := staticpod.Load(ManifestDir)
	if err != nil {
		return nil, err
	}
	if m := manifests[staticpod.APIServer]; m != nil {
		if host.APIEndpoint = m.Endpoint(); host.APIEndpoint == "" {
			return nil, fmt.Errorf("the API server's manifest lacks kubeadm's annotation %s", staticpod.EndpointAnnotation)
		}
		host.Expired = append(host.Expired, certs.Expired(CertDirOf(m), ConfigDir, manifests[staticpod.Etcd] != nil, time.Now())...)
	}
	service, err := KubeletService(ctx)
	if err != nil {
		return nil, err
	}
	line, err := service.CommandLine(ctx)
	if err != nil {
		return nil, err
	}
	host.findKubeletSettings(service, line)
	if m := manifests[staticpod.APIServer]; m != nil && service.Flag("kubeconfig") == KubeletConf {
		client, err := kube.Connect(KubeletConf) // Whatever needs the credential reports the error.
		host.LocalKubelet = err == nil && m.Serves(client.Server())
	}
	if err := host.findBinaries(ctx, service, binDir); err != nil {
		return nil, err
	}
	host.findContext(service, manifests)
	return host, nil
}

// Outage returns what must be repaired before the node can be observed. renew is nil unless a variable decides it.
func (h *Host) Outage(renew *bool) plan.Outage {
	outage := plan.Outage{Node: h.Name, Stopped: h.Parked}
	if renew == nil || *renew {
		outage.Expired = h.Expired
	}
	return outage
}

// KubeadmKubelet reports whether the kubelet reads the files that kubeadm writes.
func (h *Host) KubeadmKubelet() bool { return h.KubeletConfig == KubeadmKubeletDoc }

// KubesprayLayout reports whether it reads Kubespray's.
func (h *Host) KubesprayLayout() bool { return h.KubeletConfig == kubesprayKubeletDoc }

// Kubeconfig returns the credential that the host has: only control-plane nodes have admin.conf.
func (h *Host) Kubeconfig() string {
	if h.APIEndpoint != "" {
		return AdminConf
	}
	return KubeletConf
}

// CertDir returns the directory of the certificates that a ClusterConfiguration names.
func CertDir(cluster *config.Document) string {
	return cmp.Or(cluster.Text("certificatesDir"), ConfigDir+"/pki")
}

// CertDirOf returns the one that an API server uses.
func CertDirOf(apiServer *staticpod.Manifest) string {
	return filepath.Dir(apiServer.Flag("service-account-signing-key-file"))
}

// Describe adds what only the host knows to what its Node object says.
func (h *Host) Describe(observed plan.Node) plan.Node {
	observed.KubeadmKubelet, observed.LocalKubelet, observed.Programs = h.KubeadmKubelet(), h.LocalKubelet, map[string]version.Version{}
	for _, binary := range h.Binaries {
		observed.Programs[binary.Name] = binary.Version
	}
	return observed
}

// Binary returns an installed binary; its Path is empty when the host lacks it.
func (h *Host) Binary(name string) binaries.Binary {
	if i := slices.IndexFunc(h.Binaries, func(p binaries.Binary) bool { return p.Name == name }); i >= 0 {
		return h.Binaries[i]
	}
	return binaries.Binary{Name: name}
}

// findKubeletSettings goes by the running kubelet, and by its unit while it is down.
func (h *Host) findKubeletSettings(service Service, line kubeletconf.CommandLine) {
	usual := KubeadmKubeletDoc
	if hostfs.IsRegular(kubesprayKubeletDoc) {
		usual = kubesprayKubeletDoc
	}
	h.KubeletConfig = cmp.Or(service.Flag("config"), line.Last("config"), usual)
	var settings any
	if sources, err := kubeletconf.Read(line, h.KubeletConfig); err == nil { // Whatever needs the settings reports the error.
		settings = sources.Settings()
	}
	h.CRISocket = cmp.Or(service.Flag("container-runtime-endpoint"), merge.Text(merge.At("containerRuntimeEndpoint").Get(settings)), defaultSocket())
}

func defaultSocket() string {
	sockets := []string{"/var/run/containerd/containerd.sock", "/var/run/crio/crio.sock", "/var/run/cri-dockerd.sock"}
	present := slices.IndexFunc(sockets, func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	})
	return "unix://" + sockets[max(0, present)]
}

func (h *Host) findBinaries(ctx context.Context, service Service, binDir string) error {
	for _, name := range []string{"kubeadm", "kubelet", "kubectl"} {
		path := command.Find(name, binDir, filepath.Dir(service.Path))
		if name == filepath.Base(service.Path) {
			path = service.Path
		}
		// A kubectl elsewhere, from a snap or a cloud SDK, is not the cluster's.
		if name == "kubectl" && filepath.Dir(path) != filepath.Dir(h.Binary("kubeadm").Path) {
			path = ""
		}
		if path == "" && name == "kubectl" {
			continue
		}
		if path == "" {
			return fmt.Errorf("%s is not installed, or bin_dir does not name its directory", name)
		}
		binary, err := binaries.Inspect(ctx, name, path)
		if err != nil {
			return err
		}
		h.Binaries = append(h.Binaries, binary)
	}
	return nil
}
