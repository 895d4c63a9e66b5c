//go:build lab

package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/tests/lab"
)

func TestCertificatesUnderAnOldCA(t *testing.T) {
	const day = 24 * time.Hour
	c := start(t, lab.Spec{Layout: lab.Kubespray, ControlPlanes: 1, From: "1.30.3"})
	c.set(vars{})

	require.NoError(t, c.AgeCA(3*365*day, 200*day))
	_, steps := c.preview()
	assert.Empty(t, steps)

	require.NoError(t, c.AgeCA(3*365*day, 30*day))
	assert.Contains(t, c.playbook().steps(), "cp1: renew-certificates")
	assert.Regexp(t, `admin.conf .* UTC +364d `, c.sh("cp1", "kubeadm certs check-expiration --config "+configFile))
	c.sh("cp1", "cmp /etc/kubernetes/admin.conf /root/.kube/config")
	require.NoError(t, c.WaitHealthy(t.Context()))
	c.assertNothingToDo()
}

// privateMirror serves the hub's images, and of its files only kubeadm, kubelet and kubectl, to the login me:hunter2.
func (c cluster) privateMirror() string {
	hub := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: c.Spec.HubIP() + ":80"})
	hub.Transport = &http.Transport{DialContext: c.Dial}
	listener, err := c.Listen(c.t.Context())
	require.NoError(c.t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2" {
			w.Header().Set("WWW-Authenticate", `Basic realm="mirror"`)
			w.WriteHeader(http.StatusUnauthorized)
		} else if strings.HasPrefix(r.URL.Path, "/release/") && (strings.HasSuffix(r.URL.Path, ".sha256") || strings.Contains(r.URL.Path, "/kube-")) {
			http.NotFound(w, r)
		} else {
			hub.ServeHTTP(w, r)
		}
	})}}
	server.Start()
	c.t.Cleanup(server.Close)
	return server.URL
}

func TestUpgradeFromAPrivateMirror(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubespray, ControlPlanes: 1, Workers: 1})
	mirror := c.privateMirror()
	all, _ := c.nodes()
	for _, node := range all {
		c.sh(node, `printf 'server = "%s"\n[host."%s"]\n' `+mirror+" "+mirror+" >/etc/containerd/certs.d/_default/hosts.toml")
	}
	// Nothing listens at the proxy's address.
	variables := vars{
		"kube_version": c.Spec.To, "dl_k8s_io_url": strings.Replace(mirror, "://", "://me:hunter2@", 1), "drain_nodes": false, "kube_apiserver_node_port_range": portRange,
		"http_proxy": "http://127.0.0.1:9", "additional_no_proxy": "other.example, " + c.Spec.HubIP(),
	}

	c.step("without checksums it is refused", func(t *testing.T, c cluster) {
		c.set(variables)
		refusal := c.failingPlaybook("--check")
		assert.Contains(t, refusal, "_checksums, or set refit_kubespray_dir")
		assert.NotContains(t, refusal, "hunter2")
	})

	for _, name := range []string{"kubeadm", "kubelet", "kubectl"} {
		address := lab.BaseURL + "/release/v" + c.Spec.To + "/bin/linux/amd64/" + name + ".sha256"
		sum := c.sh("cp1", `python3 -c 'import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode()[:64])' `+address)
		variables[name+"_checksums"] = vars{"amd64": vars{"v" + c.Spec.To: sum}, "arm": vars{"v" + c.Spec.To: 0}}
	}
	// This run fills the cache that the next steps call.
	c.set(vars{})
	c.playbook()
	c.set(variables)

	c.step("without a login no image of the control plane is left to the kubelet", func(t *testing.T, c cluster) {
		result := c.applyAlone("cp1", "stage", vars{"action": "stage", "images": []string{"registry.k8s.io/kube-apiserver:v" + c.Spec.To}})
		assert.Contains(t, result.Msg, "the kubelet has no valid login for it: 0 tried")
	})

	c.sh("cp1", `echo '{"auths": {"registry.k8s.io": {"auth": "bWU6aHVudGVyMg=="}}}' >/var/lib/kubelet/config.json`)
	c.sh("w1", `mkdir -p /opt/providers; cd /opt/providers
		printf '#!/bin/sh\necho '"'%s'"'\n' '{"kind": "CredentialProviderResponse", "apiVersion": "credentialprovider.kubelet.k8s.io/v1", "cacheKeyType": "Global",
			"auth": {"*.k8s.io": {"username": "me", "password": "hunter2"}}}' >login; chmod +x login
		echo '{"kind": "CredentialProviderConfig", "apiVersion": "kubelet.config.k8s.io/v1", "providers": [
			{"name": "login", "matchImages": ["*.k8s.io"], "defaultCacheDuration": "1m", "apiVersion": "credentialprovider.kubelet.k8s.io/v1"}]}' >config.json
		sed -i 's|^KUBELET_ARGS="|&--image-credential-provider-config=/opt/providers/config.json --image-credential-provider-bin-dir=/opt/providers |' /etc/kubernetes/kubelet.env
		grep -q providers /etc/kubernetes/kubelet.env; systemctl restart kubelet`)

	c.step("an image that does not exist is refused", func(t *testing.T, c cluster) {
		result := c.applyAlone("cp1", "stage", vars{"action": "stage", "images": []string{"registry.k8s.io/kube-proxy:v0.0.1"}})
		assert.True(t, result.Failed)
		assert.Contains(t, result.Msg, "not found")
	})

	c.step("with the tables and the kubelets' logins it goes through", func(t *testing.T, c cluster) {
		run := c.playbook()
		assert.Contains(t, run.text, "unverified: the settings of kube-apiserver")
		assert.NotContains(t, run.text, "imagePullSecrets", "every image is pulled while staging")
		assert.NotContains(t, run.text, "hunter2")
		c.assertUpgraded()
	})
}

func TestOnlyARealCallerOfARemovedAPIIsRefused(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.KubesprayHostEtcd, ControlPlanes: 1, From: "1.24.3", To: "1.25.3"})
	c.set(vars{"kube_version": c.Spec.To, "drain_nodes": false})
	require.Eventually(t, func() bool {
		return strings.Contains(c.kubectl("get --raw /metrics"), `removed_release="1.25",resource="podsecuritypolicies"`)
	}, time.Minute, time.Second, "the garbage collector's call")
	preview, steps := c.preview()
	assert.Contains(t, steps, "cp1: upgrade-apply")
	assert.NotContains(t, preview.text, "removed-api")

	c.kubectl("get podsecuritypolicies")
	c.kubectl("get --raw /apis/batch/v1beta1/namespaces/default/cronjobs")
	refusal := c.failingPlaybook("--check")
	assert.Contains(t, refusal, "a client has called policy/v1beta1 podsecuritypolicies")
	assert.Contains(t, refusal, "a client has called batch/v1beta1 cronjobs")
}
