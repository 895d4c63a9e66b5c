// Package registry finds the logins with which a node's kubelet pulls images.
package registry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/host/hostfs"
)

// Login is an entry of a Docker configuration, or of a credential provider's answer.
type Login struct {
	Username string `json:"username"`
	Password string `json:"password"`
	// Auth is the two in base64. It comes first, and [Keyring.Logins] returns it decoded.
	Auth string `json:"auth"`
}

// Keyring is where a kubelet has its logins.
type Keyring struct {
	files                       []string
	providerConfig, providerDir string
	workDir                     string
	env                         []string
}

// OfKubelet returns the keyring of the kubelet whose directory in /proc is given.
// It adds root's own file, which Kubespray's pulls use and a kubelet without $HOME does not.
func OfKubelet(process string, flag func(name string) string) Keyring {
	environ, _ := hostfs.Read(process + "/environ") // A kubelet that is down has none.
	k := Keyring{workDir: process + "/cwd", env: strings.FieldsFunc(string(environ), func(r rune) bool { return r == 0 })}
	k.providerConfig, k.providerDir = flag("image-credential-provider-config"), flag("image-credential-provider-bin-dir")
	homes := []string{k.workDir, "/", "/root"}
	for _, variable := range k.env {
		if home, isHome := strings.CutPrefix(variable, "HOME="); isHome {
			homes = slices.Insert(homes, 0, home)
		}
	}
	for _, dir := range []string{cmp.Or(flag("root-dir"), "/var/lib/kubelet"), k.workDir} {
		k.files = append(k.files, filepath.Join(dir, "config.json"), filepath.Join(dir, ".dockercfg"))
	}
	for _, home := range homes {
		k.files = append(k.files, filepath.Join(home, ".docker", "config.json"), filepath.Join(home, ".dockercfg"))
	}
	return k
}

// Logins returns those for an image, each once. The error names the providers that failed, and comes with the other logins.
func (k Keyring) Logins(ctx context.Context, image string) ([]Login, error) {
	var sources []map[string]Login
	for _, file := range k.files {
		sources = append(sources, readDockerConfig(file))
	}
	provided, err := k.provide(ctx, image)
	var logins []Login
	for _, source := range append(sources, provided...) {
		// Backwards, a repository's own login comes before its registry's.
		for _, pattern := range slices.Backward(slices.Sorted(maps.Keys(source))) {
			if login := source[pattern].decoded(); matches(pattern, image) && login != (Login{}) && !slices.Contains(logins, login) {
				logins = append(logins, login)
			}
		}
	}
	return logins, err
}

// readDockerConfig passes over a file that is missing or broken, as the kubelet does.
func readDockerConfig(file string) map[string]Login {
	var config struct {
		Auths map[string]Login `json:"auths"`
	}
	text, _ := hostfs.Read(file)
	if text = bytes.TrimPrefix(text, []byte("\ufeff")); filepath.Base(file) == ".dockercfg" {
		_ = json.Unmarshal(text, &config.Auths)
	} else {
		_ = json.Unmarshal(text, &config)
	}
	return config.Auths
}

func (l Login) decoded() Login {
	if plain, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(l.Auth), "=")); err == nil && len(plain) > 0 {
		l.Username, l.Password, _ = strings.Cut(string(plain), ":")
	}
	return Login{Username: l.Username, Password: l.Password}
}

// matches follows the kubelet: the same port, a pattern for each label of the host, and a prefix of the path.
func matches(pattern, image string) bool {
	if host, _, hasPath := strings.Cut(image, "/"); !hasPath || !strings.ContainsAny(host, ".:") && host != "localhost" {
		image = "docker.io/" + image
	}
	want, have := locate(pattern), locate(image)
	if want == nil || have == nil {
		return false
	}
	if strings.HasPrefix(want.Path, "/v1/") || strings.HasPrefix(want.Path, "/v2/") {
		want.Path = want.Path[len("/v1"):]
	}
	// With slashes for dots, a star stays within its label.
	sameHost, _ := path.Match(strings.ReplaceAll(want.Hostname(), ".", "/"), strings.ReplaceAll(have.Hostname(), ".", "/"))
	return sameHost && want.Port() == have.Port() && strings.HasPrefix(have.Path, want.Path)
}

func locate(name string) *url.URL {
	address, _ := url.Parse("https://" + strings.TrimPrefix(strings.TrimPrefix(name, "https://"), "http://"))
	if address != nil && address.Host == "index.docker.io" {
		address.Host = "docker.io"
	}
	return address
}

// Repository returns an image's name without its tag and digest.
func Repository(image string) string {
	image, _, _ = strings.Cut(image, "@")
	dir, name := path.Split(image)
	name, _, _ = strings.Cut(name, ":")
	return dir + name
}
