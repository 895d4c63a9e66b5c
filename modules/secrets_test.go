package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/component/kubevip"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/internal/kubetest"
	"github.com/kuberefit/kuberefit/internal/rollout"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/module"
	"github.com/kuberefit/kuberefit/pkg/version"
)

func saved(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// noCluster is a fake of what a wrong address may hold: it answers 404 to everything, and echoes the request.
func noCluster(t *testing.T) (url, kubeconfigHead string) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, fmt.Sprint(r.Header), http.StatusNotFound)
	}))
	t.Cleanup(server.Close)
	return server.URL, "apiVersion: v1\nkind: Config\ncurrent-context: c\ncontexts: [{name: c, context: {cluster: c, user: admin}}]\n" +
		"clusters: [{name: c, cluster: {server: '" + server.URL + "', insecure-skip-tls-verify: true}}]\n"
}

// The readers must hold without the masking of a module's answer, which can only guess. Each reports whether it took the input.
func TestNoReaderShowsASecret(t *testing.T) {
	dir := t.TempDir()
	_, head := noCluster(t)
	documents := func(text string) (any, error) {
		file, err := config.Parse("test", []byte(text))
		var changes []config.Change
		for _, document := range file {
			changes = append(changes, config.Diff(nil, document)...)
		}
		return changes, err
	}
	onNode := func(path string) func(string) (any, error) {
		return func(text string) (any, error) { return applyVariables(t, plant(variablesInput), path, text) }
	}
	for name, c := range map[string]struct {
		input string
		read  func(text string) (any, error)
	}{
		"kubeconfig": {kubeconfigUsers, func(text string) (any, error) {
			_, err := kube.Connect(saved(t, dir, "admin.conf", head+text))
			return nil, err
		}},
		"kubeadm configuration": {kubeadmHead + kubeadmInput, documents},
		"webhook kubeconfig":    {webhookInput, documents},
		"encryption":            {encryptionInput, documents},
		"pod as a document":     {podInput, documents},
		"static pod": {podInput, func(text string) (any, error) {
			m, err := staticpod.Parse("test", []byte(text))
			return staticpod.Diff(nil, m), err
		}},
		"kube-vip": {podInput, func(text string) (any, error) {
			_, err := kubevip.ReadManifest(saved(t, dir, "kube-vip.yml", text))
			return nil, err
		}},
		"variables":                 {variablesInput, func(text string) (any, error) { return applyVariables(t, text, "unread", "") }},
		"webhook file on a node":    {webhookInput, onNode("etc/kubernetes/webhook-token-auth-config.yaml")},
		"encryption file on a node": {encryptionInput, onNode("etc/kubernetes/pki/secrets_encryption.yaml")},
	} {
		t.Run(name, func(t *testing.T) {
			refused, count := 0, 200
			if strings.HasSuffix(name, "on a node") { // Each applies the whole table of variables.
				count = 40
			}
			for i, text := range variantsOf(c.input, count) {
				shown, err := c.read(text)
				requireNoMarker(t, text, shown, err)
				if err != nil {
					require.NotZero(t, i, "the undamaged input is refused: %v", err)
					refused++
				}
			}
			assert.Greater(t, refused, count/10, "too few inputs are broken")
		})
	}
}

// applyVariables returns the changes and the findings for a control-plane node that has one file.
func applyVariables(t *testing.T, text, path, content string) (any, error) {
	tree, err := inventory.ParseLeniently([]byte(text))
	if err != nil {
		return nil, err
	}
	variables, _ := tree.(map[string]any)
	stored := map[string]any{"apiVersion": config.V1beta4, "kind": string(config.Cluster)}
	outcome, err := inventory.Overlay(variables).Apply(inventory.Site{
		Name: "cp1", Address: "192.0.2.1", Port: "6443", Version: version.MustParse("1.34.3"),
		Documents: map[inventory.Doc]any{inventory.Cluster: stored, inventory.KubeVIP: nil},
		Files:     fstest.MapFS{path: {Data: []byte(content)}, "etc/kubernetes/pki/sa.key": {Data: []byte(marker)}},
	}, nil)
	require.NotEmpty(t, outcome.Documents)
	shown := []any{outcome.Findings, outcome.Unexplained}
	for doc := range outcome.Documents {
		shown = append(shown, (&overlay.Overlay{Outcome: outcome}).Changes(doc))
	}
	return shown, err
}

