package kubevip

import (
	"cmp"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// defaultMount is where kube-vip looks for its kubeconfig, whichever file of the host is mounted there.
const defaultMount = "/etc/kubernetes/admin.conf"

// Manifest is kube-vip's static pod.
type Manifest struct {
	// HostPath is the kubeconfig that the pod mounts.
	HostPath string

	file, text string
	pod        corev1.Pod
	volume     int
	env        map[string]string
}

// ReadManifest reads a manifest and finds its kubeconfig volume.
func ReadManifest(file string) (*Manifest, error) {
	content, err := hostfs.Read(file)
	if err != nil {
		return nil, fmt.Errorf("read kube-vip's manifest: %w", err)
	}
	m := &Manifest{file: file, text: string(content)}
	if err := config.Unmarshal(content, &m.pod); err != nil {
		return nil, fmt.Errorf("%s is not a pod manifest: %w", file, err)
	}
	if m.pod.Kind != "Pod" {
		return nil, fmt.Errorf("%s is not a pod manifest: its kind is %q", file, strings.Split(m.pod.Kind, " ")[0])
	}
	for _, container := range m.pod.Spec.Containers {
		m.env = map[string]string{}
		for _, variable := range container.Env {
			m.env[variable.Name] = variable.Value
		}
		if m.volume = hostVolumeAt(m.pod, container, cmp.Or(m.env["k8s_config_file"], defaultMount)); m.volume >= 0 {
			m.HostPath = m.pod.Spec.Volumes[m.volume].HostPath.Path
			return m, nil
		}
	}
	return nil, fmt.Errorf("%s mounts no file of the host where kube-vip looks for its kubeconfig (k8s_config_file, or else %s)", file, defaultMount)
}

func hostVolumeAt(pod corev1.Pod, container corev1.Container, mountPath string) int {
	for _, mount := range container.VolumeMounts {
		if filepath.Clean(mount.MountPath) == mountPath && mount.SubPath == "" {
			return slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
				return v.Name == mount.Name && v.HostPath != nil && v.HostPath.Path != ""
			})
		}
	}
	return -1
}

// Point makes the pod mount the chosen file, and reports whether that is a change. Every other byte
// of the manifest stays. With dryRun it makes the same checks and writes nothing.
func (m *Manifest) Point(choice Choice, dryRun bool) (changed bool, err error) {
	if filepath.Clean(m.HostPath) == choice.Path {
		return false, nil
	}
	if choice.Missing {
		return false, fmt.Errorf("%s stays on %s, because %s is not a regular file and kube-vip would stop", m.file, m.HostPath, choice.Path)
	}
	text, err := m.withHostPath(choice.Path)
	if err == nil && !dryRun {
		err = hostfs.Write(m.file, []byte(text), 0o600)
	}
	return err == nil, err
}

// withHostPath tries each place where the old path is written, since the mount path and comments may
// have the same text. The right place is the one where the pod changes in the host path alone.
func (m *Manifest) withHostPath(path string) (string, error) {
	want := m.pod.DeepCopy()
	want.Spec.Volumes[m.volume].HostPath.Path = path

	pieces := strings.Split(m.text, m.HostPath)
	for i := 1; i < len(pieces); i++ {
		text := strings.Join(pieces[:i], m.HostPath) + path + strings.Join(pieces[i:], m.HostPath)
		var got corev1.Pod
		if config.Unmarshal([]byte(text), &got) == nil && reflect.DeepEqual(&got, want) {
			return text, nil
		}
	}
	return "", fmt.Errorf("cannot change only the host path in %s: write it as a plain value, with no YAML anchor or escapes", m.file)
}
