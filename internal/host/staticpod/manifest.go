// Package staticpod reads, compares and swaps the static pods of a control-plane node.
package staticpod

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/host/cri"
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
	// meaning is what [Diff] compares.
	meaning *config.Document
}

// Set holds manifests by component.
type Set map[string]*Manifest

// container is the component's own; a patch may have put a sidecar before it.
func (m *Manifest) container() *corev1.Container { return &m.pod.Spec.Containers[m.containerIndex()] }

func (m *Manifest) containerIndex() int {
	return max(0, slices.IndexFunc(m.pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == m.pod.Name }))
}

// Document returns the whole manifest.
func (m *Manifest) Document() *config.Document { return m.document.Clone() }

// Name is the pod's.
func (m *Manifest) Name() string { return m.pod.Name }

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
	for _, arg := range joinValues(command) {
		if flag, isFlag := strings.CutPrefix(arg, "--"); isFlag {
			name, value, hasValue := strings.Cut(flag, "=")
			if flags[name] = value; !hasValue {
				flags[name] = "true"
			}
		}
	}
	return flags
}

var flagName = regexp.MustCompile(`^--?([a-zA-Z][\w.-]*)`)

// joinValues spells each flag as one item, --name=value. The components take no other arguments,
// so an item that is no flag is the value of the flag before it.
func joinValues(command []string) []string {
	var joined []string
	awaitsValue := false
	for _, arg := range command {
		match := flagName.FindStringSubmatch(arg)
		switch {
		case match != nil:
			joined = append(joined, "--"+match[1]+arg[len(match[0]):])
		case awaitsValue:
			joined[len(joined)-1] += "=" + arg
		default:
			joined = append(joined, arg)
		}
		awaitsValue = match != nil && match[0] == arg
	}
	return joined
}

// Pod returns a copy of the pod, and the component's own container in it.
func (m *Manifest) Pod() (*corev1.Pod, *corev1.Container) {
	pod := m.pod.DeepCopy()
	return pod, &pod.Spec.Containers[m.containerIndex()]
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
