package containerruntime

import (
	"context"
	"regexp"
	"slices"

	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// recommended has, for a minor version of Kubernetes, the lowest release of each line of containerd that its RELEASES.md lists.
var recommended = map[int][]string{
	33: {"1.6.36", "1.7.24", "2.0.4", "2.1.0"}, 34: {"1.6.39", "1.7.28", "2.0.6", "2.1.3"}, 35: {"1.7.28", "2.1.5", "2.2.0"}, 36: {"2.2.0", "2.3.0"},
}

// required returns the release without which that version's kubelet does not start: it needs CRI v1 from 1.26, and RuntimeConfig from 1.38.
func required(kubernetes version.Version) version.Version {
	switch {
	case kubernetes.Minor() >= 38:
		return version.MustParse("2.0.0")
	case kubernetes.Minor() >= 26:
		return version.MustParse("1.6.0")
	}
	return version.Version{}
}

var numbers = regexp.MustCompile(`\d+\.\d+\.\d+`)

// CheckVersion adds what the runtime, as it will be, means for a new minor version of Kubernetes.
func (r *Runtime) CheckVersion(ctx context.Context, kubernetes version.Version) {
	text, _ := r.Runtime.Release(ctx) // Another check reports a runtime that is down.
	release, _ := version.Parse(numbers.FindString(text))
	if next := r.containerd(); next != nil {
		release = next.Source.Version
	}
	if !release.IsZero() {
		r.judge(node.RuntimeAt(r.Host.CRISocket), release, kubernetes)
	}
}

func (r *Runtime) judge(name string, release, kubernetes version.Version) {
	lines := recommended[min(kubernetes.Minor(), 36)]
	switch {
	case name == "crio" && release.Minor() != kubernetes.Minor():
		r.warn("CRI-O is at %s, and should have the minor version of Kubernetes; upgrade it to 1.%d too, such as in refit_hooks_while_drained", release, kubernetes.Minor())
	case name == "docker" && kubernetes.Minor() >= 38:
		r.warn("Kubernetes %s needs a cri-dockerd that has CRI's RuntimeConfig; upgrade yours if it lacks that", kubernetes)
	case name != containerd:
	case release.Less(required(kubernetes)):
		r.refuse(`Kubernetes %s needs containerd %s or later, and this is %s; add the line containerd_version: "2.2.3"`, kubernetes, required(kubernetes), release)
	case len(lines) > 0 && release.Less(version.MustParse(lines[len(lines)-1])) && !slices.ContainsFunc(lines, func(line string) bool {
		lowest := version.MustParse(line)
		return lowest.Bare()[:4] == release.Bare()[:4] && !release.Less(lowest)
	}):
		r.warn("containerd %s is older than the releases that its makers recommend for Kubernetes %s; set containerd_version, such as to %s", release, kubernetes, lines[len(lines)-1])
	}
}

// containerd returns its new release, or nil.
func (r *Runtime) containerd() *binaries.Release {
	if i := slices.IndexFunc(r.Releases, func(release binaries.Release) bool { return release.Name == containerd }); i >= 0 {
		return &r.Releases[i]
	}
	return nil
}
