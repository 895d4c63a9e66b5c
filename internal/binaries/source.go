package binaries

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/kuberefit/kuberefit/pkg/version"
)

const defaultBaseURL = "https://dl.k8s.io"

// Source says where a release comes from. Programs that a package owns come from the node's
// own repositories, so only Version and Proxy apply to them.
type Source struct {
	Version version.Version
	// BaseURL serves release/v<version>/bin/linux/<arch>/<name>. The default is the upstream download site.
	BaseURL string
	// URLs and Checksums are by program name. A checksum is "sha256:<hex>", "sha512:<hex>" or
	// bare hex; without one, <url>.sha256 is fetched.
	URLs, Checksums map[string]string
	// LocalDir may hold <name>-<version>-<arch>, which saves the download when it matches the checksum.
	LocalDir string
	// SkipDownloads takes files from LocalDir or fails.
	SkipDownloads bool
	SkipTLSVerify bool
	// Proxy overrides the environment's settings, field by field.
	Proxy struct{ HTTP, HTTPS, NoProxy string }
}

func (s Source) url(name string) (*url.URL, error) {
	standard := fmt.Sprintf("%s/release/%s/bin/linux/%s/%s", strings.TrimRight(cmp.Or(s.BaseURL, defaultBaseURL), "/"), s.Version, runtime.GOARCH, name)
	// Parse's error quotes the address, password included.
	address, err := url.Parse(cmp.Or(s.URLs[name], standard))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("the download URL is not a valid http:// or https:// address (special characters in a password must be percent-encoded)")
	}
	return address, nil
}

func (s Source) localPaths(name string) []string {
	if s.LocalDir == "" {
		return nil
	}
	return []string{
		filepath.Join(s.LocalDir, name+"-"+s.Version.Bare()+"-"+runtime.GOARCH),
		filepath.Join(s.LocalDir, name+"-"+s.Version.String()+"-"+runtime.GOARCH),
	}
}

func (s Source) proxy() *httpproxy.Config {
	inherited := httpproxy.FromEnvironment()
	return &httpproxy.Config{
		HTTPProxy:  withScheme(cmp.Or(s.Proxy.HTTP, inherited.HTTPProxy)),
		HTTPSProxy: withScheme(cmp.Or(s.Proxy.HTTPS, inherited.HTTPSProxy)),
		NoProxy:    cmp.Or(s.Proxy.NoProxy, inherited.NoProxy),
	}
}

func withScheme(proxy string) string {
	if proxy == "" || strings.Contains(proxy, "://") {
		return proxy
	}
	return "http://" + proxy
}

// checkProxy exists because httpproxy silently goes direct when it cannot parse a proxy's address.
func (s Source) checkProxy() error {
	for _, proxy := range []string{s.Proxy.HTTP, s.Proxy.HTTPS} {
		if address, err := url.Parse(withScheme(proxy)); proxy != "" && (err != nil || address.Host == "") {
			return errors.New("the proxy is not a valid URL (special characters in a password must be percent-encoded)")
		}
	}
	return nil
}

func (s Source) proxyEnv() []string {
	var env []string
	proxy := s.proxy()
	for name, value := range map[string]string{"http_proxy": proxy.HTTPProxy, "https_proxy": proxy.HTTPSProxy, "no_proxy": proxy.NoProxy} {
		if value != "" {
			env = append(env, name+"="+value, strings.ToUpper(name)+"="+value)
		}
	}
	return env
}

// display leaves out the parts of an address that can hold credentials.
func display(address *url.URL) string {
	return (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()
}

var userInfo = regexp.MustCompile(`://[^/\s]+@`)

// redactedError hides the credentials in URLs that another program printed.
type redactedError struct{ error }

func (e redactedError) Error() string { return userInfo.ReplaceAllString(e.error.Error(), "://") }
func (e redactedError) Unwrap() error { return e.error }
