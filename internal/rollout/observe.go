package rollout

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/component"
	"github.com/kuberefit/kuberefit/internal/component/backup"
	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/component/kernel"
	"github.com/kuberefit/kuberefit/internal/component/kubelet"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/rollout/leftover"
	"github.com/kuberefit/kuberefit/internal/rollout/preflight"
	"github.com/kuberefit/kuberefit/pkg/plan"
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
		Leftovers: v.Leftovers.Asking(), Window: rules, Hooks: HooksOf(s), Typos: v.Overlay.Typos(strings.Fields(v.Unread)),
		RefusesUntilReady: s.RefuseUntilReady, Draining: s.Draining, ExpectsDrain: s.ExpectsDrain(), Health: s.Rules, RebootTimeout: s.RebootTimeout,
	}
	if member.Incomplete = len(member.Outage.Expired)+len(member.Outage.Stopped) > 0; member.Incomplete {
		return member, desired, nil
	}
	if !patient && member.APIEndpoint != "" {
		_, err = cluster.Connect(ctx, machine.Kubeconfig, min(firstPatience, s.Timeout), member.APIEndpoint)
	}
	member.Backups = slices.Sorted(maps.Keys(backup.List(machine.State)))
	if !s.PullImages {
		member.OnlyImages, _ = machine.Runtime.Tags(ctx) // Preflight reports a runtime that is down.
	}
	var so Course
	if patient {
		so = *course
	}
	if err == nil && v.FetchComponents && member.APIEndpoint != "" && so.Via == nil && !so.Verifies {
		member.Route, err = findRoute(ctx, machine, s)
	}
	// A host that is far behind expects a route, and is compared once that is known.
	if member.Incomplete = member.Route != nil || !patient && s.Version.Minor() > member.Binary("kubelet").Version.Minor()+1; member.Incomplete && err == nil {
		return member, desired, nil
	}
	var software component.Software
	if err == nil {
		// The last observation goes by the planned packages, since a mirror may have got others meanwhile.
		software, err = member.observeSoftware(ctx, machine, &v, so)
	}
	if err == nil {
		err = member.compareAll(ctx, machine, v, so, &desired)
		member.addSoftware(ctx, software, desired.Wants.Version)
	}
	if _, unavailable := errors.AsType[cluster.UnavailableError](err); unavailable && !patient {
		member.Incomplete, err = true, nil
	}
	return member, desired, err
}

// compareAll compares the host with each version of the route. What the last says is the member's own.
func (m *Member) compareAll(ctx context.Context, machine *controlplane.Machine, v Variables, course Course, desired *inventory.Host) (err error) {
	target := v.Settings.Version
	if target.IsZero() && m.APIEndpoint == "" {
		target = clusterVersion(ctx, machine)
	}
	route := append(slices.Clip(course.Via), target)
	stops := plan.KubeletStops(m.Binary("kubelet").Version, route)
	for i, hop := range route {
		var rejected []string
		own := v
		own.Settings.Downloads = v.Settings.Instead(target, hop)
		source := overlay.Source{Variables: v.Overlay, Unresolved: v.Unresolved, Version: hop, Passing: hop != target, Withheld: course.withheldAt(hop)}
		checks := preflight.Host{KubeletStays: !slices.Contains(stops, hop) && hop != m.Binary("kubelet").Version, Distant: i > 0, Rejected: &rejected}
		if desired.Wants, err = m.compare(ctx, machine, own, source, checks); err != nil {
			return err
		}
		if source.Passing {
			m.Via, desired.Via = append(m.Via, Comparison{m.Kubelet.Changes, m.ControlPlane, rejected}), append(desired.Via, desired.Wants)
		}
	}
	return nil
}

func (m *Member) compare(ctx context.Context, machine *controlplane.Machine, v Variables, source overlay.Source, checks preflight.Host) (wants inventory.Wants, err error) {
	laid, n, err := machine.Lay(ctx, source, m.APIEndpoint != "")
	if err != nil {
		return wants, err
	}
	m.Identity, m.LabelsAndTaints, m.Unexplained, m.KeyDigest, m.Withdrawn = laid.Wants.Identity, laid.LabelsAndTaints, laid.Unexplained, laid.KeyDigest, laid.Withdrawn
	m.Kernel, m.RequestsCertificate = kernel.Own(nil).Observe(ctx, laid.Kernel), preflight.RequestsCertificate(laid)
	if m.Unrecorded, err = laid.Unrecorded(); err != nil {
		return wants, err
	}
	if m.Kubelet, err = kubelet.Observe(ctx, machine, laid); err != nil {
		return wants, err
	}
	site, parameters, target := leftover.Site{Host: machine.Host, Variables: v.Leftovers, Files: os.DirFS("/"), RuntimeRelease: machine.Runtime.Release}, v.Settings.Parameters(), laid.Wants.Version
	if n != nil {
		site.Client, n.Earlier = n.Client, m.ControlPlane
		desired, err := n.FromInventory(parameters, target, laid)
		if err != nil {
			return wants, err
		}
		defer desired.Close()
		if m.ControlPlane, err = n.ObserveWithKubeadm(ctx, desired); err != nil {
			return wants, err
		}
	}
	if m.note(laid.Findings); !source.Passing {
		m.Differences = leftover.Compare(ctx, site)
	}
	// The planner words those refusals. A failed download would only add to them.
	if target.Minor() < m.Binary("kubelet").Version.Minor() || n != nil && !n.Reaches(target) {
		return laid.Wants, nil
	}
	checks.Machine, checks.Parameters, checks.Overlay, checks.Kubelet, checks.ControlPlane = machine, parameters, laid, m.Kubelet, m.ControlPlane
	checks.Source, checks.StageDir, checks.FetchComponents = parameters.Downloads.Source(target), machine.StageDir(target), v.FetchComponents
	found, err := checks.Check(ctx)
	m.note(found)
	return laid.Wants, err
}

// note keeps a finding once, however many hops share it.
func (m *Member) note(found []plan.Finding) {
	for _, finding := range found {
		if !slices.Contains(m.Findings, finding) {
			m.Findings = append(m.Findings, finding)
		}
	}
}

// clusterVersion is what a worker goes to with no kube_version. One that cannot ask is checked against its own.
func clusterVersion(ctx context.Context, machine *controlplane.Machine) (stored version.Version) {
	const patience = 3 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if client, err := kube.Connect(machine.Kubeconfig); err == nil {
		_, stored, _ = cluster.ReadKubeadmConfig(ctx, client)
	}
	return cmp.Or(stored, machine.Host.Binary("kubelet").Version)
}
