package staticpod

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/cri"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// needsNoRestart lists the flags whose file a component writes, or reads again by itself.
var needsNoRestart = []string{
	"audit-log-path", "log-file", "log-outputs",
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
	i := slices.IndexFunc(starts, func(c cri.Container) bool { return c.Running })
	if i < 0 {
		return "it is not running", nil
	}
	if mismatch, err := p.mismatch(ctx, m, starts[i]); mismatch != "" || err != nil {
		return mismatch, err
	}
	for _, path := range m.filesRead() {
		// A time in the future would ask for a restart on every run.
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.ModTime().After(starts[i].Created) && info.ModTime().Before(time.Now()) {
			return path + " changed after it started", nil
		}
	}
	return "", nil
}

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
	commandLine, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", details.PID))
	if err != nil {
		return "the process has ended", nil //nolint:nilerr // That is the finding.
	}
	running := strings.Split(strings.TrimSuffix(string(commandLine), "\x00"), "\x00")
	if !slices.EqualFunc(want, running, func(want, running string) bool { return want == running || strings.Contains(want, "$") }) {
		return "the running process has other flags than its manifest", nil
	}
	return "", nil
}

func digest(ref string) string { return ref[strings.LastIndex(ref, ":")+1:] }

// filesRead returns the host paths of the files that the component reads only when it starts.
func (m *Manifest) filesRead() []string {
	var paths []string
	for _, arg := range m.Command() {
		name, value, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		reloads := slices.Contains(needsNoRestart, name) ||
			name == "encryption-provider-config" && strings.EqualFold(m.Flag(name+"-automatic-reload"), "true")
		if !filepath.IsAbs(value) || reloads {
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