func previewOf(t *testing.T, name string, options map[string]any) map[string]any {
	t.Helper()
	all := map[string]any{"_ansible_check_mode": true, "_ansible_diff": true}
	maps.Copy(all, options)
	return runModule(t, name, all)
}

func TestNoModuleShowsASecret(t *testing.T) {
	dir := t.TempDir()
	_, head := noCluster(t)
	for name, c := range map[string]struct{ head, input, option string }{
		"node_taint": {head, kubeconfigUsers, "kubeconfig"}, "node_drain": {head, kubeconfigUsers, "kubeconfig"},
		"kube_vip_kubeconfig": {"", podInput, "manifest"}, "kubeadm_upgrade": {kubeadmHead, kubeadmInput, "config"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, text := range variantsOf(c.input, 10) {
				options := map[string]any{c.option: saved(t, dir, name, c.head+text)}
				if c.option == "kubeconfig" {
					options["name"] = "w1"
				}
				requireNoMarker(t, text, previewOf(t, name, options))
			}
		})
	}
	t.Run("settings", func(t *testing.T) {
		for _, url := range []string{"https://me:MARK@mirror.example/?sig=MARK", "me:MARK@proxy:3128", "http://MARK@mirror.example"} {
			// A value in the wrong variable is quoted.
			answer := previewOf(t, "node_observe", map[string]any{"inventory_name": "w1", "settings": map[string]any{"https_proxy": plant(url), "skip_downloads": plant(url), "refit_waive": plant(url)}})
			assert.Contains(t, answer["msg"], "skip_downloads")
			requireNoMarker(t, url, answer)
		}
	})
}

// stageOnly is the download of the stage pass without its node. The process that acts as a module offers it.
func stageOnly(ctx context.Context, call *module.Call) (module.Result, error) {
	options := rollout.Variables{Settings: inventory.Defaults()}
	if err := call.Options(&options); err != nil {
		return module.Result{}, err
	}
	dir := options.Settings.LocalReleaseDir
	_, _, err := binaries.Stage(ctx, dir, options.Settings.Source(version.MustParse("1.34.3")), binaries.Binary{Name: "kubeadm", Path: dir + "/installed"})
	return module.Result{}, err
}

func TestAFailedDownloadShowsNoSecret(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	host := server.Listener.Addr().String()
	for _, form := range []string{"http://me:MARK@%s", "http://MARK@%s", "http://%s/?sig=MARK", "http://me:MARK%%zz@%s", "http://me:MARK MARK@%s", "me:MARK@%s"} {
		for _, variable := range []string{"dl_k8s_io_url", "kubeadm_download_url", "http_proxy"} {
			url := plant(fmt.Sprintf(form, host))
			settings := map[string]any{"dl_k8s_io_url": server.URL, "local_release_dir": t.TempDir()}
			settings[variable] = url
			answer := previewOf(t, "stage_only", map[string]any{"inventory_name": "w1", "settings": settings})
			assert.Equal(t, true, answer["failed"], url)
			assert.Regexp(t, "404|"+variable, answer["msg"])
			requireNoMarker(t, url, answer)
		}
	}
}

func TestEndlessFilesAreRefused(t *testing.T) {
	for name, option := range map[string]string{
		"kubeadm_upgrade": "config", "kubeadm_phase": "config", "kube_vip_kubeconfig": "manifest", "node_taint": "kubeconfig", "node_drain": "kubeconfig",
	} {
		options := map[string]any{option: "/dev/zero"}
		if option == "kubeconfig" {
			options["name"] = "w1"
		} else if name == "kubeadm_phase" {
			options["phase"] = "preflight"
		}
		assert.Contains(t, previewOf(t, name, options)["msg"], "/dev/zero is not a regular file", name)
	}
}

