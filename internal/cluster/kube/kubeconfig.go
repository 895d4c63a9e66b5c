package kube

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/mask"
)

// LoadKubeconfig reads a kubeconfig and makes the paths in it absolute. Use it in place of clientcmd's loaders,
// whose errors quote credentials: one repeated name prints every user's key.
func LoadKubeconfig(path string) (*clientcmdapi.Config, error) {
	loaded, err := loadKubeconfig(path)
	if err != nil {
		return nil, fmt.Errorf("read kubeconfig %s: %w", path, err)
	}
	return loaded, nil
}

func loadKubeconfig(path string) (*clientcmdapi.Config, error) {
	text, err := hostfs.Read(path)
	if err != nil {
		return nil, err
	}
	loaded, err := clientcmd.Load(text)
	if err != nil {
		return nil, diagnose(text)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	return loaded, clientcmd.ResolvePaths(clientcmd.GetConfigFileReferences(loaded), dir)
}

// diagnose says in its own words why clientcmd refused a text.
func diagnose(text []byte) error {
	type named []struct{ Name string }
	var lists struct{ Clusters, Users, Contexts named }
	if err := config.Unmarshal(text, &clientcmdv1.Config{}); err != nil {
		return err
	}
	_ = config.Unmarshal(text, &lists) // It has just been read with more fields.
	for i, list := range []named{lists.Clusters, lists.Users, lists.Contexts} {
		for j, item := range list {
			if slices.Contains(list[:j], item) {
				return fmt.Errorf("it has the %s %q twice", []string{"cluster", "user", "context"}[i], firstWord(item.Name))
			}
		}
	}
	return errors.New("it is not a kubeconfig of apiVersion v1 and kind Config, or an extension in it has a name twice")
}

// firstWord cuts off any line that YAML has joined to a name because it was indented by mistake.
func firstWord(name string) string {
	word, _, _ := strings.Cut(name, " ")
	return word
}

// restConfig returns the settings of the current context.
func restConfig(loaded *clientcmdapi.Config) (*rest.Config, error) {
	current := loaded.Contexts[loaded.CurrentContext]
	switch {
	case loaded.CurrentContext == "":
		return nil, errors.New("it has no current-context")
	case current == nil:
		return nil, fmt.Errorf("it has no context %q, which is its current-context", firstWord(loaded.CurrentContext))
	case loaded.Clusters[current.Cluster] == nil:
		return nil, fmt.Errorf("it has no cluster %q, which its current context names", firstWord(current.Cluster))
	}
	cluster, user := loaded.Clusters[current.Cluster], loaded.AuthInfos[current.AuthInfo]
	if user == nil {
		user = &clientcmdapi.AuthInfo{}
	}
	for field, address := range map[string]string{"server": cluster.Server, "proxy-url": cluster.ProxyURL} {
		if !strings.Contains(address, "://") {
			address = "//" + address
		}
		// In "https://me:12/34@host", the host would be me:12.
		if parsed, err := url.Parse(address); err != nil || strings.Contains(address, "@") && parsed.User == nil {
			return nil, fmt.Errorf("%s is not a URL; special characters in a password need percent-encoding", field)
		}
	}
	// The path is not shown, since people paste the key or the token itself there.
	for _, file := range [][2]string{
		{"certificate-authority", cluster.CertificateAuthority}, {"client-certificate", user.ClientCertificate}, {"client-key", user.ClientKey}, {"tokenFile", user.TokenFile},
	} {
		if file[1] == "" || file[0] == "tokenFile" && user.Token != "" {
			continue
		}
		if _, err := hostfs.Read(file[1]); err != nil {
			if failure, isPathError := errors.AsType[*fs.PathError](err); isPathError {
				err = failure.Err
			}
			return nil, fmt.Errorf("the file that %s names cannot be read: %w", file[0], err)
		}
	}
	settings, err := clientcmd.NewDefaultClientConfig(*loaded, nil).ClientConfig()
	if err != nil {
		return nil, errors.New(mask.Everywhere(err.Error(), cluster.ProxyURL))
	}
	return settings, nil
}
