package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/kubeadm"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Desired is what the node and the cluster's ConfigMaps should be.
type Desired struct {
	// Upgrade has the wanted version and the settings for kubeadm's upgrade commands.
	Upgrade kubeadm.Upgrade
	// Shared is the ClusterConfiguration to store. It has the stored version, which only `upgrade apply` may change.
	Shared *config.Document
	// Kubelet is the cluster-wide kubelet configuration to store, or nil to keep it.
	Kubelet *config.Document
	// Local is this host's own configuration at the wanted version, from which its manifests come.
	Local config.File

	RenewCertificates, UpgradeEtcd bool

	// overlay is nil when a file is the whole desired state.
	overlay    *overlay.Overlay
	parameters inventory.Parameters
	proxy      *config.Document
	files      []overlay.File
	scratch    string
	// presentFile and wantedFile are Kubespray's kubeadm-config.yaml, where the node has one.
	presentFile, wantedFile config.File
}

// Choices override what a file's UpgradeConfiguration says. Zero values leave that alone.
type Choices struct {
	PatchesDir                            string
	SkipPhases, IgnorePreflightErrors     []string
	RenewCertificates, UpgradeEtcd, Force *bool
}

// FromFile takes a kubeadm configuration as the whole desired state. What it has no document for stays as stored.
func (n *Node) FromFile(ctx context.Context, file config.File, target version.Version, choices Choices) (*Desired, error) {
	own := file.Find(config.Cluster)
	d, err := n.newDesired(file, target, choices)
	if err != nil {
		return nil, err
	}
	if own == nil {
		d.Shared = n.Stored
		if own, err = n.withOwnFields(n.Stored); err != nil {
			return nil, err
		}
	}
	if err := n.setLocal(d, file, own); err != nil {
		return nil, err
	}
	if d.Shared == nil {
		if d.Shared, err = Shared(ctx, n.Tool, n.Client, d.Local, n.Stored, n.StoredVersion); err != nil {
			return nil, err
		}
	}
	if file.Find(config.Kubelet) != nil && !kubeadm.Skips(d.Upgrade.SkipPhases, "upload-config/kubelet") {
		d.Kubelet, err = cluster.KubeletConfig.Rehearsed(n.Tool.Rehearse(ctx, n.Client, d.Local, "upload-config", "kubelet"))
	}
	return d, err
}

// ExistingDir returns dir if it exists, and otherwise "". Inventories name a patches directory whether they use it or not.
func ExistingDir(dir string) string {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return ""
	}
	return dir
}

// newDesired merges the choices with the file's. kubeadm has a section for the first node and one for the
// others; the stored version says which this node is.
func (n *Node) newDesired(file config.File, target version.Version, choices Choices) (*Desired, error) {
	var stated struct {
		CertificateRenewal    *bool    `json:"certificateRenewal"`
		EtcdUpgrade           *bool    `json:"etcdUpgrade"`
		ForceUpgrade          *bool    `json:"forceUpgrade"`
		IgnorePreflightErrors []string `json:"ignorePreflightErrors"`
		SkipPhases            []string `json:"skipPhases"`
	}
	base, section := file.Find(config.Upgrade), "node"
	if target != n.StoredVersion || base.Get(section) == nil {
		section = "apply"
	}
	var initSkips []string
	if err := errors.Join(base.Decode(&stated, section), file.Find(config.Init).Decode(&initSkips, "skipPhases")); err != nil {
		return nil, err
	}
	yes, no := true, false
	d := &Desired{
		RenewCertificates: *cmp.Or(choices.RenewCertificates, stated.CertificateRenewal, &yes),
		UpgradeEtcd:       *cmp.Or(choices.UpgradeEtcd, stated.EtcdUpgrade, &yes),
		Upgrade: kubeadm.Upgrade{
			Version: target, Base: base, Force: *cmp.Or(choices.Force, stated.ForceUpgrade, &no),
			PatchesDir:            cmp.Or(choices.PatchesDir, base.Text(section, "patches", "directory"), file.Find(config.Init).Text("patches", "directory")),
			IgnorePreflightErrors: slices.Concat(choices.IgnorePreflightErrors, stated.IgnorePreflightErrors),
			SkipPhases:            slices.Concat(choices.SkipPhases, stated.SkipPhases),
		},
	}
	for _, phase := range initSkips {
		if strings.HasPrefix(phase, "addon") {
			d.Upgrade.SkipPhases = append(d.Upgrade.SkipPhases, phase)
		}
	}
	return d, kubeadm.CheckSkipPhases(d.Upgrade.SkipPhases)
}

// setLocal spells out everything that kubeadm would otherwise guess from the host.
func (m *Machine) setLocal(d *Desired, file config.File, own *config.Document) error {
	own = own.Clone()
	start := file.Find(config.Init).Clone()
	if start == nil {
		start = config.New(own.APIVersion(), config.Init)
	}
	address, portText, err := net.SplitHostPort(m.Present[staticpod.APIServer].Endpoint())
	port, badPort := strconv.Atoi(portText)
	problems := []error{err, badPort, own.Set(d.Upgrade.Version, "kubernetesVersion")}
	fill := func(value any, path ...string) {
		if present := start.Get(path...); present == nil || present == "" {
			problems = append(problems, start.Set(value, path...))
		}
	}
	fill(address, "localAPIEndpoint", "advertiseAddress")
	fill(port, "localAPIEndpoint", "bindPort")
	fill(m.Host.Name, "nodeRegistration", "name")
	fill(m.Host.CRISocket, "nodeRegistration", "criSocket")
	if name := start.Text("nodeRegistration", "name"); !strings.EqualFold(name, m.Host.Name) {
		problems = append(problems, fmt.Errorf("the configuration is for node %s, and this is %s", name, m.Host.Name))
	}
	if d.Upgrade.PatchesDir != "" {
		problems = append(problems, start.Set(d.Upgrade.PatchesDir, "patches", "directory"))
	}
	d.Local = file.With(start).With(own)
	return errors.Join(problems...)
}
