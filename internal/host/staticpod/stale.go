package staticpod

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// outputs lists the flags whose file a component writes.
var outputs = []string{"audit-log-path", "log-file", "log-outputs"}

// needsNoRestart lists the flags whose file a component reads again by itself.
var needsNoRestart = []string{
	"tls-cert-file", "tls-private-key-file", "client-ca-file", "requestheader-client-ca-file",
	"proxy-client-cert-file", "proxy-client-key-file", "kubelet-client-certificate", "kubelet-client-key",
	"etcd-certfile", "etcd-keyfile", "cert-file", "key-file", "peer-cert-file", "peer-key-file",
	"cluster-signing-cert-file", "cluster-signing-key-file", "authentication-config", "authorization-config",
}

// Stale says why the running process does not reflect its manifest or the files that it read at its start.
// It returns "" when it does.
func (p *Pods) Stale(ctx context.Context, m *Manifest) (string, error) {
	starts, err := p.starts(ctx, m)
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(starts, isRunning)
	if i < 0 {
		return "it is not running", nil
	}
	if mismatch, err := p.mismatch(ctx, m, starts[i]); mismatch != "" || err != nil {
		return mismatch, err
	}
	for _, path := range m.filesRead(false) {
		// A time in the future would ask for a restart on every run.
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.ModTime().After(starts[i].Created) && info.ModTime().Before(time.Now()) {
			if p.onlyRepointed(ctx, starts[i], path, info) {
				continue
			}
			return path + " changed after it started", nil
		}
	}
	return "", nil
}

// onlyRepointed recognises a kubeconfig that Kubespray has replaced with one for another address of the same API server.
// The process still has the earlier file mounted, and works on with it.
func (p *Pods) onlyRepointed(ctx context.Context, start cri.Container, path string, current os.FileInfo) bool {
	details, err := p.Runtime.Inspect(ctx, start.ID)
	mounted := fmt.Sprintf("/proc/%d/root%s", details.PID, path)
	if earlier, _ := os.Stat(mounted); err != nil || earlier == nil || os.SameFile(earlier, current) || filepath.Ext(path) != ".conf" {
		return false
	}
	before, errBefore := os.ReadFile(mounted)
	after, errAfter := os.ReadFile(path)
	return errBefore == nil && errAfter == nil && bytes.Equal(serverLine.ReplaceAll(before, nil), serverLine.ReplaceAll(after, nil))
}

var serverLine = regexp.MustCompile(`(?m)^ *server: .*$`)

func (p *Pods) mismatch(ctx context.Context, m *Manifest, start cri.Container) (string, error) {
	details, err := p.Runtime.Inspect(ctx, start.ID)
	if err != nil {
		return "", err
	}
	refs, err := p.Runtime.ImageRefs(ctx, m.Image())
	if err != nil {
		return "", err
	}
	if !slices.ContainsFunc(refs, func(ref string) bool { return digest(ref) == digest(details.ImageRef) }) {
		return "the running process is not from " + m.Image(), nil
	}
	// Other pods may start through a wrapper, and the kubelet expands $(NAME).
	want := m.Command()
	if !slices.Contains(Components, m.pod.Name) || len(want) == 0 || want[0] != m.pod.Name || details.PID == 0 {
		return "", nil
	}
	running := commandLine(details.PID)
	if running == nil {
		return "the process has ended", nil
	}
	if !slices.EqualFunc(joinValues(want), joinValues(running), func(want, running string) bool { return want == running || strings.Contains(want, "$") }) {
		return "the running process has other flags than its manifest", nil
	}
	return "", nil
}

func commandLine(pid int) []string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if err != nil {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(text), "\x00"), "\x00")
}

// Process is a pod's running process.
type Process struct {
	Started time.Time
	// PID is 0 and Flags is empty when the runtime does not tell the id.
	PID   int
	Flags map[string]string
}

// Process returns nil when the pod is not running.
func (p *Pods) Process(ctx context.Context, m *Manifest) (*Process, error) {
	starts, err := p.starts(ctx, m)
	i := slices.IndexFunc(starts, isRunning)
	if i < 0 {
		return nil, err
	}
	details, err := p.Runtime.Inspect(ctx, starts[i].ID)
	return &Process{Started: starts[i].Created, PID: details.PID, Flags: flagsOf(commandLine(details.PID))}, err
}

func digest(ref string) string { return ref[strings.LastIndex(ref, ":")+1:] }

// Reads reports whether the component's flags name a file of the host.
func (m *Manifest) Reads(hostPath string) bool { return slices.Contains(m.filesRead(true), hostPath) }

// filesRead returns the host paths of the files that the component reads when it starts.
func (m *Manifest) filesRead(evenIfReloaded bool) []string {
	var paths []string
	for _, arg := range joinValues(m.Command()) {
		name, value, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		reloads := slices.Contains(needsNoRestart, name) ||
			name == "encryption-provider-config" && strings.EqualFold(m.Flag(name+"-automatic-reload"), "true")
		// A file that is mounted by itself stays the old one in the container when it is replaced.
		mountedAlone := slices.ContainsFunc(m.container().VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.MountPath == value })
		if !filepath.IsAbs(value) || slices.Contains(outputs, name) || reloads && !mountedAlone && !evenIfReloaded {
			continue
		}
		paths = append(paths, m.HostPath(value))
		if name == "admission-control-config-file" {
			paths = append(paths, m.admissionFiles(value)...)
		}
	}
	return paths
}

// admissionFiles follows the admission configuration to each plugin's own file. The API server reports a broken one.
func (m *Manifest) admissionFiles(path string) []string {
	raw, _ := os.ReadFile(m.HostPath(path))
	file, _ := config.Parse(path, raw)
	var plugins []struct {
		Path string `json:"path"`
	}
	_ = file.Find("AdmissionConfiguration").Decode(&plugins, "plugins")
	var paths []string
	for _, plugin := range plugins {
		if !filepath.IsAbs(plugin.Path) {
			plugin.Path = filepath.Join(filepath.Dir(path), plugin.Path)
		}
		paths = append(paths, m.HostPath(plugin.Path))
	}
	return paths
}
