package controlplane

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/certs"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
)

func (d *Desired) certDir() string { return node.CertDir(d.Local.Find(config.Cluster)) }

// eachDraft issues each certificate whose names change beside the live one, which keeps the names that no variable takes away.
// With an external CA the draft is nil.
func (n *Node) eachDraft(ctx context.Context, d *Desired, use func(*certs.Draft, config.Change) error) error {
	if d.overlay == nil {
		return nil
	}
	for _, doc := range slices.Sorted(maps.Keys(overlay.Certificates)) {
		if d.overlay.Documents[doc].Changed() {
			if err := n.withDraft(ctx, d, doc, use); err != nil {
				return err
			}
		}
	}
	return nil
}

func (n *Node) withDraft(ctx context.Context, d *Desired, doc inventory.Doc, use func(*certs.Draft, config.Change) error) error {
	certificate, result := overlay.Certificates[doc], d.overlay.Documents[doc]
	before, after := overlay.Texts(merge.At("names").Get(result.Before)), overlay.Texts(merge.At("names").Get(result.After))
	dropped, added := without(before, after), without(after, before)
	change := config.Change{Path: certificate.Stem + ".crt", Before: strings.Join(dropped, ", "), After: strings.Join(added, ", "), Items: true}
	if changes := d.overlay.Changes(doc); len(changes) > 0 {
		change.Source = changes[0].Source
	}
	if !certs.CanSign(d.certDir(), certificate.Stem) {
		return use(nil, change)
	}
	local := d.Local.Clone()
	if err := local.Find(config.Cluster).Set(after, certificate.Field...); err != nil {
		return err
	}
	draft, err := certs.NewDraft(d.certDir(), dropped, func(scratch string) error {
		return n.Tool.IssueInto(ctx, local, scratch, strings.ReplaceAll(certificate.Stem, "/", "-"))
	})
	if err != nil {
		return err
	}
	defer draft.Discard()
	if len(draft.Changes) == 0 { // kubeadm gives the certificate that name anyway.
		return nil
	}
	return use(draft, change)
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}

// reissueCertificates restarts nothing: etcd and the API server read these files again by themselves.
func (r *run) reissueCertificates(ctx context.Context) error {
	return r.eachDraft(ctx, r.desired, func(draft *certs.Draft, _ config.Change) error {
		if draft == nil {
			return nil
		}
		if err := draft.Install(r.State.BackUp); err != nil {
			return err
		}
		return draft.AwaitServed(ctx, r.Host.APIEndpoint, r.Timeout)
	})
}

func (r *run) renewCertificates(ctx context.Context) error {
	if err := r.Tool.RunWith(ctx, r.desired.Local, "certs", "renew", "all"); err != nil {
		return err
	}
	return followAdminConf()
}

// followAdminConf gives the user's copy of admin.conf the renewed credential.
func followAdminConf() error {
	home, _ := os.UserHomeDir()
	return certs.Follow(node.AdminConf, filepath.Join(home, ".kube", "config"))
}

// RenewExpired needs no API server, since an expired certificate may keep every one out of reach.
// It restarts nothing; the plan that follows restarts the consumers one node at a time.
func (m *Machine) RenewExpired(ctx context.Context) error {
	file, err := node.ReadConfig(node.KubesprayConfig)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	tool, err := m.Kubeadm(ctx, m.Host.Binary("kubeadm").Path, nil)
	if err != nil {
		return err
	}
	own := file.Find(config.Cluster)
	if own == nil {
		own = config.New(config.APIVersionFor(tool.Version), config.Cluster)
	}
	d := &Desired{}
	d.Upgrade.Version = tool.Version
	if err := errors.Join(own.Set(node.CertDirOf(m.Present[staticpod.APIServer]), "certificatesDir"), m.setLocal(d, nil, own)); err != nil {
		return err
	}
	for _, name := range m.Host.Expired {
		if err := tool.RunWith(ctx, d.Local, "certs", "renew", name); err != nil {
			return err
		}
	}
	if m.Pods.Credentials, err = kube.Connect(m.Kubeconfig); err != nil {
		return err
	}
	return followAdminConf()
}
