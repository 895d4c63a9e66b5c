package certs

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/kuberefit/kuberefit/internal/host/command"
	"github.com/kuberefit/kuberefit/internal/kubetest"
)

const (
	day  = 24 * time.Hour
	year = 365 * day
)

// site is a certificate directory. Its dates are given as offsets from now.
type site struct {
	t   *testing.T
	dir string
	now time.Time
	ca  *x509.Certificate
	key crypto.Signer
}

func newSite(t *testing.T, from, until time.Duration) *site {
	s := &site{t: t, dir: t.TempDir(), now: time.Now()}
	cert, key := s.sign(&x509.Certificate{Subject: pkix.Name{CommonName: "kubernetes"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}, from, until)
	require.NoError(t, os.WriteFile(s.path("ca.crt"), cert, 0o600))
	require.NoError(t, os.WriteFile(s.path("ca.key"), key, 0o600))
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

// sign makes its first certificate the CA.
func (s *site) sign(template *x509.Certificate, from, until time.Duration) (certPEM, keyPEM []byte) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(s.t, err)
	template.NotBefore, template.NotAfter = s.now.Add(from), s.now.Add(until)
	if s.ca == nil {
		s.ca, s.key = template, key
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, s.ca, key.Public(), s.key)
	require.NoError(s.t, err)
	certPEM, err = certutil.EncodeCertificates(&x509.Certificate{Raw: signed})
	require.NoError(s.t, err)
	keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	require.NoError(s.t, err)
	return certPEM, keyPEM
}

func (s *site) writeKubeconfig(name string, from, until time.Duration) string {
	cert, key := s.sign(&x509.Certificate{Subject: pkix.Name{CommonName: "admin"}}, from, until)
	require.NoError(s.t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"c": {Server: "https://127.0.0.1:1"}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"admin": {ClientCertificateData: cert, ClientKeyData: key}},
		Contexts:       map[string]*clientcmdapi.Context{"c": {Cluster: "c", AuthInfo: "admin"}},
		CurrentContext: "c",
	}, s.path(name)))
	return s.path(name)
}

func (s *site) due(after time.Duration) []string {
	due, err := Due(s.dir, s.dir, false, s.now.Add(after))
	require.NoError(s.t, err)
	return due
}

// renewByKubeadm renews a certificate that is due. It writes only to the site's directory.
func (s *site) renewByKubeadm(release, apiVersion, settings string) *x509.Certificate {
	cert, key := s.sign(&x509.Certificate{Subject: pkix.Name{CommonName: "client"}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}, -3*year, day)
	config := fmt.Sprintf("apiVersion: kubeadm.k8s.io/%[1]s\nkind: InitConfiguration\nlocalAPIEndpoint: {advertiseAddress: 192.0.2.1}\nnodeRegistration: {criSocket: 'unix://%[2]s/absent'}\n"+
		"---\napiVersion: kubeadm.k8s.io/%[1]s\nkind: ClusterConfiguration\nkubernetesVersion: v%[4]s\ncertificatesDir: %[2]s\n%[3]s\n", apiVersion, s.dir, settings, release)
	for name, text := range map[string][]byte{"apiserver-kubelet-client.crt": cert, "apiserver-kubelet-client.key": key, "config.yaml": []byte(config)} {
		require.NoError(s.t, os.WriteFile(s.path(name), text, 0o600))
	}
	require.Len(s.t, s.due(0), 1)
	_, err := command.Run(s.t.Context(), kubetest.Binary(s.t, "kubeadm", release), "certs", "renew", "apiserver-kubelet-client", "--config", s.path("config.yaml"), "--kubeconfig", s.path("absent"))
	require.NoError(s.t, err)
	renewed, err := fromFile(s.path("apiserver-kubelet-client.crt"))
	require.NoError(s.t, err)
	return renewed
}

