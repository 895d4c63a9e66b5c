package provision

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/kuberefit/kuberefit/tests/lab/internal/topology"
)

// etcdCertificates returns, by file name, a CA and each host's member, admin and node certificates.
func etcdCertificates(hosts []topology.Node) (map[string][]byte, error) {
	files := map[string][]byte{}
	add := func(name string, der []byte, key *rsa.PrivateKey) (err error) {
		files[name+".pem"] = pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der})
		files[name+"-key.pem"], err = keyutil.MarshalPrivateKeyToPEM(key)
		return err
	}
	caKey, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, err
	}
	ca, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "etcd-ca"}, caKey)
	if err != nil {
		return nil, err
	}
	for _, h := range hosts {
		for _, role := range []string{"member", "admin", "node"} {
			name := role + "-" + h.Name
			key, err := rsa.GenerateKey(rand.Reader, 2048)
			if err != nil {
				return nil, err
			}
			der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
				Subject:   pkix.Name{CommonName: "etcd-" + name},
				DNSNames:  []string{"localhost", h.Name},
				NotBefore: ca.NotBefore, NotAfter: ca.NotAfter,
				IPAddresses: []net.IP{net.ParseIP(h.IP), net.IPv4(127, 0, 0, 1)},
				KeyUsage:    x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment,
				ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
			}, ca, key.Public(), caKey)
			if err != nil {
				return nil, err
			}
			if err := add(name, der, key); err != nil {
				return nil, err
			}
		}
	}
	return files, add("ca", ca.Raw, caKey)
}
