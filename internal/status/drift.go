package status

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/kuberefit/kuberefit/internal/component"
	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/component/kernel"
	"github.com/kuberefit/kuberefit/internal/component/kubelet"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/internal/rollout/leftover"
	"github.com/kuberefit/kuberefit/internal/rollout/preflight"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// compareLimit keeps the retries of a failing API from holding the report up.
const compareLimit = 6 * patience

func describe(subject string, changes []config.Change) (lines []string) {
	const longest = 60
	for _, change := range changes {
		change.Before, change.After = shorten(change.Before, longest), shorten(change.After, longest)
		lines = append(lines, subject+" "+change.String())
	}
	return lines
}

func (r *Reader) drift(subject string, changes []config.Change) {
	r.host.Drift = append(r.host.Drift, describe(subject, changes)...)
}

func (r *Reader) stale(subject, reason string) {
	if reason != "" {
		r.host.Drift = append(r.host.Drift, subject+" needs a restart, since "+reason)
	}
}

func (r *Reader) compareEtcdMember(member plan.EtcdMember, target version.Version) {
	if member.Version != target {
		r.drift(member.Service, []config.Change{{Path: "version", Before: member.Version.String(), After: target.String(), Source: "etcd_version"}})
	}
	r.drift(member.Service, member.Settings)
	r.stale(member.Service, member.Stale)
}

// compareNode applies the variables at the version that runs, so that a newer kube_version needs no download.
func (r *Reader) compareNode(ctx context.Context, machine *controlplane.Machine, hasRuntime bool) {
	ctx, cancel := context.WithTimeout(ctx, compareLimit)
	defer cancel()
	laid, n, err := r.lay(ctx, machine, version.Version{})
	if err != nil {
		r.unchecked("drift and the runtime's fit with later versions: %v", err)
		return
	}
	site := leftover.Site{Host: machine.Host, Variables: r.Leftovers, Files: os.DirFS("/"), RuntimeRelease: machine.Runtime.Release}
	if n != nil || r.node.APIEndpoint == "" {
		r.host.LabelsAndTaints = &laid.LabelsAndTaints
	} else {
		r.unchecked("the control plane's drift, since its API server is not ready")
	}
	if n != nil {
		site.Client = n.Client
		r.compareControlPlane(ctx, n, laid)
	}
	r.addRefusals(ctx, machine, laid)

	settings, err := kubelet.Observe(ctx, machine, laid)
	if err != nil && len(settings.Changes) == 0 {
		r.unchecked("the kubelet's drift: %v", err)
	}
	r.drift("kubelet", settings.Changes)
	r.stale("the kubelet", settings.Stale)
	r.drift("sysctl", kernel.Own(nil).Observe(ctx, laid.Kernel).ReservedPorts)
	for _, d := range leftover.Compare(ctx, site) {
		r.host.Drift = append(r.host.Drift, fmt.Sprintf("%s: %s -> %s, which only Kubespray applies", d.Variable, d.Running, d.Inventory))
	}

	software, err := r.compareSoftware(ctx, machine)
	if err != nil {
		r.unchecked("the container runtime's drift: %v", err)
	}
	edit, _ := laid.Kubelet() // The kubelet's comparison has reported an error.
	r.host.Obstacles = firstObstacles(ahead(r.host.Kubelet, r.host.Wants), func(to version.Version) (found []plan.Finding) {
		if runtime := software.Runtime; runtime != nil && hasRuntime {
			runtime.Findings = nil
			runtime.CheckVersion(ctx, to)
			found = runtime.Findings
		}
		if edit != nil {
			found = append(found, preflight.HostAhead(machine, edit.Wanted, to)...)
		}
		return found
	})
}

// lay covers the control plane only while its own API server is ready. A zero version is the one that runs.
func (r *Reader) lay(ctx context.Context, machine *controlplane.Machine, at version.Version) (*overlay.Overlay, *controlplane.Node, error) {
	return machine.Lay(ctx, overlay.Source{Variables: r.Overlay, Unresolved: r.Unresolved, Version: at}, r.host.APIReady)
}

