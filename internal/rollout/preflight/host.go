package preflight

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/component/kubelet"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/certs"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/portgate"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

const (
	megabyte = 1 << 20
	// A version takes its binaries twice, staged and installed, and its images.
	roomForVersion  = 1024 * megabyte
	roomForSettings = 10 * megabyte
	authorityNotice = 90 * 24 * time.Hour
)

// Host is a node and what is planned for it.
type Host struct {
	*controlplane.Machine
	// Parameters say which of kubeadm's checks are ignored.
	Parameters inventory.Parameters
	Overlay    *overlay.Overlay
	Kubelet    kubelet.Observation
	// ControlPlane is nil on a worker.
	ControlPlane *controlplane.Observation
	// Source has the wanted version, whose binaries may be fetched into StageDir.
	Source   binaries.Source
	StageDir string
	// FetchComponents is true on the one node that asks the new control-plane components about their flags.
	FetchComponents bool
	// KubeletStays is true at a hop that the kubelet passes over, and Distant where the cluster is more than one minor version behind.
	KubeletStays, Distant bool
	// Rejected, unless it is nil, receives each flag, feature gate, admission plugin and field that a binary does not take.
	Rejected *[]string
}

// Check returns the findings. Those that only matter to a restart are left out where there will be none.
func (h Host) Check(ctx context.Context) ([]plan.Finding, error) {
	service, err := node.KubeletService(ctx)
	if err != nil {
		return nil, err
	}
	edit, err := h.Overlay.Kubelet()
	if err != nil {
		return nil, err
	}
	var found findings
	upgrades := h.Host.Binary("kubelet").Version != h.Source.Version
	restartsKubelet := !h.KubeletStays && (upgrades || len(h.Kubelet.Changes) > 0 || h.Kubelet.Stale != "")
	restartsPods := h.restarts(append([]string{staticpod.KubeVIP}, staticpod.Components...)...)
	h.checkCredentials(restartsKubelet, &found)
	if !restartsKubelet && !restartsPods && !h.runsKubeadm() {
		h.checkComponents(ctx, &found) // kube-proxy may change by itself.
		return found, nil
	}
	hasRoom := h.checkDisks(upgrades, &found)
	runtimeErr := h.Runtime.Ping(ctx)
	if runtimeErr != nil {
		found.refuse(plan.HostCheck, h.Host.Name, "%v; start the container runtime", runtimeErr)
	}
	if restartsPods {
		if !service.Running() && runtimeErr == nil {
			found.refuse(plan.HostCheck, h.Host.Name, "the kubelet is not running, so no static pod can be replaced; see `journalctl -u kubelet`")
		}
		h.checkStrayManifests(&found)
	}
	if restartsKubelet {
		h.checkKernel(edit.Wanted, &found)
		start := kubeletCheck{h, edit, &found}
		start.checkFiles()
		start.checkSysctls("/proc/sys")
		start.checkNameServers(ctx)
	}
	if h.ControlPlane != nil && upgrades || h.restarts(staticpod.Etcd, staticpod.APIServer) {
		h.checkAPIServer(ctx, &found)
	}
	if hasRoom {
		h.checkComponents(ctx, &found)
	}
	if hasRoom && restartsKubelet {
		h.checkKubelet(ctx, edit, &found)
	}
	// kubeadm would come from the mirror that has just failed, or would only find the runtime down too.
	fetches := !slices.ContainsFunc(found, func(f plan.Finding) bool { return f.Check == plan.ProgramsCheck })
	if hasRoom && fetches && runtimeErr == nil && h.runsKubeadm() {
		h.checkSystem(ctx, &found)
	}
	if upgrades && !h.Overlay.Wants.Passing && h.Host.KubeadmKubelet() {
		h.noteUndelivered(edit, &found)
	}
	return found, nil
}

// IsOutage reports whether a finding is of a container runtime or a kubelet that is down.
func IsOutage(f plan.Finding) bool {
	return f.Check == plan.HostCheck && (strings.HasSuffix(f.Message, "; start the container runtime") || strings.HasPrefix(f.Message, "the kubelet is not running"))
}

func (h Host) reject(subjects ...string) {
	if h.Rejected != nil {
		*h.Rejected = append(*h.Rejected, subjects...)
	}
}