func TestKubeadmShowsNoSecret(t *testing.T) {
	kubetest.NeedRoot(t, "")
	dir, binDir := t.TempDir(), filepath.Dir(kubetest.Binary(t, "kubeadm", "1.34.3"))
	patches := t.TempDir()
	t.Setenv("KUBEADM_INIT_DRYRUN_DIR", t.TempDir())
	// The dry run is kubeadm's own, so that its output comes back.
	dryRun := func(text string) map[string]any {
		return runModule(t, "kubeadm_phase", map[string]any{
			"phase": "control-plane apiserver", "bin_dir": binDir, "args": []string{"--dry-run"}, "config": saved(t, dir, "kubeadm.yaml", plant(text)),
		})
	}
	head := kubeadmHead + "patches: {directory: " + patches + "}\n"
	_, cluster, _ := strings.Cut(kubeadmInput, "kind: ClusterConfiguration\n")
	cluster = "---\napiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\ncertificatesDir: " + dir + "\n" + cluster

	for text, want := range map[string]string{
		head + cluster: "kube-apiserver",
		head + "certificateKey: MARK\n" + cluster:                     "certificate key decoding error",
		head + "bootstrapTokens: [{token: MARK}]\n" + cluster:         "was not of the form",
		head + strings.Replace(cluster, "root:MARK", "root:MARK/", 1): "etcd.external.endpoints",
	} {
		answer := dryRun(text)
		assert.Contains(t, fmt.Sprint(answer), want)
		requireNoMarker(t, text, answer)
	}
	const container = "spec:\n  containers:\n  - name: kube-apiserver\n"
	for patch, want := range map[string]string{
		container + "    env: [{name: A, value: MARK}]\n":  "Applied patch",
		container + "   env: [{name: A, value: MARK}]\n":   "line 3: did not find expected key",
		container + "    env: [{name: A, value: *MARK}]\n": "unknown anchor",
		container + "    env: [{value: MARK}]\n":           "does not contain declared merge key",
		container + "    env: [{name: A, value: PIN}]\n":   "cannot unmarshal number",
		container + "--- MARK\n":                           "invalid Yaml document separator",
	} {
		saved(t, patches, "kube-apiserver.yaml", plant(patch))
		answer := dryRun(head + cluster)
		assert.Contains(t, fmt.Sprint(answer), want)
		requireNoMarker(t, patch, answer)
	}
}

func TestABrokenKubeconfigIsNamedWithItsFault(t *testing.T) {
	dir := t.TempDir()
	url, head := noCluster(t)
	t.Setenv("HOME", dir)
	const admin = "users:\n- {name: admin, user: {token: MARK}}\n"
	path := "read kubeconfig " + dir + "/config: "
	for text, want := range map[string]string{
		head + admin + "- {name: admin, user: {client-key-data: MARK64}}\n": path + `it has the user "admin" twice`,
		head + "users:\n- {name: admin, user: {token: PIN}}\n":              path + "users.user.token must be a string",
		head + "users:\n- {name: admin, user: {client-key: MARK64}}\n":      path + "the file that client-key names cannot be read: no such file or directory",
		head + "users:\n- {name: admin, user: {tokenFile: /dev/zero}}\n":    path + "the file that tokenFile names cannot be read: /dev/zero is not a regular file",
		strings.Replace(head, "://", "://me:MARK/@", 1) + admin:             path + "server is not a URL; special characters in a password need percent-encoding",
		"":           path + "it has no current-context",
		head + admin: url + " is not a Kubernetes API server: it answers 404 even for /api; check the server in the kubeconfig",
	} {
		saved(t, dir, "config", plant(text))
		for _, name := range []string{"node_taint", "node_drain"} {
			answer := previewOf(t, name, map[string]any{"name": "w1", "kubeconfig": "~/config"})
			assert.True(t, strings.HasSuffix(answer["msg"].(string), want), "%s: %s", name, answer["msg"])
		}
	}
}

func TestNamesThatLookLikeSecretsComeBackIntact(t *testing.T) {
	const name, spec = "worker.productioneurope", "API_TOKEN=abcdef.0123456789abcdef:NoSchedule"
	server := kubetest.Start(t)
	require.NoError(t, server.Client.Create(t.Context(), "/api/v1/nodes", map[string]any{"metadata": map[string]any{"name": name}}, nil))
	answer := previewOf(t, "node_taint", map[string]any{"name": name, "kubeconfig": server.Kubeconfig, "taints": spec})
	assert.Equal(t, name+": add "+spec, answer["msg"])
	assert.Contains(t, answer["taints"], map[string]any{"key": "API_TOKEN", "value": "abcdef.0123456789abcdef", "effect": "NoSchedule"})
	encoded, err := json.Marshal(answer)
	require.NoError(t, err)
	assert.NotContains(t, string(encoded), "*")

	answer = previewOf(t, "node_drain", map[string]any{"name": "worker.productionafrica", "kubeconfig": server.Kubeconfig})
	assert.Contains(t, answer["msg"], "no node named worker.productionafrica at "+server.Client.Server())
}
