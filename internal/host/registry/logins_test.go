package registry

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMatches(t *testing.T) {
	for pattern, images := range map[string][2]string{
		"registry.example":                  {"registry.example/a/b:1", "registry.example:5000/b registry.example.org/b x.registry.example/b registry/b"},
		"https://registry.example:5000/v2/": {"registry.example:5000/b@sha256:00", "registry.example/b"},
		"registry.example/team":             {"registry.example/team/b", "registry.example/other/b"},
		"*.dkr.ecr.*.example":               {"1.dkr.ecr.eu.example/b", "dkr.ecr.eu.example/b 1.2.dkr.ecr.eu.example/b"},
		"https://index.docker.io/v1/":       {"nginx:1 team/b docker.io/team/b", "localhost/b registry.example/b"},
		"[fd00::1]:5000":                    {"[fd00::1]:5000/b", "[fd00::2]:5000/b"},
		"%":                                 {"", "registry.example/b"},
	} {
		for i, list := range images {
			for image := range strings.FieldsSeq(list) {
				assert.Equal(t, i == 0, matches(pattern, image), "%s for %s", pattern, image)
			}
		}
	}
}

// keyringIn writes a fake /proc entry, "kubelet", and the other files below one directory, which DIR stands for in their text.
func keyringIn(t *testing.T, files, flags map[string]string) Keyring {
	dir := t.TempDir()
	files["kubelet/environ"] = "HOME=DIR/home\x00REGION=eu\x00"
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(text, "DIR", dir)), 0o755))
	}
	keyring := OfKubelet(dir+"/kubelet", func(name string) string { return strings.ReplaceAll(flags[name], "DIR", dir) })
	require.Contains(t, keyring.files, "/root/.docker/config.json")
	var own []string
	for _, file := range keyring.files {
		if strings.HasPrefix(file, dir) {
			own = append(own, file)
		}
	}
	keyring.files = own
	return keyring
}

func TestLoginsOfDockerConfigurations(t *testing.T) {
	logins, err := keyringIn(t, map[string]string{
		"data/config.json": `{"auths": {"registry.example": {"auth": "bWU6YTpi"}, "registry.example/k8s": {"username": "k8s", "password": "c"},
			"other.example": {"username": "other", "password": "d"}}}`,
		"kubelet/cwd/config.json":  "{broken",
		"home/.docker/config.json": `{"auths": {"registry.example": {"auth": "bWU6YTpi"}, "https://registry.example": {}}, "credsStore": "pass"}`,
		"home/.dockercfg":          `{"registry.example": {"auth": "b2xkOmU="}}`,
	}, map[string]string{"root-dir": "DIR/data"}).Logins(t.Context(), "registry.example/k8s/etcd:3")
	require.NoError(t, err)
	assert.Equal(t, []Login{{Username: "k8s", Password: "c"}, {Username: "me", Password: "a:b"}, {Username: "old", Password: "e"}}, logins)
}

func TestLoginsOfCredentialProviders(t *testing.T) {
	for _, config := range []string{"DIR/providers/all.yaml", "DIR/providers"} {
		logins, err := keyringIn(t, map[string]string{
			"providers/all.yaml": `
kind: CredentialProviderConfig
providers:
  - {name: broken, matchImages: ["*.example"], args: [hunter2]}
  - {name: elsewhere, matchImages: [other.example]}
  - {name: good, matchImages: ["*.example"], apiVersion: credentialprovider.kubelet.k8s.io/v1, args: [me], env: [{name: ROLE, value: node}]}`,
			"providers/all.yaml.orig": "{broken",
			"bin/broken":              "#!/bin/sh\necho hunter2; echo hunter2 >&2; exit 3",
			"bin/good": `#!/bin/sh
read -r request
[ "$request" = '{"apiVersion":"credentialprovider.kubelet.k8s.io/v1","image":"registry.example/etcd","kind":"CredentialProviderRequest"}' ] &&
echo '{"auth": {"*.example": {"username": "'$1'", "password": "'$REGION-$ROLE'"}}}'`,
		}, map[string]string{"image-credential-provider-config": config, "image-credential-provider-bin-dir": "DIR/bin"}).Logins(t.Context(), "registry.example/etcd:3")
		assert.EqualError(t, err, "the kubelet's credential provider broken failed: exit status 3")
		assert.Equal(t, []Login{{Username: "me", Password: "eu-node"}}, logins)
	}
}
