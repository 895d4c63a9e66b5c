package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/component/addons"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/internal/rollout/rehearsal"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// fetchLimit is short, since a site that serves only images does without this check.
const fetchLimit = 5 * time.Minute

var errNotRunning = errors.New("it is not running")

// checkComponents shows each component that is to restart, and kube-proxy, the settings that it will start with.
func (h Host) checkComponents(ctx context.Context, found *findings) {
	if h.ControlPlane == nil {
		return
	}
	files, _ := h.Overlay.Files() // The observation was made from them.
	for _, pod := range h.ControlPlane.Cluster.Nodes[0].ControlPlane.StaticPods {
		next, present := h.ControlPlane.Rendered(pod.Name), h.Present[pod.Name]
		if !h.changes(pod) && pod.Stale == "" || pod.Name == staticpod.KubeVIP || len(next.Command()) == 0 {
			continue
		}
		if pod.Name == staticpod.Etcd && next.Flag("feature-gates") != "" && !next.Version().IsZero() && next.Version().Less(version.MustParse("3.6.0")) {
			found.refuse(plan.EtcdCheck, h.Host.Name, "kubeadm %s writes flags that etcd %s lacks; set etcd_version to a 3.6 release", h.Source.Version, next.Version())
			continue
		}
		if pod.Name == staticpod.APIServer && locksOutProbes(next) && !locksOutProbes(present) {
			found.refuse(plan.FlagsCheck, h.Host.Name, "with anonymous authentication off the kubelet's probes fail, and it would keep killing the API server; patch the probes, or allow only their paths with kube_apiserver_authentication_config_anonymous")
		}
		t := newTrial(pod, present, next, files)
		t.reject = h.reject
		unavailable := h.findBinaries(ctx, &t)
		refusals, err := t.run(ctx)
		for _, refusal := range refusals {
			found.refuse(plan.FlagsCheck, h.Host.Name, "%s %s %s", pod.Name, next.Version(), refusal)
		}
		if err = cmp.Or(unavailable, err); err != nil && h.changes(pod) {
			h.unverified(found, pod.Name, next.Version(), err)
		}
	}
	h.checkProxy(ctx, found)
}

// changes reports whether a static pod's manifest changes, or a file that it reads.
func (h Host) changes(pod plan.StaticPod) bool {
	files := h.ControlPlane.Cluster.Nodes[0].ControlPlane.Files
	return len(pod.Changes) > 0 || slices.ContainsFunc(files, func(file plan.File) bool { return slices.Contains(file.Readers, pod.Name) })
}

func (h Host) unverified(found *findings, name string, release version.Version, err error) {
	found.warn(plan.FlagsCheck, h.Host.Name, "unverified: the settings of %s %s (%s); a component that rejects them is rolled back", name, release, firstLine(err))
}

// checkProxy runs on one node, since all have the same settings.
func (h Host) checkProxy(ctx context.Context, found *findings) {
	all := h.ControlPlane.Cluster.Addons
	i := slices.IndexFunc(all, func(addon plan.Addon) bool { return addon.Name == addons.KubeProxy && len(addon.Changes) > 0 })
	settings, _ := h.Overlay.Wanted(inventory.Proxy) // The observation was made from it.
	if i < 0 || settings == nil || !h.FetchComponents {
		return
	}
	var binary, reason string
	var err error
	if j := slices.IndexFunc(all[i].Changes, isImage); j >= 0 && cri.TagVersion(all[i].Changes[j].Before) != h.Source.Version {
		binary, err = h.fetchComponent(ctx, addons.KubeProxy)
	} else {
		binary, err = h.runningProxy(ctx)
	}
	if err == nil {
		reason, err = rehearsal.Proxy(ctx, binary, settings)
	}
	if err != nil {
		h.unverified(found, addons.KubeProxy, h.Source.Version, err)
	} else if reason != "" {
		for _, match := range unknownSetting.FindAllStringSubmatch(reason, -1) {
			h.reject(match[1])
		}
		found.refuse(plan.FlagsCheck, h.Host.Name, "kube-proxy %s %s; %s", h.Source.Version, reason, remedy(reason, editsOf("", all[i].Changes)))
	}
}

func (h Host) runningProxy(ctx context.Context) (string, error) {
	pod, err := addons.ProxyPod(ctx, h.Pods.Credentials, h.Host.Name)
	if err != nil {
		return "", err
	}
	starts, err := h.Runtime.Containers(ctx, "kube-system", pod, addons.KubeProxy)
	if len(starts) == 0 || !starts[0].Running {
		return "", cmp.Or(err, errNotRunning)
	}
	details, err := h.Runtime.Inspect(ctx, starts[0].ID)
	if err != nil {
		return "", err
	}
	return binaryOf(details.PID, addons.KubeProxy)
}

func locksOutProbes(apiServer *staticpod.Manifest) bool {
	liveness := merge.At("spec.containers").Item(staticpod.APIServer).Join(merge.At("livenessProbe.httpGet"))
	return merge.Same(apiServer.Flag("anonymous-auth"), false) && liveness.Get(apiServer.Document().Get()) != nil
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

// findBinaries leaves a trial without one for a new version that is not this host's to ask.
func (h Host) findBinaries(ctx context.Context, t *trial) (err error) {
	name, stopped := t.pod.Name, errNotRunning
	if t.present.Manifest != nil {
		if process, _ := h.Pods.Process(ctx, t.present.Manifest); process != nil { // The runtime has a check of its own.
			t.present.Binary, stopped = binaryOf(process.PID, name)
			t.present.Image = fmt.Sprintf("/proc/%d/root", process.PID)
			stale, err := h.Pods.Stale(ctx, t.present.Manifest)
			t.current = stale == "" || err != nil
		}
	}
	t.next.Image = t.present.Image
	switch {
	case t.sameVersion():
		t.next.Binary, err = t.present.Binary, stopped
	case name == staticpod.Etcd: // It has no download beside the others.
		t.next.Binary = t.present.Binary
	case h.FetchComponents:
		t.next.Binary, err = h.fetchComponent(ctx, name)
	}
	return err
}

// binaryOf does not take a wrapper, such as a shell, for the component.
func binaryOf(pid int, name string) (string, error) {
	path := fmt.Sprintf("/proc/%d/exe", pid)
	if target, _ := os.Readlink(path); !strings.HasPrefix(filepath.Base(target), name) {
		return "", errors.New("its process was not found")
	}
	return path, nil
}

func (h Host) fetchComponent(ctx context.Context, name string) (string, error) {
	source := h.Source
	if mirror, isCustom := strings.CutSuffix(source.URLs["kubeadm"], "/kubeadm"); isCustom {
		source.URLs = map[string]string{name: mirror + "/" + name}
	}
	ctx, cancel := context.WithTimeout(ctx, fetchLimit)
	defer cancel()
	paths, _, err := binaries.Stage(ctx, h.StageDir, source, binaries.Binary{Name: name})
	return paths[name], err
}
