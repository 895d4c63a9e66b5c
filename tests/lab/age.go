package lab

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	certutil "k8s.io/client-go/util/cert"
)

var embeddedCertificate = regexp.MustCompile(`(?:certificate-authority-data|client-certificate-data): (\S+)`)

// AgeCA makes kubeadm's CAs that old, and gives the certificates that they signed the same start date, as kubeadm
// does up to 1.30, and that much time left. Keys and the files' times stay, so nothing has a reason to restart.
func (c *Cluster) AgeCA(age, left time.Duration) error {
	now := time.Now()
	ager := ager{start: now.Add(-age), end: now.Add(left), aged: map[string][]byte{}}
	for _, node := range c.Spec.Nodes() {
		root, err := c.root(node.Name)
		if err == nil && node.ControlPlane {
			err = ager.ageNode(root, map[bool]string{true: "pki", false: "ssl"}[c.Spec.Layout == Kubeadm])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type ager struct {
	start, end  time.Time
	authorities []tls.Certificate
	// aged gives every copy of a certificate the same replacement.
	aged map[string][]byte
}

func (a *ager) ageNode(root, certDir string) error {
	var files []string
	for _, pattern := range []string{certDir + "/*.crt", certDir + "/etcd/*.crt", "*.conf", "../../root/.kube/config"} {
		matches, _ := filepath.Glob(filepath.Join(root, "etc/kubernetes", pattern))
		files = append(files, matches...)
	}
	for _, file := range files {
		if pair, err := tls.LoadX509KeyPair(file, strings.TrimSuffix(file, ".crt")+".key"); err == nil && pair.Leaf.IsCA {
			a.authorities = append(a.authorities, pair)
		}
	}
	for _, file := range files {
		if err := a.ageFile(file); err != nil {
			return err
		}
	}
	return nil
}

func (a *ager) ageFile(path string) error {
	info, errInfo := os.Stat(path)
	text, err := os.ReadFile(path)
	if err := errors.Join(err, errInfo); err != nil {
		return err
	}
	if filepath.Ext(path) == ".crt" {
		if text, err = a.age(text); err != nil {
			return err
		}
	}
	for _, match := range embeddedCertificate.FindAllSubmatch(text, -1) {
		old, errOld := base64.StdEncoding.AppendDecode(nil, match[1])
		aged, err := a.age(old)
		if err := errors.Join(errOld, err); err != nil {
			return err
		}
		text = bytes.ReplaceAll(text, match[1], base64.StdEncoding.AppendEncode(nil, aged))
	}
	return errors.Join(os.WriteFile(path, text, 0o600), os.Chtimes(path, info.ModTime(), info.ModTime()))
}

func (a *ager) age(encoded []byte) ([]byte, error) {
	if aged := a.aged[string(encoded)]; aged != nil {
		return aged, nil
	}
	chain, err := certutil.ParseCertsPEM(encoded)
	if err != nil {
		return nil, err
	}
	cert := chain[0]
	i := slices.IndexFunc(a.authorities, func(ca tls.Certificate) bool { return cert.CheckSignatureFrom(ca.Leaf) == nil })
	if i < 0 {
		return encoded, nil
	}
	if cert.NotBefore = a.start; !cert.IsCA {
		cert.NotAfter = a.end
	}
	signed, err := x509.CreateCertificate(rand.Reader, cert, a.authorities[i].Leaf, cert.PublicKey, a.authorities[i].PrivateKey)
	if err != nil {
		return nil, err
	}
	a.aged[string(encoded)], err = certutil.EncodeCertificates(&x509.Certificate{Raw: signed})
	return a.aged[string(encoded)], err
}
