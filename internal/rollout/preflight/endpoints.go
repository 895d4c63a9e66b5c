package preflight

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/mask"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

const endpointPatience = 5 * time.Second

// callee is a server that an API server calls.
type callee struct {
	// issuer is "" for a webhook.
	url, issuer, authority string
	insecure               bool
}

// calleesOf returns those that an API server would call once these files are written. The API server reports files that it cannot read.
func calleesOf(m *staticpod.Manifest, files []overlay.File) (all []callee) {
	read := func(inside string) []byte {
		if i := slices.IndexFunc(files, func(file overlay.File) bool { return file.Path == m.HostPath(inside) }); i >= 0 {
			return files[i].Content
		}
		text, _ := os.ReadFile(m.HostPath(inside))
		return text
	}
	issuer := func(issuer, discovery, authority string) {
		if issuer != "" {
			all = append(all, callee{url: cmp.Or(discovery, strings.TrimSuffix(issuer, "/")+"/.well-known/openid-configuration"), issuer: issuer, authority: authority})
		}
	}
	var structured struct {
		JWT []struct {
			Issuer struct{ URL, DiscoveryURL, CertificateAuthority string }
		}
		Authorizers []struct {
			Webhook struct {
				ConnectionInfo struct{ KubeConfigFile string }
			}
		}
	}
	_ = config.Unmarshal(read(m.Flag("authentication-config")), &structured)
	_ = config.Unmarshal(read(m.Flag("authorization-config")), &structured)
	issuer(m.Flag("oidc-issuer-url"), "", string(read(m.Flag("oidc-ca-file"))))
	for _, each := range structured.JWT {
		issuer(each.Issuer.URL, each.Issuer.DiscoveryURL, each.Issuer.CertificateAuthority)
	}
	kubeconfigs := []string{m.Flag("authentication-token-webhook-config-file"), m.Flag("authorization-webhook-config-file"), m.Flag("audit-webhook-config-file")}
	for _, each := range structured.Authorizers {
		kubeconfigs = append(kubeconfigs, each.Webhook.ConnectionInfo.KubeConfigFile)
	}
	for _, name := range kubeconfigs {
		var kubeconfig struct {
			Clusters []struct {
				Cluster struct {
					Server   string
					Insecure bool   `json:"insecure-skip-tls-verify"`
					Data     []byte `json:"certificate-authority-data"`
					File     string `json:"certificate-authority"`
				}
			}
		}
		if _ = config.Unmarshal(read(name), &kubeconfig); len(kubeconfig.Clusters) == 1 {
			own := kubeconfig.Clusters[0].Cluster
			if own.File != "" && !path.IsAbs(own.File) {
				own.File = path.Join(path.Dir(name), own.File)
			}
			all = append(all, callee{url: own.Server, authority: cmp.Or(string(own.Data), string(read(own.File))), insecure: own.Insecure})
		}
	}
	return all
}

// checkEndpoints calls the new ones. An API server starts without them, and then fails the requests that need them.
func checkEndpoints(ctx context.Context, node string, present, next *staticpod.Manifest, files []overlay.File, found *findings) {
	env := map[string]string{}
	for _, variable := range next.Env() {
		env[strings.ToLower(variable.Name)] = variable.Value
	}
	proxy := (&httpproxy.Config{HTTPProxy: env["http_proxy"], HTTPSProxy: env["https_proxy"], NoProxy: env["no_proxy"]}).ProxyFunc()
	known := calleesOf(present, nil)
	for _, e := range calleesOf(next, files) {
		if slices.Contains(known, e) {
			continue
		}
		if err := e.call(ctx, proxy); err != nil {
			what := map[bool]string{true: "the webhook", false: "the OIDC issuer"}[e.issuer == ""]
			found.refuse(plan.EndpointCheck, node, "the API server could not use %s %s (%s); start it or correct its address, or add endpoint to refit_waive", what, mask.Value("url", cmp.Or(e.issuer, e.url)), err)
		}
	}
}

// call words its error without this node's own address, so that nodes which fail alike share one line.
func (e callee) call(ctx context.Context, proxy func(*url.URL) (*url.URL, error)) error {
	ctx, cancel := context.WithTimeout(ctx, endpointPatience)
	defer cancel()
	security := &tls.Config{InsecureSkipVerify: e.insecure} //nolint:gosec // As the API server is told to.
	if e.authority != "" {
		security.RootCAs = x509.NewCertPool()
		security.RootCAs.AppendCertsFromPEM([]byte(e.authority))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.url, nil)
	if err != nil {
		return errors.New("it is no URL")
	}
	transport := &http.Transport{TLSClientConfig: security, DisableKeepAlives: true, Proxy: func(r *http.Request) (*url.URL, error) { return proxy(r.URL) }}
	response, err := (&http.Client{Transport: transport}).Do(request)
	untrusted, _ := errors.AsType[*tls.CertificateVerificationError](err)
	switch network, _ := errors.AsType[*net.OpError](err); {
	case errors.As(err, new(*net.DNSError)):
		return errors.New("its name does not resolve on the node")
	case untrusted != nil:
		return untrusted.Err
	case network != nil && (network.Op == "dial" || network.Op == "proxyconnect"):
		return network.Err
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("it does not answer in %s", endpointPatience)
	case err != nil && e.issuer != "":
		return errors.New("it does not answer as an HTTPS server does")
	case err != nil: // A webhook may insist on the API server's own certificate.
		return nil
	}
	defer response.Body.Close()
	var discovery struct{ Issuer string }
	if _ = json.NewDecoder(io.LimitReader(response.Body, megabyte)).Decode(&discovery); e.issuer != "" && discovery.Issuer != e.issuer {
		return fmt.Errorf("its discovery document, which comes with the status %d, names the issuer %q", response.StatusCode, mask.Value("url", discovery.Issuer))
	}
	return nil
}