// addRefusals judges the variables at kube_version, since some are only valid from that version on.
func (r *Reader) addRefusals(ctx context.Context, machine *controlplane.Machine, laid *overlay.Overlay) {
	if r.host.Wants.Minor() > laid.Wants.Version.Minor() {
		var err error
		if laid, _, err = r.lay(ctx, machine, r.host.Wants); err != nil {
			r.problem("%v", err)
			return
		}
	}
	for _, finding := range laid.Findings {
		if finding.Blocking && !slices.Contains(r.host.Waived, finding.Check) {
			r.problem("%s [%s]", finding.Message, finding.Check)
		}
	}
}

func (r *Reader) compareSoftware(ctx context.Context, machine *controlplane.Machine) (component.Software, error) {
	parameters := r.Settings.Parameters()
	if parameters.Software.SystemUpgrade {
		r.unchecked("the OS packages that system_upgrade would upgrade, since that needs their repositories")
		parameters.Software.SystemUpgrade = false
	}
	software, err := component.ObserveSoftware(ctx, machine, parameters, false)
	r.drift("runtime", slices.Concat(software.System.Runtime, software.Crictl))
	if pod := software.LoadBalancer; pod != nil {
		r.drift(pod.Name, pod.Changes)
	}
	if software.RuntimeUnfinished {
		r.host.Unfinished = append(r.host.Unfinished, "the upgrade of its container runtime has begun")
	}
	if software.OwesReboot {
		r.host.Unfinished = append(r.host.Unfinished, "it has new OS packages, and has not rebooted")
	}
	return software, err
}

// compareControlPlane falls back on the stored configuration where the installed kubeadm cannot render the manifests.
func (r *Reader) compareControlPlane(ctx context.Context, n *controlplane.Node, laid *overlay.Overlay) {
	observed, err := r.observeControlPlane(ctx, n, laid)
	if err != nil {
		r.unchecked("the drift of the manifests and the addons: %v", err)
		r.drift("kubeadm-config", laid.Changes(inventory.Cluster))
		return
	}
	r.host.Drift = append(r.host.Drift, controlPlaneDrift(observed.Cluster)...)
}

func (r *Reader) observeControlPlane(ctx context.Context, n *controlplane.Node, laid *overlay.Overlay) (*controlplane.Observation, error) {
	kubeadm := n.Host.Binary("kubeadm")
	// Either would take the kubeadm of another version.
	if kubeadm.Version != n.StoredVersion {
		return nil, fmt.Errorf("its kubeadm is %s, and the cluster is at %s", kubeadm.Version, n.StoredVersion)
	}
	for name, m := range n.Present {
		if name != staticpod.Etcd && m.Version().Minor() != n.StoredVersion.Minor() {
			return nil, errors.New("its control plane is not at the cluster's minor version")
		}
	}
	desired, err := n.FromInventory(r.Settings.Parameters(), n.StoredVersion, laid)
	if err != nil {
		return nil, err
	}
	defer desired.Close()
	if err := n.UseKubeadm(ctx, kubeadm.Path); err != nil {
		return nil, err
	}
	return n.Observe(ctx, desired)
}

// controlPlaneDrift shows a variable's change where it takes effect, and in a ConfigMap only if that alone lacks it.
func controlPlaneDrift(observed plan.Cluster) (lines []string) {
	state, shown := observed.Nodes[0].ControlPlane, map[string]bool{}
	add := func(subject string, changes []config.Change) {
		lines = append(lines, describe(subject, changes)...)
		for _, change := range changes {
			shown[change.Source] = change.Source != ""
		}
	}
	for _, pod := range state.StaticPods {
		for _, change := range pod.Changes {
			if slices.Contains(pod.HandEdits, change) {
				change.Source = "edited in the manifest"
			}
			add(pod.Name, []config.Change{change})
		}
		if pod.Stale != "" {
			lines = append(lines, pod.Name+" needs a restart, since "+pod.Stale)
		}
	}
	for _, file := range state.Files {
		add(file.Path, file.Changes)
	}
	add(staticpod.APIServer, state.Switch)
	add("certificate", state.CertificateNames)
	for _, addon := range observed.Addons {
		add(addon.Name, addon.Changes)
	}
	unshown := func(changes []config.Change) []config.Change {
		return slices.DeleteFunc(slices.Clone(changes), func(change config.Change) bool { return shown[change.Source] })
	}
	lines = slices.Concat(lines, describe("kubeadm-config", unshown(observed.Config)), describe("kubelet-config", observed.KubeletConfig))
	if len(lines) == 0 {
		return describe("kubeadm-config.yaml", state.ConfigFile)
	}
	return lines
}
