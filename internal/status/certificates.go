package status

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/kuberefit/kuberefit/internal/host/certs"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
)

// The kinds of certificate, as the report names them.
const (
	controlPlaneCertificates = "control plane"
	etcdCertificates         = "etcd service"
	kubeletCertificates      = "kubelet client"
	authorities              = "CA"
)

// Certificate is a host's first of its kind to expire.
type Certificate struct {
	Kind string
	certs.End
}

func (r *Reader) addCertificate(kind string, end certs.End) {
	switch i := slices.IndexFunc(r.host.Certificates, func(c Certificate) bool { return c.Kind == kind }); {
	case i < 0:
		r.host.Certificates = append(r.host.Certificates, Certificate{kind, end})
	case end.At.Before(r.host.Certificates[i].At):
		r.host.Certificates[i].End = end
	}
}

func (r *Reader) addCertificateFiles(kind string, paths ...string) {
	for _, path := range paths {
		if at, due := certs.DueFile(path, time.Now()); !at.IsZero() {
			r.addCertificate(kind, certs.End{Name: filepath.Base(path), At: at, Due: due})
		}
	}
}

func (r *Reader) addNodeCertificates(manifests staticpod.Set) {
	// The kubelet rotates its own late in its life, so it is never due.
	if own, _ := certs.FromKubeconfig(node.KubeletConf); own != nil {
		r.addCertificate(kubeletCertificates, certs.End{Name: filepath.Base(node.KubeletConf), At: own.NotAfter})
	}
	server, stacked := manifests[staticpod.APIServer], manifests[staticpod.Etcd] != nil
	if server == nil {
		return
	}
	dir := node.CertDirOf(server)
	ends, err := certs.Ends(dir, node.ConfigDir, stacked, time.Now())
	if err != nil {
		r.problem("a certificate cannot be read: %v", err)
	}
	for _, end := range ends {
		r.addCertificate(controlPlaneCertificates, end)
	}
	const ever = 200 // In years.
	for name := range certs.AuthoritiesEnding(dir, time.Now().AddDate(ever, 0, 0)) {
		at, due := certs.DueFile(filepath.Join(dir, name+".crt"), time.Now())
		r.addCertificate(authorities, certs.End{Name: name, At: at, Due: due})
	}
	if !stacked {
		r.addCertificateFiles(etcdCertificates, server.HostPath(server.Flag("etcd-certfile")))
	}
}

// problem is empty for a certificate that needs nothing yet.
func (c Certificate) problem(now time.Time) string {
	state, expired := "expires", now.After(c.At)
	if expired {
		state = "expired"
	} else if !c.Due {
		return ""
	}
	remedy := map[string]string{
		authorities:         "rotate it, since kuberefit does not",
		kubeletCertificates: "make a new kubelet.conf with `kubeadm kubeconfig user`",
	}[c.Kind]
	if remedy == "" {
		remedy = "upgrade_cluster renews it, unless renewal is off or the CA is external"
	}
	return fmt.Sprintf("the %s certificate %s %s on %s; %s", c.Kind, c.Name, state, c.At.UTC().Format(time.DateOnly), remedy)
}
