package inventory

import (
	"slices"

	"github.com/kuberefit/kuberefit/pkg/plan"
)

// The tags that choose one part of the nodes pass.
const (
	LabelsTag = "node-label"
	TaintsTag = "node-taint"
)

const drainTag = "pre-upgrade"

// The tags of what a host runs beside Kubernetes.
const (
	EtcdTag    = "etcd"
	runtimeTag = "container-engine"
	systemTag  = "system-upgrade"
)

// selectedSoftware leaves unset what the tags leave out.
func (s Settings) selectedSoftware() Software {
	if !s.Selects(runtimeTag) {
		s.Runtime = Runtime{}
	}
	if !s.Selects(systemTag) {
		s.System = System{}
	}
	return s.Software
}

// tagsOf lists Kubespray's tags that select each pass.
var tagsOf = map[plan.Pass][]string{
	plan.StagePass:        {"download", "control-plane", "master", "node", "kubelet", EtcdTag, runtimeTag, systemTag},
	plan.ControlPlanePass: {"control-plane", "master"},
	plan.AddonsPass:       {"kube-proxy", "control-plane", "master"},
	plan.KubeletsPass:     {"node", "kubelet"},
}

// Selects reports whether --tags and --skip-tags let work with these tags run.
func (s Steering) Selects(tags ...string) bool {
	among := func(given []string) bool {
		return slices.ContainsFunc(tags, func(tag string) bool { return slices.Contains(given, tag) })
	}
	return (len(s.Tags) == 0 || slices.Contains(s.Tags, "all") || among(s.Tags)) && !among(s.SkipTags)
}

// SkippedPasses returns the passes that the tags leave out.
func (s Steering) SkippedPasses() []plan.Pass {
	var skipped []plan.Pass
	for pass, tags := range tagsOf {
		chosen := s
		if pass == plan.StagePass { // It serves the other passes, so only its own tag skips it.
			chosen.SkipTags = slices.DeleteFunc(slices.Clone(s.SkipTags), func(tag string) bool { return tag != tags[0] })
		}
		if !chosen.Selects(tags...) {
			skipped = append(skipped, pass)
		}
	}
	slices.Sort(skipped)
	return skipped
}

// SkipsDrains reports whether the tag of Kubespray's cordon and drain is skipped.
func (s Steering) SkipsDrains() bool { return slices.Contains(s.SkipTags, drainTag) }
