package binaries

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhichSitesAreReachedDirectly(t *testing.T) {
	t.Setenv("NO_PROXY", "inherited.example")
	for name, test := range map[string]struct {
		proxy           Proxy
		direct, proxied string
	}{
		"the environment's list":    {Proxy{}, "inherited.example", "mirror.example"},
		"more hosts":                {Proxy{AlsoDirect: []string{"a.example, mirror.example"}}, "mirror.example:8443 files.mirror.example inherited.example", "nomirror.example"},
		"a list in its place":       {Proxy{NoProxy: "a.example,\n mirror.example\n"}, "mirror.example", "inherited.example"},
		"a dot or a star before it": {Proxy{NoProxy: ".a.example,*.b.example"}, "a.example x.a.example x.b.example", "c.example"},
		"addresses":                 {Proxy{NoProxy: "192.0.2.0/24,2001:db8::1"}, "192.0.2.7:8080 [2001:db8::1]", "198.51.100.1"},
		"everything":                {Proxy{AlsoDirect: []string{"localhost", "*"}}, "mirror.example", ""},
	} {
		test.proxy.HTTPS = "proxy.example:3128"
		for sites, proxied := range map[string]bool{test.direct: false, test.proxied: true} {
			for site := range strings.FieldsSeq(sites) {
				via, err := test.proxy.chooser()(httptest.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+site+"/kubelet", nil))
				require.NoError(t, err)
				assert.Equal(t, proxied, via != nil, "%s: %s", name, site)
			}
		}
	}
}

func certificateOf(t *testing.T, server *httptest.Server) string {
	return writeFile(t, t.TempDir()+"/ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
}

func TestTheProxysCertificateIsTrusted(t *testing.T) {
	server := httptest.NewTLSServer(serveFiles(release(newKubelet)))
	defer server.Close()
	stage := func(base, certFile string) error {
		_, _, err := Stage(t.Context(), t.TempDir(), Source{Version: wanted, BaseURL: base, Proxy: Proxy{CertFile: certFile}}, kubelet)
		return err
	}
	assert.NoError(t, stage(server.URL, certificateOf(t, server)))
	assert.ErrorContains(t, stage(server.URL, "/absent.crt"), "https_proxy_cert_file: the node has no file /absent.crt")
	assert.ErrorContains(t, stage(server.URL, writeFile(t, t.TempDir()+"/ca.crt", "text")), "holds no PEM certificate")
	plain, _ := serve(t, release(newKubelet))
	assert.NoError(t, stage(plain.BaseURL, "/absent.crt"), "a file that is not needed")
}

// checkBehindAProxy stages a package from a sandbox's repository, which a file names as the server's URL.
func checkBehindAProxy(t *testing.T, server *httptest.Server, file string, binary Binary) {
	writeFile(t, "/etc/hosts", "127.0.0.1 example.com\n") // The test certificate has this name.
	var requests atomic.Int32
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) { requests.Add(1) }})
	defer proxy.Close()
	secure := httptest.NewTLSServer(server.Config.Handler)
	defer secure.Close()
	original := readFile(t, file)
	stage := func(site *httptest.Server, settings Proxy) (proxied bool, err error) {
		writeFile(t, file, strings.ReplaceAll(original, server.URL, strings.Replace(site.URL, "127.0.0.1", "example.com", 1)))
		requests.Store(0)
		_, _, err = Stage(t.Context(), t.TempDir(), Source{Version: wanted, Proxy: settings}, binary)
		return requests.Load() > 0, err
	}
	for _, test := range []struct {
		settings Proxy
		proxied  bool
	}{
		{Proxy{HTTP: proxy.URL}, true},
		{Proxy{HTTP: proxy.URL, AlsoDirect: []string{"localhost, example.com"}}, false},
		{Proxy{HTTP: proxy.URL, NotForPackages: true}, false},
	} {
		proxied, err := stage(server, test.settings)
		require.NoError(t, err)
		assert.Equal(t, test.proxied, proxied, "%+v", test.settings)
	}
	_, err := stage(secure, Proxy{})
	assert.ErrorContains(t, err, "ertificate")
	_, err = stage(secure, Proxy{CertFile: certificateOf(t, secure)})
	assert.NoError(t, err)
}

func TestAptBehindAProxy(t *testing.T) {
	sandboxed(t, aptTools, func(t *testing.T) {
		server, _, kubelet := aptNode(t)
		writeFile(t, "/etc/apt/apt.conf.d/quick", `Acquire::Retries::Delay "false";`)
		checkBehindAProxy(t, server, aptSourceFile, kubelet)
	})
}

func TestDnfBehindAProxy(t *testing.T) {
	withEachDnf(t, func(t *testing.T) {
		server, _, kubelet := dnfNode(t)
		checkBehindAProxy(t, server, repoFile, kubelet)
	})
}
