package certs

import (
	"crypto/x509"
	"time"
)

// End is when a certificate expires, and whether [Due] names it.
type End struct {
	Name string
	At   time.Time
	Due  bool
}

// Ends returns one for each certificate and kubeconfig that [Due] looks at.
func Ends(certDir, configDir string, stackedEtcd bool, now time.Time) (ends []End, err error) {
	err = each(certDir, configDir, stackedEtcd, func(name string, cert *x509.Certificate) {
		ends = append(ends, End{name, cert.NotAfter, isDue(cert, now)})
	})
	return ends, err
}