// restarts reports whether any of these static pods does.
func (h Host) restarts(names ...string) bool {
	if h.ControlPlane == nil {
		return false
	}
	state := h.ControlPlane.Cluster.Nodes[0].ControlPlane
	return slices.ContainsFunc(state.StaticPods, func(pod plan.StaticPod) bool {
		return slices.Contains(names, pod.Name) && (h.changes(pod) || pod.Stale != "" || pod.Name == staticpod.APIServer && len(state.Switch) > 0)
	})
}

// checkAPIServer covers what its clients would suffer from.
func (h Host) checkAPIServer(ctx context.Context, found *findings) {
	files, _ := h.Overlay.Files() // The observation was made from them.
	if next := h.ControlPlane.Rendered(staticpod.APIServer); next != nil {
		checkEndpoints(ctx, h.Host.Name, h.Present[staticpod.APIServer], next, files, found)
	}
	if !h.Parameters.RefuseUntilReady {
		return
	}
	if err := portgate.Try(h.Host.APIEndpoint); err != nil {
		found.refuse(plan.HostCheck, h.Host.Name, "the node cannot refuse connections to a starting API server (%v); set refit_refuse_until_ready: false to accept some seconds of 403 answers at each restart", err)
	}
}

// Free returns the bytes that root may still write below a path, which need not exist yet.
func Free(path string) (int64, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(path, &stat)
	if os.IsNotExist(err) && path != "/" {
		return Free(filepath.Dir(path))
	}
	if stat.Flags&unix.ST_RDONLY != 0 {
		return 0, err
	}
	return int64(stat.Bfree) * stat.Bsize, err
}

func (h Host) checkDisks(upgrades bool, found *findings) (hasRoom bool) {
	needs := map[string]int64{node.ManifestDir: roomForSettings, filepath.Dir(h.Host.KubeletConfig): roomForSettings, string(h.State): roomForSettings}
	if upgrades {
		needs[string(h.State)], needs[filepath.Dir(h.Host.Binary("kubelet").Path)] = roomForVersion, roomForVersion/4
	}
	before := len(*found)
	for dir, needed := range needs {
		if free, err := Free(dir); err == nil && free < needed {
			found.refuse(plan.DiskCheck, h.Host.Name, "%s needs %d MiB and has less free, or is read-only; make room", dir, needed/megabyte)
		}
	}
	slices.SortFunc((*found)[before:], func(a, b plan.Finding) int { return strings.Compare(a.Message, b.Message) })
	return len(*found) == before
}

// checkStrayManifests finds a copy such as kube-apiserver.yaml.bak, which the kubelet may run in place of the new manifest.
func (h Host) checkStrayManifests(found *findings) {
	entries, _ := os.ReadDir(node.ManifestDir) // It has just been read.
	for _, entry := range entries {
		path := filepath.Join(node.ManifestDir, entry.Name())
		m, _ := staticpod.Read(path)
		if m == nil || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if name := m.Document().Text("metadata", "name"); slices.Contains(staticpod.Components, name) && path != staticpod.Path(node.ManifestDir, name) {
			found.refuse(plan.HostCheck, h.Host.Name, "%s is a second manifest for %s, and the kubelet may run either; move it out of the directory", path, name)
		}
	}
}

func (h Host) checkCredentials(restartsKubelet bool, found *findings) {
	if own, _ := certs.FromKubeconfig(node.KubeletConf); own != nil && time.Now().After(own.NotAfter) {
		found.add(restartsKubelet, plan.CertificateCheck, h.Host.Name, "the kubelet's certificate expired on %s; make a new kubelet.conf with `kubeadm kubeconfig user`", own.NotAfter.Format(time.DateOnly))
	}
	if h.ControlPlane == nil {
		return
	}
	for name, until := range certs.AuthoritiesEnding(node.CertDirOf(h.Present[staticpod.APIServer]), time.Now().Add(authorityNotice)) {
		found.warn(plan.CertificateCheck, h.Host.Name, "the certificate authority %s expires on %s, and kuberefit does not renew it; rotate it", name, until.Format(time.DateOnly))
	}
}
