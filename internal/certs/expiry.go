// Package certs inspects and reissues the certificates of a control-plane node.
package certs

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	certutil "k8s.io/client-go/util/cert"

	"github.com/kuberefit/kuberefit/internal/hostfs"
)

// signers maps each certificate that kubeadm issues to its authority.
var signers = map[string]string{
	"apiserver": "ca", "apiserver-kubelet-client": "ca", "front-proxy-client": "front-proxy-ca",
	"apiserver-etcd-client": "etcd/ca", "etcd/server": "etcd/ca", "etcd/peer": "etcd/ca", "etcd/healthcheck-client": "etcd/ca",
}

var kubeconfigs = []string{"admin.conf", "super-admin.conf", "controller-manager.conf", "scheduler.conf"}

// ExternalCA reports whether the cluster's authority has no key on this node.
func ExternalCA(certDir string) bool { return !hostfs.IsRegular(filepath.Join(certDir, "ca.key")) }

// Due names the certificates and kubeconfigs with less than a third of their lifetime left.
// With an external etcd, its client certificate is not kubeadm's to renew.
func Due(certDir, configDir string, stackedEtcd bool, now time.Time) ([]string, error) {
	var due []string
	check := func(name string, cert *x509.Certificate, err error) error {
		if err == nil && cert.NotAfter.Sub(now) < cert.NotAfter.Sub(cert.NotBefore)/3 {
			due = append(due, fmt.Sprintf("%s (until %s)", name, cert.NotAfter.Format(time.DateOnly)))
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(signers)) {
		// One whose own authority is external would be due on every run.
		if signers[name] == "etcd/ca" && !stackedEtcd || !ExternalCA(certDir) && !hostfs.IsRegular(filepath.Join(certDir, signers[name]+".key")) {
			continue
		}
		cert, err := fromFile(filepath.Join(certDir, name+".crt"))
		problems = append(problems, check(name, cert, err))
	}
	for _, name := range kubeconfigs {
		cert, err := FromKubeconfig(filepath.Join(configDir, name))
		problems = append(problems, check(name, cert, err))
	}
	return due, errors.Join(problems...)
}

// FromKubeconfig returns the client certificate of a kubeconfig's current context.
func FromKubeconfig(path string) (*x509.Certificate, error) {
	kubeconfig, err := clientcmd.LoadFromFile(path)
	if err == nil {
		err = clientcmd.ResolveLocalPaths(kubeconfig)
	}
	if err != nil {
		return nil, err
	}
	current := kubeconfig.Contexts[kubeconfig.CurrentContext]
	if current == nil || kubeconfig.AuthInfos[current.AuthInfo] == nil {
		return nil, fmt.Errorf("%s has no current user", path)
	}
	user := kubeconfig.AuthInfos[current.AuthInfo]
	if user.ClientCertificate != "" {
		return fromFile(user.ClientCertificate)
	}
	return fromPEM(path, user.ClientCertificateData)
}

func fromFile(path string) (*x509.Certificate, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return fromPEM(path, text)
}

func fromPEM(name string, text []byte) (*x509.Certificate, error) {
	chain, err := certutil.ParseCertsPEM(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return chain[0], nil
}
