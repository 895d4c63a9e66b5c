// Package binaries fetches and installs Kubernetes, etcd and the container runtime, as plain files or
// through the package manager that owns them, and upgrades the operating system's packages.
package binaries

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/host/command"
	"github.com/kuberefit/kuberefit/pkg/version"
)

const queryLimit = time.Minute

// versionArgs make each binary print its own version and contact nothing.
var versionArgs = map[string][]string{
	"kubeadm": {"version", "-o", "short"},
	"kubelet": {"--version"},
	"kubectl": {"version", "--client", "-o", "json"},
	// These are only fetched, to be asked about their flags.
	"kube-apiserver":          {"--version"},
	"kube-controller-manager": {"--version"},
	"kube-scheduler":          {"--version"},
	"kube-proxy":              {"--version"},
	// These are other projects'. bridge stands for the CNI binaries.
	"etcd": {"--version"}, "etcdutl": {"version"}, "containerd": {"--version"}, "runc": {"--version"}, "crictl": {"--version"}, "bridge": {},
}

func ofKubernetes(name string) bool { return strings.HasPrefix(name, "kube") }

var releaseNumber = regexp.MustCompile(`^.*?(\d+\.\d+\.\d+(-(alpha|beta|rc)\.?\d+)?)`)

// binaryDirs are where a package may put a binary.
var binaryDirs = []string{"/usr/bin", "/bin", "/usr/sbin", "/sbin", "/usr/local/bin", "/opt/bin", "/opt/cni/bin"}

// Binary is a binary as installed.
type Binary struct {
	Name    string          `json:"name"`
	Path    string          `json:"path"`
	Version version.Version `json:"version"`
	// Manager is "dpkg", "rpm", or "" for a file that no package owns.
	Manager string `json:"manager,omitempty"`
	Package string `json:"package,omitempty"`
}

// Inspect returns the version of the binary at path and the package that owns it.
func Inspect(ctx context.Context, name, path string) (Binary, error) {
	installed, err := VersionOf(ctx, name, path)
	if err != nil {
		return Binary{}, err
	}
	manager, pkg, err := ownerOf(ctx, path)
	if err != nil {
		return Binary{}, err
	}
	return Binary{Name: name, Path: path, Version: installed, Manager: manager, Package: pkg}, nil
}

// VersionOf asks a binary for its version, in a way that opens no connection.
func VersionOf(ctx context.Context, name, path string) (version.Version, error) {
	if err := checkName(name); err != nil {
		return version.Version{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, queryLimit, fmt.Errorf("no answer in %s", queryLimit))
	defer cancel()
	// A broken kubeconfig or kuberc in root's home must not matter.
	env := append(os.Environ(), "KUBECONFIG="+os.DevNull, "KUBERC=off")
	output, err := command.Command{Path: path, Args: versionArgs[name], Env: env}.Run(ctx)
	if err != nil {
		return version.Version{}, fmt.Errorf("ask %s for its version: %w", path, err)
	}
	if !ofKubernetes(name) { // A distribution's build may not know its version.
		if match := releaseNumber.FindStringSubmatch(cmp.Or(output.Stdout, output.Stderr)); match != nil {
			return version.Parse(match[1])
		}
		return version.Version{}, nil
	}
	text := strings.TrimPrefix(output.Stdout, "Kubernetes ")
	var report struct{ ClientVersion struct{ GitVersion string } }
	if json.Unmarshal([]byte(text), &report) == nil {
		text = report.ClientVersion.GitVersion
	}
	parsed, err := version.Parse(text)
	if err != nil {
		return version.Version{}, fmt.Errorf("%s does not answer like %s: asked for its version, it printed %.100q", path, name, output.Stdout)
	}
	return parsed, nil
}

func expectVersion(ctx context.Context, name, path string, want version.Version) error {
	got, err := VersionOf(ctx, name, path)
	if err == nil && got != want {
		return fmt.Errorf("%s reports version %s, not %s", name, got, want)
	}
	return err
}

func checkName(name string) error {
	if versionArgs[name] == nil {
		return fmt.Errorf("unknown binary %q", name)
	}
	return nil
}

// checkIndependent refuses a package transaction that takes another of the three binaries along:
// a kubelet that arrives with kubeadm would be newer than the API servers, on a node that is not drained.
func checkIndependent(changing []string, binaries ...Binary) error {
	for _, pkg := range changing {
		asked := slices.ContainsFunc(binaries, func(p Binary) bool { return p.Package == pkg })
		if !asked && versionArgs[pkg] != nil && ofKubernetes(pkg) {
			return fmt.Errorf("its dependencies would change the package %s too, which has to be upgraded in a step of its own", pkg)
		}
	}
	return nil
}
