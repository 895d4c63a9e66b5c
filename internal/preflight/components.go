package preflight

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/binaries"
	"github.com/kuberefit/kuberefit/internal/merge"
	"github.com/kuberefit/kuberefit/internal/staticpod"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// fetchLimit is short, since a site that serves only images does without this check.
const fetchLimit = 5 * time.Minute

// checkComponents shows each manifest that changes to the program that will run it.
func (h Host) checkComponents(ctx context.Context, found *findings) {
	for _, pod := range h.ControlPlane.Cluster.Nodes[0].ControlPlane.StaticPods {
		next := h.ControlPlane.Rendered(pod.Name)
		if len(pod.Changes) == 0 || pod.Name == staticpod.KubeVIP || len(next.Command()) == 0 {
			continue
		}
		if pod.Name == staticpod.Etcd && next.Flag("feature-gates") != "" && !next.Version().IsZero() && next.Version().Less(version.MustParse("3.6.0")) {
			found.refuse(plan.EtcdCheck, h.Host.Name, "kubeadm %s writes flags that etcd %s lacks; set etcd_version to a 3.6 release", h.Source.Version, next.Version())
			continue
		}
		if pod.Name == staticpod.APIServer && locksOutProbes(next) && !locksOutProbes(h.Present[pod.Name]) {
			found.refuse(plan.FlagsCheck, h.Host.Name, "with anonymous authentication off the kubelet's probes fail, and it would keep killing the API server; patch the probes, or allow only their paths with kube_apiserver_authentication_config_anonymous")
		}
		path, err := h.programOf(ctx, pod.Name, next)
		var complaints, more []complaint
		if err == nil && path != "" {
			complaints, err = ask(ctx, path, next.Command()[1:], "--version")
		}
		if err == nil && path != "" && pod.Name == staticpod.APIServer {
			more, err = unknownPlugins(ctx, path, next.Flags())
		}
		if err != nil {
			found.warn(plan.FlagsCheck, h.Host.Name, "unverified: the flags of %s %s (%s); a component that rejects them is rolled back", pod.Name, next.Version(), firstLine(err))
		}
		for _, each := range append(complaints, more...) {
			found.refuse(plan.FlagsCheck, h.Host.Name, "%s %s %s; correct the variable that sets it, or name it in refit_prune if none does", pod.Name, next.Version(), each.text)
		}
	}
}

func locksOutProbes(apiServer *staticpod.Manifest) bool {
	liveness := merge.At("spec.containers").Item(staticpod.APIServer).Join(merge.At("livenessProbe.httpGet"))
	return merge.Same(apiServer.Flag("anonymous-auth"), false) && liveness.Get(apiServer.Document().Get()) != nil
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

// programOf returns "" for a new version that is not this host's to ask. etcd has no download beside the others.
func (h Host) programOf(ctx context.Context, name string, next *staticpod.Manifest) (string, error) {
	if present := h.Present[name]; present != nil && present.Version() == next.Version() {
		process, err := h.Pods.Process(ctx, present)
		if process == nil || process.PID == 0 {
			return "", errors.Join(err, errors.New("it is not running"))
		}
		return fmt.Sprintf("/proc/%d/exe", process.PID), nil
	}
	if !h.FetchComponents || name == staticpod.Etcd {
		return "", nil
	}
	source := h.Source
	if mirror, isCustom := strings.CutSuffix(source.URLs["kubeadm"], "/kubeadm"); isCustom {
		source.URLs = map[string]string{name: mirror + "/" + name}
	}
	ctx, cancel := context.WithTimeout(ctx, fetchLimit)
	defer cancel()
	paths, _, err := binaries.Stage(ctx, h.StageDir, source, binaries.Program{Name: name})
	return paths[name], err
}
