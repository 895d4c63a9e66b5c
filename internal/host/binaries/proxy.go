package binaries

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpproxy"

	"github.com/kuberefit/kuberefit/internal/host/hostfs"
)

// systemBundles are where Debian's and Red Hat's families keep the CAs that they trust.
var systemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"}

// Proxy overrides the environment's settings, field by field.
type Proxy struct {
	HTTP, HTTPS, NoProxy string
	// AlsoDirect is added to NoProxy, or to the environment's.
	AlsoDirect []string
	// CertFile holds CAs that are trusted beside the node's own.
	CertFile string
	// NotForPackages leaves apt and dnf to their own proxy settings.
	NotForPackages bool
}

// check exists because httpproxy silently goes direct when it cannot parse a proxy's address.
func (p Proxy) check() error {
	for name, proxy := range map[string]string{"http_proxy": p.HTTP, "https_proxy": p.HTTPS} {
		if proxy != "" && proxyURL(proxy) == "" {
			return fmt.Errorf("%s is not a valid URL (%s)", name, encodingHint)
		}
	}
	return nil
}

// proxyURL returns "" for an address that is not valid.
func proxyURL(proxy string) string {
	if !strings.Contains(proxy, "://") {
		proxy = "http://" + proxy
	}
	if address := parseURL(proxy); address != nil && address.Host != "" {
		return address.String()
	}
	return ""
}

func (p Proxy) config() *httpproxy.Config {
	inherited := httpproxy.FromEnvironment()
	direct := strings.Join(append(slices.Clone(p.AlsoDirect), cmp.Or(p.NoProxy, inherited.NoProxy)), ",")
	hosts := strings.FieldsFunc(direct, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for i, host := range hosts {
		// apt and curl know no patterns, and take a star only when it stands alone.
		if host == "*" {
			hosts = []string{host}
			break
		}
		hosts[i] = strings.TrimPrefix(host, "*")
	}
	return &httpproxy.Config{
		HTTPProxy: proxyURL(cmp.Or(p.HTTP, inherited.HTTPProxy)), HTTPSProxy: proxyURL(cmp.Or(p.HTTPS, inherited.HTTPSProxy)),
		NoProxy: strings.Join(hosts, ","),
	}
}

// chooser reads ".example.com" as Ansible does, for which it covers example.com too.
func (p Proxy) chooser() func(*http.Request) (*url.URL, error) {
	config := p.config()
	config.NoProxy = strings.ReplaceAll(","+config.NoProxy, ",.", ",")
	choose := config.ProxyFunc()
	return func(request *http.Request) (*url.URL, error) { return choose(request.URL) }
}

// env is for the package managers.
func (p Proxy) env() []string {
	if p.NotForPackages {
		p.HTTP, p.HTTPS = "", ""
	}
	var env []string
	config := p.config()
	for name, value := range map[string]string{"http_proxy": config.HTTPProxy, "https_proxy": config.HTTPSProxy, "no_proxy": config.NoProxy} {
		if value != "" {
			env = append(env, name+"="+value, strings.ToUpper(name)+"="+value)
		}
	}
	return env
}

// certificates returns the text of CertFile. Kubespray passes over a bad one, so the error is only for explaining a failure.
func (p Proxy) certificates() ([]byte, error) {
	if p.CertFile == "" {
		return nil, nil
	}
	if !hostfs.IsRegular(p.CertFile) {
		return nil, fmt.Errorf("https_proxy_cert_file: the node has no file %s", p.CertFile)
	}
	text, err := os.ReadFile(p.CertFile)
	if !x509.NewCertPool().AppendCertsFromPEM(text) {
		return nil, cmp.Or(err, fmt.Errorf("https_proxy_cert_file: %s holds no PEM certificate", p.CertFile))
	}
	return text, nil
}

// roots returns nil where the node's own CAs are all.
func (p Proxy) roots() *x509.CertPool {
	text, _ := p.certificates()
	pool, err := x509.SystemCertPool()
	if err != nil || !pool.AppendCertsFromPEM(text) {
		return nil
	}
	return pool
}

func (a area) bundlePath() string { return a.path("ca-bundle.pem") }

// writeBundle adds CertFile to the node's CAs, since a package manager takes one file in place of them all.
func (a area) writeBundle() error {
	bundle, _ := a.source.Proxy.certificates()
	if bundle == nil {
		return os.RemoveAll(a.bundlePath())
	}
	for _, path := range systemBundles {
		text, _ := os.ReadFile(path)
		bundle = slices.Concat(bundle, []byte("\n"), text)
	}
	return hostfs.Write(a.bundlePath(), bundle, 0o600)
}
