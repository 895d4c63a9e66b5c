// Package staticpod reads, compares and swaps the static pods of a control-plane node.
package staticpod

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/cri"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// The components whose manifests kubeadm writes.
const (
	Etcd              = "etcd"
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
)

// KubeVIP is a static pod of control-plane nodes that is not kubeadm's.
const KubeVIP = "kube-vip"

// Components lists them in the order in which they start.
var Components = []string{Etcd, APIServer, ControllerManager, Scheduler}

// EndpointAnnotation holds the host:port that an API server advertises.
const EndpointAnnotation = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint"

// Manifest is a static pod's file.
type Manifest struct {
	raw      []byte
	document *config.Document
	pod      corev1.Pod
}

// Set holds manifests by component.
type Set map[string]*Manifest

// Read parses a manifest file.
func Read(path string) (*Manifest, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, raw)
}

// Parse reads a manifest's text. name appears in errors.
func Parse(name string, raw []byte) (*Manifest, error) {
	file, err := config.Parse(name, raw)
	if err != nil {
		return nil, err
	}
	m := &Manifest{raw: raw, document: file.Find("Pod")}
	if err := m.document.Decode(&m.pod); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(m.pod.Spec.Containers) == 0 {
		return nil, fmt.Errorf("%s is not a Pod with a container", name)
	}
	return m, nil
}

// Load reads the components' manifests that a directory holds, parked ones included.
func Load(dir string) (Set, error) {
	set := Set{}
	for _, component := range Components {
		m, err := Read(livePath(dir, component))
		if errors.Is(err, fs.ErrNotExist) {
			m, err = Read(parkedPath(dir, component))
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		set[component] = m
	}
	return set, nil
}

func livePath(dir, component string) string { return filepath.Join(dir, component+".yaml") }

// container is the component's own; a patch may have put a sidecar before it.
func (m *Manifest) container() *corev1.Container { return &m.pod.Spec.Containers[m.containerIndex()] }

func (m *Manifest) containerIndex() int {
	return max(0, slices.IndexFunc(m.pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == m.pod.Name }))
}

// Document returns the whole manifest.
func (m *Manifest) Document() *config.Document { return m.document.Clone() }

// Digest identifies the file's exact content.
func (m *Manifest) Digest() string { return fmt.Sprintf("%x", sha256.Sum256(m.raw)) }

// Image returns the component's image.
func (m *Manifest) Image() string { return m.container().Image }

// Images returns the images of all containers.
func (m *Manifest) Images() []string {
	var images []string
	for _, container := range slices.Concat(m.pod.Spec.InitContainers, m.pod.Spec.Containers) {
		images = append(images, container.Image)
	}
	return images
}

// Version returns the version in the image's tag, or zero.
func (m *Manifest) Version() version.Version { return cri.TagVersion(m.Image()) }

// Endpoint returns the host:port that an API server advertises.
func (m *Manifest) Endpoint() string { return m.pod.Annotations[EndpointAnnotation] }

// Command returns the component's command line.
func (m *Manifest) Command() []string {
	return slices.Concat(m.container().Command, m.container().Args)
}

// Env returns the component's environment.
func (m *Manifest) Env() []corev1.EnvVar { return m.container().Env }

// Flag returns the last value of a flag, or "".
func (m *Manifest) Flag(name string) string { return m.Flags()[name] }

// Flags returns the last value of each flag.
func (m *Manifest) Flags() map[string]string { return flagsOf(m.Command()) }

func flagsOf(command []string) map[string]string {
	flags := map[string]string{}
	for _, arg := range command {
		if flag, isFlag := strings.CutPrefix(arg, "--"); isFlag {
			name, value, hasValue := strings.Cut(flag, "=")
			if flags[name] = value; !hasValue {
				flags[name] = "true"
			}
		}
	}
	return flags
}

// HostPath returns where on the node a path inside the container is, or "" when no host directory backs it.
func (m *Manifest) HostPath(path string) string {
	var closest corev1.VolumeMount
	for _, mount := range m.container().VolumeMounts {
		inside := strings.HasPrefix(filepath.Clean(path)+"/", filepath.Clean(mount.MountPath)+"/")
		if inside && len(mount.MountPath) > len(closest.MountPath) {
			closest = mount
		}
	}
	for _, volume := range m.pod.Spec.Volumes {
		if volume.Name == closest.Name && volume.HostPath != nil {
			return filepath.Join(volume.HostPath.Path, closest.SubPath, strings.TrimPrefix(filepath.Clean(path), filepath.Clean(closest.MountPath)))
		}
	}
	return ""
}

// Diff compares two manifests by meaning. Either may be nil. The component's own flags and image get short paths.
func Diff(before, after *Manifest) []config.Change {
	var documents [2]*config.Document
	var own string
	for i, m := range []*Manifest{before, after} {
		if m != nil {
			documents[i], own = m.document, "spec.containers."+m.container().Name+"."
		}
	}
	changes := config.Diff(documents[0], documents[1])
	for i := range changes {
		changes[i].Path = strings.TrimPrefix(strings.TrimPrefix(changes[i].Path, own+"command."), own)
	}
	return changes
}
