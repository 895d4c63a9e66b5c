package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/component/addons"
	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Waypoint is a minor version on the way to kube_version, with its release or the reason why none is known.
type Waypoint struct {
	Minor   int             `json:"minor"`
	Release version.Version `json:"release,omitzero"`
	Problem string          `json:"problem,omitempty"`
}

// findRoute returns none where one hop will do. One control-plane node does this for all hosts, so that they agree.
func findRoute(ctx context.Context, machine *controlplane.Machine, s inventory.Settings) ([]Waypoint, error) {
	if s.Version.IsZero() {
		return nil, nil
	}
	n, err := machine.Connect(ctx)
	if err != nil || s.Version.Minor() <= n.StoredVersion.Minor() {
		return nil, err
	}
	nodes, err := cluster.Survey(ctx, n.Client, nil, nil)
	if err != nil {
		return nil, err
	}
	proxy, err := addons.ProxyVersion(ctx, n.Client)
	return route(n.StoredVersion, proxy, nodes, s, func(minor version.Version) (version.Version, error) {
		return binaries.Newest(ctx, machine.StageDir(minor), s.Instead(s.Version, minor).Source(minor), machine.Host.Binary("kubeadm"))
	}), err
}

// route begins with the stored version if something has yet to reach that, and no API server has left it.
func route(stored, proxy version.Version, nodes []plan.Node, s inventory.Settings, newest func(minor version.Version) (version.Version, error)) (waypoints []Waypoint) {
	running, skips := map[int]version.Version{stored.Minor(): stored}, s.Version.Minor() > stored.Minor()+1
	lags := skips && !proxy.IsZero() && proxy.Minor() < stored.Minor()
	for _, n := range nodes {
		lags = lags || plan.KubeletHoldsUp(n.Kubelet, stored.Minor()+1) || skips && n.Cordon == plan.OwnCordon && n.Kubelet == stored
		if state := n.ControlPlane; state != nil && !state.Version.IsZero() {
			if lags = lags || state.Version.Minor() < stored.Minor(); running[state.Version.Minor()].Less(state.Version) {
				running[state.Version.Minor()] = state.Version
			}
		}
	}
	if lags && running[stored.Minor()+1].IsZero() {
		waypoints = append(waypoints, Waypoint{Minor: stored.Minor(), Release: running[stored.Minor()]})
	}
	for minor := stored.Minor() + 1; minor < s.Version.Minor(); minor++ {
		point := Waypoint{Minor: minor, Release: cmp.Or(ofMinor(s.Via, minor), running[minor], s.KubeadmChecksums.Newest(minor))}
		// A site that cannot be reached is only waited for once.
		if point.Release.IsZero() && !slices.ContainsFunc(waypoints, func(w Waypoint) bool { return w.Problem != "" }) {
			var err error
			if point.Release, err = newest(version.MustParse(fmt.Sprintf("1.%d.0", minor))); err != nil {
				point.Problem = err.Error()
			}
		}
		waypoints = append(waypoints, point)
	}
	return waypoints
}

func ofMinor(releases []version.Version, minor int) version.Version {
	if i := slices.IndexFunc(releases, func(v version.Version) bool { return v.Minor() == minor }); i >= 0 {
		return releases[i]
	}
	return version.Version{}
}

// settleRoute returns the releases on the way. Those of an approved plan stand, whatever has been published since.
func (r *Run) settleRoute(waypoints []Waypoint) (via []version.Version, err error) {
	var approved Preview
	if r.Approved != nil {
		approved, _ = readPreview(*r.Approved) // The plan reports a bad file.
	}
	var lacking, example []string
	var problem string
	for _, point := range waypoints {
		release := cmp.Or(ofMinor(approved.Via, point.Minor), point.Release)
		if via, problem = append(via, release), cmp.Or(problem, point.Problem); release.IsZero() {
			lacking, example = append(lacking, fmt.Sprintf("1.%d", point.Minor)), append(example, fmt.Sprintf(`"1.%d.0"`, point.Minor))
		}
	}
	if len(lacking) > 0 {
		return nil, fmt.Errorf("the way to kube_version needs a release of %s, and none is to be had (%s); name the latest ones that your mirror has, in the form refit_via: [%s]",
			nodeList(lacking), cmp.Or(problem, "the site was not asked"), nodeList(example))
	}
	return via, nil
}

// withhold notes the settings that a hop's binaries have rejected, and reports whether any is new. Each waits for a version after that one.
func (r *Run) withhold(course *Course) (more bool) {
	for _, member := range r.Members {
		for i, hop := range member.Via {
			for _, subject := range hop.Rejected {
				if course.Withheld == nil {
					course.Withheld = map[string]version.Version{}
				}
				if course.Withheld[subject].Less(course.Via[i]) {
					course.Withheld[subject], more = course.Via[i], true
				}
			}
		}
	}
	return more
}

// withheldAt returns the settings that a hop does not get.
func (c Course) withheldAt(hop version.Version) (subjects []string) {
	for subject, until := range c.Withheld {
		if !until.Less(hop) {
			subjects = append(subjects, subject)
		}
	}
	return subjects
}
