package inventory

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/host/command"
	"github.com/kuberefit/kuberefit/internal/host/kubeadm"
	"github.com/kuberefit/kuberefit/internal/kubetest"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// validValues are for the variables whose places kubeadm checks, or that have no default in the table.
const validValues = `
kube_image_repo: registry.example.test
coredns_image_repo: registry.example.test/coredns/coredns
coredns_version: 1.12.1
etcd_image_repo: registry.example.test/etcd
etcd_version: 3.6.5
etcd_extra_vars: {max-txn-ops: 256}
kube_kubeadm_apiserver_extra_args: {v: 2}
kube_kubeadm_controller_extra_args: {v: 2}
kube_kubeadm_scheduler_extra_args: {v: 2}
apiserver_extra_volumes: [{name: extra, hostPath: /a, mountPath: /b}]
supplementary_addresses_in_ssl_keys: [api.example.test]
kubeadm_ignore_preflight_errors: [NumCPU]
kube_proxy_nodeport_addresses: [192.0.2.0/24]
kubernetes_audit: true
kubernetes_audit_webhook: true
audit_webhook_server_url: https://audit.example.test
kube_webhook_token_auth: true
kube_webhook_token_auth_url: https://token.example.test
kube_oidc_auth: true
kube_oidc_url: https://issuer.example.test
kube_oidc_client_id: client
kube_apiserver_tracing: true
kube_apiserver_admission_control_config_file: true
kube_encrypt_secret_data: true
`

// TestEveryKubeadmKnowsEveryField sets each variable of the table that has a default, and the ones above.
func TestEveryKubeadmKnowsEveryField(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("kubeadm's dry run needs root")
	}
	overlay := Overlay{}
	for _, r := range table() {
		if r.name == "" || r.def == nil {
			continue
		}
		overlay[r.name] = viaJSON(t, r.def)
		if _, err := r.kind(overlay[r.name]); err != nil { // A switch, whose default is spelled as its field is.
			overlay[r.name] = true
		}
	}
	maps.Copy(overlay, variables(t, validValues))
	kubetest.EachKubeadm(t, func(t *testing.T, path string) {
		tool, err := kubeadm.Open(t.Context(), path)
		require.NoError(t, err)
		site := newSite(t, true)
		site.Version = tool.Version
		for field, value := range map[string]any{
			"apiVersion": config.V1beta4, "kind": "InitConfiguration", "localAPIEndpoint.advertiseAddress": site.Address, "nodeRegistration.criSocket": "unix:///run/none.sock",
		} {
			site.put(at(Init, field), value)
		}
		site.put(at(Cluster, "kubernetesVersion"), tool.Version.String())
		site.run(overlay)
		site.put(at(SharedKubelet, "planted"), "to show that kubeadm reports a field which it does not know")

		var documents []string
		for _, doc := range []Doc{Init, Cluster, Proxy, SharedKubelet} {
			text, err := json.Marshal(site.Documents[doc])
			require.NoError(t, err)
			documents = append(documents, string(text))
		}
		file, err := config.Parse("overlaid", []byte(strings.Join(documents, "\n---\n")))
		require.NoError(t, err)
		file, err = file.Convert(config.APIVersionFor(tool.Version))
		require.NoError(t, err)
		written := filepath.Join(t.TempDir(), "kubeadm.yaml")
		require.NoError(t, os.WriteFile(written, file.Render(), 0o600))
		output, err := command.Command{Path: path, Args: []string{"config", "images", "list", "--config", written}}.Run(t.Context())
		require.NoError(t, err)
		unknown := regexp.MustCompile(`unknown field \\?"([\w.]+)`).FindAllStringSubmatch(output.Stderr, -1)
		require.NotEmpty(t, unknown, output.Stderr)
		for _, field := range unknown {
			assert.Equal(t, "planted", field[1], output.Stderr)
		}

		rendered, err := tool.Render(t.Context(), file)
		require.NoError(t, err)
		assert.Equal(t, "client", rendered["kube-apiserver"].Flag("oidc-client-id"))
	})
}
