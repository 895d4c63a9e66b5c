package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/component/addons"
	"github.com/kuberefit/kuberefit/internal/host/certs"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// Observation is how far the node, and the cluster as seen from it, are from the desired state.
type Observation struct {
	// Cluster lists this node alone.
	Cluster plan.Cluster `json:"cluster"`
	// KeepCertificates is true when renewal is switched off for this node.
	KeepCertificates bool    `json:"keep_certificates"`
	Drift            []Drift `json:"drift,omitempty"`
	// ClusterName and Endpoint are the clusterName and the controlPlaneEndpoint in the ConfigMap kubeadm-config.
	ClusterName string `json:"cluster_name,omitempty"`
	Endpoint    string `json:"endpoint,omitempty"`

	vipPath       string
	rendered      staticpod.Set
	later         switchOver
	storedKubelet *config.Document
}

// Rendered returns the manifest that one of the observed static pods should have.
func (o *Observation) Rendered(name string) *staticpod.Manifest { return o.rendered[name] }

// ObserveVersions is all that can be said when the wanted version is out of reach.
func (n *Node) ObserveVersions() *Observation {
	state := &plan.ControlPlane{Version: cmp.Or(n.Present[staticpod.APIServer].Version(), n.StoredVersion)}
	return &Observation{
		Cluster:     plan.Cluster{Version: n.StoredVersion, Nodes: []plan.Node{{Name: n.Host.Name, ControlPlane: state}}},
		ClusterName: n.Stored.Text("clusterName"), Endpoint: n.Stored.Text("controlPlaneEndpoint"),
	}
}

// Observe compares without changing anything.
func (n *Node) Observe(ctx context.Context, d *Desired) (*Observation, error) {
	o := n.ObserveVersions()
	o.KeepCertificates = !d.RenewCertificates
	state := o.Cluster.Nodes[0].ControlPlane
	record, err := n.State.Upgrade()
	if err != nil {
		return nil, err
	}
	state.Unfinished, state.LeadsEtcd = record != nil, n.leadsEtcd(ctx)
	if err := n.observeConfig(ctx, d, o); err != nil {
		return nil, err
	}
	if err := n.observePods(ctx, d, o); err != nil {
		return nil, err
	}
	state.ExternalCA = certs.ExternalCA(d.certDir())
	if state.ExpiringCertificates, err = certs.Due(d.certDir(), node.ConfigDir, n.Present[staticpod.Etcd] != nil, time.Now()); err != nil {
		return nil, err
	}
	err = n.eachDraft(ctx, d, func(draft *certs.Draft, change config.Change) error {
		if draft == nil && !state.ExternalCA {
			n.Warn("%s: left to etcd's external CA: %s", n.Host.Name, change)
		} else {
			state.CertificateNames = append(state.CertificateNames, change)
		}
		return nil
	})
	if err == nil {
		o.Cluster.Addons, err = n.Addons(d).Observe(ctx)
	}
	if err == nil && slices.ContainsFunc(o.Cluster.Addons, func(addon plan.Addon) bool { return addon.Name == addons.CoreDNS && len(addon.Changes) > 0 }) {
		err = d.namePatches(checkCoreDNSPatches(ctx, *n.Tool, d.Local))
	}
	if err != nil {
		return nil, err
	}
	attribute(d, o)
	return o, n.findDrift(ctx, d, o)
}

// Addons returns the manager of the addons for a desired state.
func (n *Node) Addons(d *Desired) *addons.Manager {
	return &addons.Manager{Client: n.Client, Tool: n.Tool, Config: d.Local, Proxy: d.proxy, SkipPhases: d.Upgrade.SkipPhases, Timeout: n.Timeout, Warn: n.Warn, Node: n.Host.Name, Gate: n.Gate, Software: d.parameters.Software, OnlyProxy: d.overlay != nil && d.overlay.Wants.Passing}
}

// immutable lists the settings that a running cluster cannot follow.
var immutable = []string{"networking.serviceSubnet", "networking.dnsDomain", "certificatesDir"}

