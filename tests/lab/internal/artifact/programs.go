package artifact

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/kuberefit/kuberefit/tests/lab/internal/host"
	"github.com/kuberefit/kuberefit/tests/lab/internal/topology"
)

const lastOnCondaForge = 34

var (
	nodePrograms  = []string{"kubeadm", "kubelet", "kubectl"}
	imagePrograms = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"}
)

// Release is one version of Kubernetes.
type Release struct {
	Version string
	// Images maps the last part of a name, such as "etcd", to the reference that this kubeadm uses by default.
	Images map[string]string
	dir    string
}

// Program returns the path of one of the release's programs.
func (r Release) Program(name string) string { return filepath.Join(r.dir, "bin", name) }

// Tag returns the tag of one of the release's images.
func (r Release) Tag(image string) string {
	_, tag, _ := strings.Cut(r.Images[image], ":")
	return tag
}

// etcdVersion drops the image revision from a tag such as 3.5.21-0.
func (r Release) etcdVersion() string {
	version, _, _ := strings.Cut(r.Tag("etcd"), "-")
	return version
}

func (b builder) release(ctx context.Context, version string) (Release, error) {
	packages := []string{"kubernetes-server==" + version, "kubernetes-node==" + version, "kubernetes-client==" + version}
	dir, err := b.cached(ctx, "kubernetes-"+version, []any{packages, nodePrograms}, func(tmp string) error {
		install := func() error { return condaInstall(ctx, tmp, packages...) }
		if topology.MinorNumber(version) > lastOnCondaForge {
			install = func() error { return compileKubernetes(ctx, tmp, version) }
		}
		if err := install(); err != nil {
			return err
		}
		for _, name := range nodePrograms {
			sum, _, err := hashFile(filepath.Join(tmp, "bin", name))
			if err != nil {
				return err
			}
			if err := os.WriteFile(filepath.Join(tmp, "bin", name+".sha256"), []byte(sum.Hex), 0o644); err != nil {
				return err
			}
		}
		list, err := host.Output(host.Command(ctx, filepath.Join(tmp, "bin", "kubeadm"), "config", "images", "list", "--kubernetes-version", version))
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(tmp, "images"), []byte(list), 0o644)
	})
	if err != nil {
		return Release{}, err
	}
	list, err := readString(filepath.Join(dir, "images"))
	return Release{Version: version, Images: parseImages(list), dir: dir}, err
}

func parseImages(list string) map[string]string {
	images := map[string]string{}
	for _, ref := range strings.Fields(list) {
		name, _, _ := strings.Cut(path.Base(ref), ":")
		images[name] = currentRegistry(ref)
	}
	return images
}

// condaInstall puts the programs of conda-forge packages in dir/bin.
func condaInstall(ctx context.Context, dir string, packages ...string) error {
	if _, err := exec.LookPath("micromamba"); err != nil {
		return fmt.Errorf("the lab gets Kubernetes from conda-forge; install micromamba: %w", err)
	}
	prefix := filepath.Join(dir, "prefix")
	args := []string{"create", "--quiet", "--yes", "--no-deps", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
	if err := host.Run(ctx, "micromamba", append(args, packages...)...); err != nil {
		return err
	}
	if err := os.Rename(filepath.Join(prefix, "bin"), filepath.Join(dir, "bin")); err != nil {
		return err
	}
	return os.RemoveAll(prefix)
}

// currentRegistry gives one name to Kubernetes' registry, the one that kubeadm named before 1.25, and a mirror for tests.
var currentRegistry = strings.NewReplacer("k8s.gcr.io/", "registry.k8s.io/", "mirror.lab.test/", "registry.k8s.io/").Replace
