// Package certs inspects and reissues the certificates of a control-plane node.
package certs

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
)

// signers maps each certificate that kubeadm issues to its authority.
var signers = map[string]string{
	"apiserver": "ca", "apiserver-kubelet-client": "ca", "front-proxy-client": "front-proxy-ca",
	"apiserver-etcd-client": "etcd/ca", "etcd/server": "etcd/ca", "etcd/peer": "etcd/ca", "etcd/healthcheck-client": "etcd/ca",
}

var kubeconfigs = []string{"admin.conf", "super-admin.conf", "controller-manager.conf", "scheduler.conf"}

// ExternalCA reports whether the cluster's authority has no key on this node.
func ExternalCA(certDir string) bool { return !hostfs.IsRegular(filepath.Join(certDir, "ca.key")) }

// CanSign reports whether the node has the key of a certificate's authority.
func CanSign(certDir, stem string) bool {
	return hostfs.IsRegular(filepath.Join(certDir, signers[stem]+".key"))
}

// Names returns the addresses and DNS names of a certificate.
func Names(certDir, stem string) ([]string, error) {
	cert, err := fromFile(filepath.Join(certDir, stem+".crt"))
	if err != nil {
		return nil, err
	}
	return names(cert), nil
}

// usualValidity is what kubeadm gives by default, and up to 1.30 always. Those releases also copy the CA's
// start date into each certificate, so its two dates may lie many years apart on the day it is issued.
const usualValidity = 365 * 24 * time.Hour

// Due names the certificates and kubeconfigs with less left than a third of their lifetime, and than a third of a year.
func Due(certDir, configDir string, stackedEtcd bool, now time.Time) (due []string, err error) {
	err = each(certDir, configDir, stackedEtcd, func(name string, cert *x509.Certificate) {
		if isDue(cert, now) {
			due = append(due, fmt.Sprintf("%s (until %s)", name, cert.NotAfter.Format(time.DateOnly)))
		}
	})
	return due, err
}

func isDue(cert *x509.Certificate, now time.Time) bool {
	return cert.NotAfter.Sub(now) < min(cert.NotAfter.Sub(cert.NotBefore), usualValidity)/3
}

// Expired names those that have run out and can be renewed here, as `kubeadm certs renew` does. [Due] reports unreadable ones.
func Expired(certDir, configDir string, stackedEtcd bool, now time.Time) (expired []string) {
	_ = each(certDir, configDir, stackedEtcd, func(name string, cert *x509.Certificate) {
		if now.After(cert.NotAfter) && !ExternalCA(certDir) {
			expired = append(expired, strings.ReplaceAll(name, "/", "-"))
		}
	})
	return expired
}

// AuthoritiesEnding yields the authorities that are not valid at a time, each with its end.
func AuthoritiesEnding(certDir string, by time.Time) iter.Seq2[string, time.Time] {
	return func(yield func(string, time.Time) bool) {
		for _, name := range slices.Compact(slices.Sorted(maps.Values(signers))) {
			if cert, _ := fromFile(filepath.Join(certDir, name+".crt")); cert != nil && cert.NotAfter.Before(by) && !yield(name, cert.NotAfter) {
				return
			}
		}
	}
}

// each visits the certificates that kubeadm renews. With an external etcd, its client certificate is not one.
func each(certDir, configDir string, stackedEtcd bool, visit func(name string, cert *x509.Certificate)) error {
	var problems []error
	check := func(name string, cert *x509.Certificate, err error) {
		if err == nil {
			visit(name, cert)
		} else if !errors.Is(err, fs.ErrNotExist) {
			problems = append(problems, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(signers)) {
		// One whose own authority is external would be due on every run.
		if signers[name] == "etcd/ca" && !stackedEtcd || !ExternalCA(certDir) && !CanSign(certDir, name) {
			continue
		}
		cert, err := fromFile(filepath.Join(certDir, name+".crt"))
		check(name, cert, err)
	}
	for _, name := range kubeconfigs {
		cert, err := FromKubeconfig(filepath.Join(configDir, name))
		check(name, cert, err)
	}
	return errors.Join(problems...)
}

// RenewedSince reports whether a kubeconfig's client certificate was issued after a time. Other edits do not count.
func RenewedSince(kubeconfig string, since time.Time) bool {
	cert, _ := FromKubeconfig(kubeconfig)
	info, err := os.Stat(kubeconfig)
	if cert == nil || err != nil || !info.ModTime().After(since) {
		return false
	}
	issued := cert.NotAfter.Add(-usualValidity)
	// A file's clock is coarse, so it can lag behind the date of what was just written to it.
	if issued.Before(cert.NotBefore) || issued.After(info.ModTime().Add(time.Second)) {
		issued = cert.NotBefore // It has another validity.
	}
	return issued.After(since) && issued.Before(time.Now())
}

// FromKubeconfig returns the client certificate of a kubeconfig's current context.
func FromKubeconfig(path string) (*x509.Certificate, error) {
	kubeconfig, err := kube.LoadKubeconfig(path)
	if err != nil {
		return nil, err
	}
	current := kubeconfig.Contexts[kubeconfig.CurrentContext]
	if current == nil || kubeconfig.AuthInfos[current.AuthInfo] == nil {
		return nil, fmt.Errorf("%s has no current user", path)
	}
	user := kubeconfig.AuthInfos[current.AuthInfo]
	if user.ClientCertificate != "" {
		// Its path is not shown, since people paste a key or a certificate there.
		text, err := hostfs.Read(user.ClientCertificate)
		if failure, isPathError := errors.AsType[*fs.PathError](err); isPathError {
			return nil, fmt.Errorf("%s: the file that client-certificate names cannot be read: %w", path, failure.Err)
		}
		return fromPEM(path, text)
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
