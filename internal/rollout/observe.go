package rollout

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/component"
	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/component/kernel"
	"github.com/kuberefit/kuberefit/internal/component/kubelet"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/rollout/leftover"
	"github.com/kuberefit/kuberefit/internal/rollout/preflight"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// firstPatience is how long a host waits for the API the first time. By the second, other hosts have been repaired and have named their API servers.
const firstPatience = 10 * time.Second

// Variables are one host's, as the controller has evaluated them.
type Variables struct {
	InventoryName string               `json:"inventory_name" module:"required"`
	Groups        []string             `json:"groups"`
	Settings      inventory.Settings   `json:"settings"`
	Overlay       inventory.Overlay    `json:"overlay"`
	Unresolved    inventory.Unresolved `json:"unresolved" module:"public"`
	Leftovers     inventory.Leftovers  `json:"leftovers"`
	// Unread has the names of all others, between spaces.
	Unread string `json:"unread"`
	// LinearHook names a hook that only a linear play can run.
	LinearHook string `json:"linear_hook"`
	// FetchComponents is true on the one host that asks the new control-plane components about their settings.
	FetchComponents bool `json:"fetch_components"`
	// Pushed is a directory with the files that the controller has fetched, once it has been asked for them.
	Pushed string `json:"pushed"`
}

// ObserveHost compares the machine with its variables, and changes nothing that runs. course is nil the first time, when a member that cannot reach the API is returned incomplete.
// The error may be a [Needs].
func ObserveHost(ctx context.Context, machine *controlplane.Machine, v Variables, course *Course) (*Member, inventory.Host, error) {
	patient := course != nil
	s, desired := v.Settings, inventory.Host{Parameters: v.Settings.Parameters()}
	rules, err := s.WindowRules(v.Groups, v.LinearHook)
	if err := errors.Join(err, s.Check(), s.CheckSpelling()); err != nil {
		return nil, desired, err
	}
	member := &Member{
		Host: *machine.Host, InventoryName: v.InventoryName, Wants: s.Version, Steering: s.Steering, Outage: machine.Host.Outage(s.RenewCertificates),
		Leftovers: v.Leftovers.Asking(), Window: rules, Hooks: HooksOf(s), Slips: v.Overlay.Slips(strings.Fields(v.Unread)),
		RefusesUntilReady: s.RefuseUntilReady, Draining: s.Draining, ExpectsDrain: s.ExpectsDrain(), Health: s.Rules, RebootTimeout: s.RebootTimeout,
	}
	if member.Incomplete = len(member.Outage.Expired)+len(member.Outage.Stopped) > 0; member.Incomplete {
		return member, desired, nil
	}
	if !patient && member.APIEndpoint != "" {
		_, err = cluster.Connect(ctx, machine.Kubeconfig, min(firstPatience, s.Timeout), member.APIEndpoint)
	}
	var software component.Software
	if err == nil {
		// The last observation goes by the planned packages, since a mirror may have got others meanwhile.
		software, err = member.observeSoftware(ctx, machine, &v, course == nil || !course.Verifies)
	}
	if err == nil {
		desired.Wants, err = member.compare(ctx, machine, v)
		member.addSoftware(ctx, software, desired.Wants.Version)
	}
	if _, unavailable := errors.AsType[cluster.UnavailableError](err); unavailable && !patient {
		member.Incomplete, err = true, nil
	}
	return member, desired, err
}

func (m *Member) compare(ctx context.Context, machine *controlplane.Machine, v Variables) (wants inventory.Wants, err error) {
	target := v.Settings.Version
	if target.IsZero() && m.APIEndpoint == "" {
		target = clusterVersion(ctx, machine)
	}
	laid, n, err := machine.Lay(ctx, overlay.Source{Variables: v.Overlay, Unresolved: v.Unresolved, Version: target}, m.APIEndpoint != "")
	if err != nil {
		return wants, err
	}
	m.Identity, m.Marks, m.Unexplained, m.KeyDigest, m.Withdrawn = laid.Wants.Identity, laid.Marks, laid.Unexplained, laid.KeyDigest, laid.Withdrawn
	m.Kernel, m.RequestsCertificate = kernel.Own(nil).Observe(ctx, laid.Kernel), preflight.RequestsCertificate(laid)
	if m.Unrecorded, err = laid.Unrecorded(); err != nil {
		return wants, err
	}
	if m.Kubelet, err = kubelet.Observe(ctx, machine, laid); err != nil {
		return wants, err
	}
	site, parameters := leftover.Site{Host: machine.Host, Variables: v.Leftovers, Files: os.DirFS("/"), RuntimeRelease: machine.Runtime.Release}, v.Settings.Parameters()
	if target = laid.Wants.Version; n != nil {
		site.Client = n.Client
		desired, err := n.FromInventory(parameters, target, laid)
		if err != nil {
			return wants, err
		}
		defer desired.Close()
		if m.ControlPlane, err = n.ObserveWithKubeadm(ctx, desired); err != nil {
			return wants, err
		}
	}
	m.Findings, m.Differences = append(m.Findings, laid.Findings...), leftover.Compare(ctx, site)
	// The planner words those refusals. A failed download would only add to them.
	if target.Less(m.Program("kubelet").Version) || n != nil && version.CheckUpgrade(n.StoredVersion, target) != nil {
		return laid.Wants, nil
	}
	found, err := preflight.Host{
		Machine: machine, Parameters: parameters, Overlay: laid, Kubelet: m.Kubelet, ControlPlane: m.ControlPlane,
		Source: parameters.Downloads.Source(target), StageDir: machine.StageDir(target), FetchComponents: v.FetchComponents,
	}.Check(ctx)
	m.Findings = append(m.Findings, found...)
	return laid.Wants, err
}

// clusterVersion is what a worker goes to with no kube_version. One that cannot ask is checked against its own.
func clusterVersion(ctx context.Context, machine *controlplane.Machine) (stored version.Version) {
	const patience = 3 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if client, err := kube.Connect(machine.Kubeconfig); err == nil {
		_, stored, _ = cluster.ReadKubeadmConfig(ctx, client)
	}
	return cmp.Or(stored, machine.Host.Program("kubelet").Version)
}
