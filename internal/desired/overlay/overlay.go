// Package overlay reads what a node and its cluster hold, and lays the inventory's variables over it.
package overlay

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"time"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/certs"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Source is where an overlay comes from.
type Source struct {
	Host       *node.Host
	State      node.State
	Variables  inventory.Overlay
	Unresolved inventory.Unresolved
	// Wants, unless it is nil, takes the place of the variables.
	Wants *inventory.Wants
	// Version is the wanted one. Zero keeps the cluster's.
	Version version.Version
	// Passing and Withheld are those of [inventory.Site].
	Passing  bool
	Withheld []string
	// Client reaches the cluster from a control-plane node. Without one, only the kubelet's settings are covered.
	Client *kube.Client
}

// Overlay is the node's desired state beside its present one.
type Overlay struct {
	*inventory.Outcome
	// KubesprayFile is nil where the node has none.
	KubesprayFile config.File
	// VIPPath is where kube-vip's manifest is, or would be.
	VIPPath string

	source      Source
	site        inventory.Site
	flags       *flagFile
	own, shared record
}

// Load reads everything and changes nothing.
func Load(ctx context.Context, source Source) (*Overlay, error) {
	o := &Overlay{source: source, site: inventory.Site{
		Kubespray: source.Host.KubesprayLayout(), Name: source.Host.Name, Version: source.Version, RuntimeSocket: source.Host.CRISocket,
		Documents: map[inventory.Doc]any{}, Files: os.DirFS("/"), Passing: source.Passing, Withheld: source.Withheld,
	}}
	o.site.Address, o.site.Port, _ = net.SplitHostPort(source.Host.APIEndpoint) // A worker has neither.
	o.site.ServiceRanges = func() (string, error) { return o.serviceRanges(ctx) }
	err := o.readKubelet(ctx)
	if err == nil && source.Client != nil {
		err = o.readControlPlane(ctx)
	}
	if err == nil {
		err = o.readRecords(ctx)
	}
	if err != nil {
		return nil, err
	}
	if o.site.Version.IsZero() {
		o.site.Version = source.Host.Binary("kubelet").Version
	}
	o.site.Downloads = slices.ContainsFunc(source.Host.Binaries, func(p binaries.Binary) bool { return p.Version != o.site.Version })
	o.Outcome, err = source.apply(o.site)
	return o, err
}

func (s Source) apply(site inventory.Site) (*inventory.Outcome, error) {
	if s.Wants != nil {
		return s.Wants.Apply(site)
	}
	return s.Variables.Apply(site, s.Unresolved)
}

func (o *Overlay) serviceRanges(ctx context.Context) (string, error) {
	const patience = 30 * time.Second
	client := o.source.Client
	if client == nil {
		// A control-plane node's kubelet is configured while its API server is out of service.
		if own := o.source.Host.ServiceRanges; own != "" {
			return own, nil
		}
		var err error
		if client, err = cluster.Connect(ctx, o.source.Host.Kubeconfig(), patience, o.source.Host.APIEndpoint); err != nil {
			return "", err
		}
	}
	stored, _, err := cluster.ReadKubeadmConfig(ctx, client)
	return stored.Text("networking", "serviceSubnet"), err
}

func (o *Overlay) readControlPlane(ctx context.Context) error {
	stored, storedVersion, err := cluster.ReadKubeadmConfig(ctx, o.source.Client)
	if err != nil {
		return err
	}
	if o.site.Documents[inventory.Cluster] = Tree(stored); o.site.Version.IsZero() {
		o.site.Version = storedVersion
	}
	for doc, slot := range map[inventory.Doc]cluster.Slot{inventory.Proxy: cluster.ProxyConfig, inventory.SharedKubelet: cluster.KubeletConfig} {
		document, err := slot.Read(ctx, o.source.Client)
		if err != nil {
			return err
		}
		o.offer(doc, document)
	}
	if o.KubesprayFile, err = node.ReadConfig(node.KubesprayConfig); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	o.offer(inventory.Init, o.KubesprayFile.Find(config.Init))
	o.offer(inventory.Upgrade, o.KubesprayFile.Find(config.Upgrade))

	for doc, certificate := range Certificates {
		names, err := certs.Names(node.CertDir(stored), certificate.Stem)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err == nil {
			o.site.Documents[doc] = map[string]any{"names": anyList(names)}
		}
	}
	var vip *staticpod.Manifest
	if o.VIPPath, vip, err = staticpod.FindKubeVIP(node.ManifestDir); err != nil {
		return err
	}
	if o.site.Documents[inventory.KubeVIP] = nil; vip != nil {
		o.offer(inventory.KubeVIP, vip.Document())
	}
	return nil
}

func (o *Overlay) offer(doc inventory.Doc, document *config.Document) {
	if document != nil {
		o.site.Documents[doc] = Tree(document)
	}
}

// Certificate is one whose names variables decide.
type Certificate struct {
	// Stem is its path among the certificates, without the extension.
	Stem string
	// Field holds its names in a ClusterConfiguration.
	Field []string
}

// Certificates maps their documents to them.
var Certificates = map[inventory.Doc]Certificate{
	inventory.APIServerCert:  {"apiserver", []string{"apiServer", "certSANs"}},
	inventory.EtcdServerCert: {"etcd/server", []string{"etcd", "local", "serverCertSANs"}},
	inventory.EtcdPeerCert:   {"etcd/peer", []string{"etcd", "local", "peerCertSANs"}},
}

// Wanted returns a merged document of a Kubernetes kind, or nil when there is none.
func (o *Overlay) Wanted(doc inventory.Doc) (*config.Document, error) {
	document, err := Document(o.Documents[doc].After)
	if err != nil {
		return nil, fmt.Errorf("apply the variables to %s: %w", doc, err)
	}
	return document, nil
}

// Follow gives a copy of a merged document, such as the one in Kubespray's file, the values that variables decide.
func (o *Overlay) Follow(doc inventory.Doc, wanted, follower *config.Document) (*config.Document, error) {
	source, tree := Tree(wanted), Tree(follower)
	for _, touch := range o.Documents[doc].Touches {
		if value := touch.Path.Get(source); !merge.Same(value, touch.Path.Get(tree)) {
			tree = touch.Path.Set(tree, value)
		}
	}
	return Document(tree)
}