func TestWhatKubeadmRenewedUnderAnOldCAIsNotDue(t *testing.T) {
	for _, release := range []string{"1.30.3", "1.34.3"} {
		for name, caEnd := range map[string]time.Duration{"a lasting CA": 7 * year, "a CA that ends first": 30 * day} {
			t.Run(release+" with "+name, func(t *testing.T) {
				s := newSite(t, -3*year, caEnd)
				renewed := s.renewByKubeadm(release, "v1beta3", "")
				assert.Equal(t, release == "1.30.3", renewed.NotBefore.Before(s.now.Add(-year)), "whether it starts with the CA")
				assert.Empty(t, s.due(0))
				assert.Empty(t, s.due(240*day))
				assert.Len(t, s.due(245*day), 1)
			})
		}
	}
}

func TestDueFollowsAConfiguredValidity(t *testing.T) {
	for validity, left := range map[time.Duration]time.Duration{6 * time.Hour: 2 * time.Hour, 30 * day: 10 * day, 10 * year: year / 3} {
		s := newSite(t, -3*year, 20*year)
		s.renewByKubeadm("1.34.3", "v1beta4", "certificateValidityPeriod: "+validity.String())
		assert.Empty(t, s.due(validity-left-time.Hour), validity)
		assert.Len(t, s.due(validity-left+time.Hour), 1, validity)
	}
}

func TestRenewedSince(t *testing.T) {
	const started = -time.Hour
	for name, test := range map[string]struct {
		from, until time.Duration
		renewed     bool
	}{
		"with the CA's start date":                {-3 * year, year - time.Minute, true},
		"backdated to before the start":           {started - 4*time.Minute, started + time.Minute + year, true},
		"with a short validity":                   {-time.Minute, day, true},
		"with a long validity":                    {-time.Minute, 10 * year, true},
		"edited only, with the CA's start date":   {-3 * year, started - time.Minute + year, false},
		"edited only, with a long validity":       {-3 * year, 7 * year, false},
		"issued by a clock that was then too far": {day, day + year, false},
	} {
		s := newSite(t, -3*year, 7*year)
		assert.Equal(t, test.renewed, RenewedSince(s.writeKubeconfig("admin.conf", test.from, test.until), s.now.Add(started)), name)
	}
}

func TestFollowReplacesOnlyAnOlderCredential(t *testing.T) {
	for name, test := range map[string]struct {
		original, copied [2]time.Duration
		follows          bool
	}{
		"both start with the CA":              {[2]time.Duration{-3 * year, year}, [2]time.Duration{-3 * year, day}, true},
		"only the renewed one starts with it": {[2]time.Duration{-3 * year, year}, [2]time.Duration{-year, day}, true},
		"the validity was shortened":          {[2]time.Duration{0, 30 * day}, [2]time.Duration{-day, year}, true},
		"the copy is newer":                   {[2]time.Duration{-30 * day, 335 * day}, [2]time.Duration{0, year}, false},
		"it is newer and starts with the CA":  {[2]time.Duration{-3 * year, 335 * day}, [2]time.Duration{-3 * year, year}, false},
	} {
		s := newSite(t, -3*year, 7*year)
		original, copied := s.writeKubeconfig("admin.conf", test.original[0], test.original[1]), s.writeKubeconfig("config", test.copied[0], test.copied[1])
		require.NoError(t, Follow(original, copied))
		want, err := FromKubeconfig(original)
		require.NoError(t, err)
		got, err := FromKubeconfig(copied)
		require.NoError(t, err)
		assert.Equal(t, test.follows, got.Equal(want), name)
	}
}

func TestABrokenKubeconfigShowsNoCredential(t *testing.T) {
	const context = "current-context: c\ncontexts: [{name: c, context: {user: a}}]\n"
	for want, users := range map[string]string{
		`it has the user "a" twice`: "users: [{name: a, user: {token: hunter2}}, {name: a, user: {password: hunter2}}]",
		"client-certificate":        "users: [{name: a, user: {client-certificate: hunter2}}]",
	} {
		path := filepath.Join(t.TempDir(), "admin.conf")
		require.NoError(t, os.WriteFile(path, []byte(context+users), 0o600))
		_, errRead := FromKubeconfig(path)
		for _, err := range []error{errRead, Follow(path, path)} {
			require.ErrorContains(t, err, want)
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}
