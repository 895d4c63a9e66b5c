package inventory

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Kubespray writes a user's extra argument beside its own value of the flag, and leaves the outcome to kubeadm and the component.

// accumulating lists the flags whose repeats add up, among those that a variable also sets. Of any other, the last one counts.
var accumulating = []string{
	"enable-admission-plugins", "disable-admission-plugins", "authorization-mode", "runtime-config", "tls-cipher-suites",
	"kubelet-preferred-address-types", "etcd-servers-overrides",
}

// winsAmongRepeats reports whether a flag is repeated on the cluster and already has the one wanted value in effect.
func (b *builder) winsAmongRepeats(p place, wanted any) bool {
	present, _ := b.present(p).([]any)
	values, _ := wanted.([]any)
	if len(present) < 2 || len(values) != 1 || p.doc != Cluster || slices.Contains(accumulating, p.path[len(p.path)-1][1:]) {
		return false
	}
	last := present[len(present)-1]
	if b.site.Version.Less(version.MustParse("1.35.1")) { // kubeadm sorts them.
		last = slices.MaxFunc(present, func(a, b any) int { return strings.Compare(merge.Text(a), merge.Text(b)) })
	}
	return merge.Same(last, values[0])
}

// earlierWant returns the last value that a variable has asked for at a place.
func (b *builder) earlierWant(p place) (found merge.Want) {
	for _, want := range b.wants[p.doc] {
		if want.Mode != merge.Remove && slices.Equal(want.Path, p.path) {
			found = want
		}
	}
	return found
}

// addExtraFlag gives a flag a user's values: in place of another variable's, or in addition where they add up.
func (b *builder) addExtraFlag(flags place, name, variable string, values repeated) {
	p := flags.flag(name)
	earlier := b.earlierWant(p)
	switch {
	case p.doc == KubeletFlags && earlier.Variable == "kubelet_custom_flags":
		both, _ := earlier.Value.([]any)
		b.set(p, variable, slices.Concat(both, values))
	case p.doc == Cluster && name == gatesFlag:
		b.addExtraGates(p, variable, values)
	case p.doc == Cluster && slices.Contains(accumulating, name):
		b.set(p, variable, b.addUp(p, name, earlier, values))
	default:
		b.set(p, variable, values)
	}
}

func (b *builder) addUp(p place, name string, earlier merge.Want, values repeated) repeated {
	present, _ := b.present(p).([]any)
	own, extra, running := merge.Items(earlier.Value), merge.Items([]any(values)), merge.Items(present)
	// Kubespray's default counts while the cluster has it, but not where it would only push the user's order back.
	if earlier.Variable == "" && b.site.Kubespray && !b.site.OlderKubespray() && (len(present) > 1 || name != "kubelet-preferred-address-types") {
		own = slices.DeleteFunc(merge.Items(flagValues(b.defaultAt(p))), func(item string) bool { return !slices.Contains(running, item) })
	}
	key := func(item string) string { return strings.SplitN(item, "=", 2)[0] }
	all := slices.Concat(slices.DeleteFunc(slices.Clone(own), func(item string) bool {
		return slices.ContainsFunc(extra, func(other string) bool { return key(other) == key(item) })
	}), extra)
	distinct := func(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }
	switch {
	case len(present) > 1 && slices.Equal(distinct(all), distinct(running)):
		return present
	case len(all) == len(extra):
		return values
	// The older configuration format held one value of a flag, so kubeadm kept whichever Kubespray wrote last.
	case b.site.OlderKubespray() && (slices.Equal(running, extra) || slices.Equal(running, own) && name == "tls-cipher-suites"):
		b.warn("%s and an extra argument both set --%s, and Kubespray 2.26 and earlier kept only one of them; list every value in one place", earlier.Variable, name)
		return present
	}
	return repeated{strings.Join(all, ",")}
}

// writtenLast lists the kubelet's fields that Kubespray writes after the user's extra ones.
var writtenLast = strings.Fields(`featureGates tlsMinVersion tlsCipherSuites eventRecordQPS shutdownGracePeriod shutdownGracePeriodCriticalPods memorySwap
	streamingConnectionIdleTimeout imageGCHighThresholdPercent imageGCLowThresholdPercent makeIPTablesUtilChains seccompDefault cpuManagerPolicy
	cpuManagerPolicyOptions topologyManagerPolicy topologyManagerScope tracing maxParallelImagePulls`)

// overruledInFile reports whether an extra field has never been in effect, because the kubelet's file has Kubespray's own value after it.
// The record keeps that, since the first of the two goes when the file is next written.
func (b *builder) overruledInFile(p place, variable string, value any) bool {
	if p.doc != Kubelet || len(p.path) != 1 || !b.site.Kubespray || !slices.Contains(writtenLast, p.path.String()) || merge.Same(value, b.present(p)) {
		return false
	}
	file, _ := fs.ReadFile(b.site.Files, "etc/kubernetes/kubelet-config.yaml") // It has just been read.
	recorded := slices.ContainsFunc(b.site.Record[Kubelet], func(entry merge.Entry) bool {
		return entry.Filled && entry.Variable == variable && slices.Equal(entry.Path, p.path)
	})
	if !recorded && strings.Count("\n"+string(file), "\n"+p.path.String()+":") < 2 {
		return false
	}
	b.want(p, merge.Want{Variable: variable, Value: b.present(p), Mode: merge.Claim, Undo: merge.KeepAdopted})
	b.warn("%s.%s has no effect, since Kubespray wrote its own %[2]s after it; set the variable for that field instead", variable, p.path)
	return true
}
