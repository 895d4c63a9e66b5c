package certs

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"github.com/kuberefit/kuberefit/internal/host/hostfs"
)

// DueFile returns when a certificate ends, and whether [Due] would name it. One that cannot be read is not due.
func DueFile(path string, now time.Time) (end time.Time, due bool) {
	cert, err := fromFile(path)
	if err != nil {
		return end, false
	}
	return cert.NotAfter, isDue(cert, now)
}

// Renew signs a certificate again, with the same key and names, for as long as its authority lasts.
func Renew(path, authorityPath, keyPath string) error {
	cert, err := fromFile(path)
	if err != nil {
		return err
	}
	authority, err := tls.LoadX509KeyPair(authorityPath, keyPath)
	if err == nil {
		err = cert.CheckSignatureFrom(authority.Leaf)
	}
	if err != nil {
		return fmt.Errorf("%s cannot renew %s: %w", authorityPath, path, err)
	}
	cert.SerialNumber, cert.NotBefore, cert.NotAfter, cert.SignatureAlgorithm = nil, time.Now().Add(-time.Hour), authority.Leaf.NotAfter, x509.UnknownSignatureAlgorithm
	der, err := x509.CreateCertificate(rand.Reader, cert, authority.Leaf, cert.PublicKey, authority.PrivateKey)
	if err != nil {
		return fmt.Errorf("renew %s: %w", path, err)
	}
	return hostfs.Write(path, pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: der}), 0o600)
}
