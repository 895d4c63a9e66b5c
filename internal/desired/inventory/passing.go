package inventory

import (
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// withhold keeps the present value wherever a variable asks for a flag, feature gate, admission plugin or field that only a later version has.
func (b *builder) withhold(doc Doc, present any) {
	waits := map[string]bool{}
	named := func(want merge.Want) bool {
		return slices.ContainsFunc(b.site.Withheld, func(subject string) bool {
			values, _ := want.Value.([]any)
			return want.Path.Last() == strings.TrimPrefix(subject, "--") || want.Path.String() == subject ||
				slices.ContainsFunc(values, func(value any) bool { return slices.Contains(strings.Split(merge.Text(value), ","), subject) })
		})
	}
	for _, want := range b.wants[doc] {
		waits[want.Variable] = waits[want.Variable] || want.Mode != merge.Remove && named(want)
	}
	var kept []merge.Want
	for _, want := range b.wants[doc] {
		// What a variable takes away in favour of such a setting stays as long as that is withheld.
		if want.Mode == merge.Remove && waits[want.Variable] {
			continue
		}
		if want.Mode != merge.Remove && named(want) {
			if want.Value = want.Path.Get(present); want.Value == nil {
				continue
			}
		}
		kept = append(kept, want)
	}
	b.wants[doc] = kept
}

// etcdOnTheWay keeps etcd from getting ahead of the minor version that a hop's kubeadm writes flags for. Zero keeps the present one.
func etcdOnTheWay(kubernetes, present, wanted version.Version) version.Version {
	const with36, with37 = 34, 37
	newest := 5
	for _, since := range []int{with36, with37} {
		if kubernetes.Minor() >= since {
			newest++
		}
	}
	switch {
	case wanted.Minor() <= newest || wanted.Minor() == present.Minor():
		return wanted
	case !present.IsZero() && present.Minor() < newest:
		return plan.EtcdPrerequisite(wanted)
	}
	return version.Version{}
}