func (n *Node) observeConfig(ctx context.Context, d *Desired, o *Observation) error {
	stored, err := config.File{n.Stored}.Convert(d.Shared.APIVersion())
	if err != nil {
		return fmt.Errorf("compare with the stored configuration: %w", err)
	}
	o.Cluster.Config = config.Diff(stored.Find(config.Cluster), d.Shared)
	for _, change := range o.Cluster.Config {
		// A second range for dual-stack is an addition that Kubernetes supports.
		if slices.Contains(immutable, change.Path) && change.Before != "" && !strings.HasPrefix(change.After, change.Before+",") {
			return fmt.Errorf("%s cannot change on a running cluster (%s); set it back", change.Path, change)
		}
	}
	if wasExternal := n.Stored.Get("etcd", "external") != nil; wasExternal && d.Shared.Get("etcd", "external") == nil && n.Present[staticpod.Etcd] == nil {
		return errors.New("the cluster has an external etcd and the configuration has none; add etcd.external to it")
	}
	if o.storedKubelet, err = cluster.KubeletConfig.Read(ctx, n.Client); err != nil {
		return err
	}
	if d.Kubelet != nil {
		o.Cluster.KubeletConfig = config.Diff(o.storedKubelet, d.Kubelet)
	}
	state := o.Cluster.Nodes[0].ControlPlane
	for _, wanted := range d.wantedFile {
		present := d.presentFile.Find(wanted.Kind())
		changes := config.Diff(present, wanted)
		if present.APIVersion() != wanted.APIVersion() {
			changes = append(changes, config.Change{Path: "apiVersion", Before: present.APIVersion(), After: wanted.APIVersion()})
		}
		for _, change := range changes {
			change.Path = string(wanted.Kind()) + "." + change.Path
			state.ConfigFile = append(state.ConfigFile, change)
		}
	}
	return nil
}

func (n *Node) observePods(ctx context.Context, d *Desired, o *Observation) (err error) {
	state := o.Cluster.Nodes[0].ControlPlane
	etcd := n.Present[staticpod.Etcd]
	if n.Earlier != nil {
		etcd = n.Earlier.rendered[staticpod.Etcd]
	}
	if o.rendered, err = n.render(ctx, n.Tool, d.Local, etcd); err == nil {
		err = checkPinnedImages(ctx, n.Tool, d.Local, n.Present, o.rendered, n.StoredVersion, d.Upgrade.Version)
	}
	if err != nil {
		return d.namePatches(err)
	}
	if etcd == nil {
		delete(o.rendered, staticpod.Etcd) // Adding a member is a join.
	} else {
		if !d.UpgradeEtcd || o.rendered[staticpod.Etcd] == nil {
			o.rendered[staticpod.Etcd] = etcd
		}
		state.Etcd, state.EtcdTarget = etcd.Version(), o.rendered[staticpod.Etcd].Version()
	}
	if d.overlay != nil {
		n.observeEtcdPrerequisites(d, state, etcd)
		if err := n.holdBack(ctx, d, o); err != nil {
			return err
		}
	}
	if state.StaticPods, err = n.Compare(ctx, o.rendered); err != nil {
		return err
	}
	if err := n.findHandEdits(ctx, d, state); err != nil {
		return err
	}
	if err := n.observeKubeVIP(ctx, d, o); err != nil {
		return err
	}
	for _, file := range d.files {
		planned := plan.File{Path: file.Path, Changes: file.Changes, Remove: file.Content == nil}
		for _, component := range staticpod.Components {
			if m := o.rendered[component]; m != nil && !planned.Remove && m.Reads(file.Path) {
				planned.Readers = append(planned.Readers, component)
			}
		}
		state.Files = append(state.Files, planned)
	}

	var images []string
	for _, pod := range state.StaticPods {
		images = append(images, o.rendered[pod.Name].Images()...)
	}
	for _, patch := range state.EtcdPatch {
		images = append(images, patch.After)
	}
	if state.Version != d.Upgrade.Version {
		// kubeadm's own checks ask for the pause image too.
		all, err := n.Tool.Images(ctx, d.Local)
		if err != nil {
			return err
		}
		images = append(images, all["pause"])
	}
	state.Images, err = n.Runtime.Missing(ctx, slices.DeleteFunc(images, func(image string) bool { return image == "" }))
	return err
}

// Compare says for each rendered manifest how the file differs, or else how the running process does.
func (m *Machine) Compare(ctx context.Context, rendered staticpod.Set) ([]plan.StaticPod, error) {
	var pods []plan.StaticPod
	for _, component := range staticpod.Components {
		if rendered[component] == nil {
			continue
		}
		pod := plan.StaticPod{Name: component, Changes: staticpod.Diff(m.Present[component], rendered[component])}
		if len(pod.Changes) == 0 {
			var err error
			if pod.Stale, err = m.Pods.Stale(ctx, m.Present[component]); err != nil {
				return nil, err
			}
		}
		pods = append(pods, pod)
	}
	return pods, nil
}
