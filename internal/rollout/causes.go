package rollout

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/rollout/preflight"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// cause is a kind of refusal that may bring others with it.
type cause struct {
	is func(plan.Finding) bool
	// explains reports whether a refusal of a later kind would go with this one.
	explains func(cause, other plan.Finding) bool
}

func ofCheck(checks ...plan.Check) func(plan.Finding) bool {
	return func(f plan.Finding) bool { return slices.Contains(checks, f.Check) }
}

// causeOrder starts with the most basic. One explains only those after it, so a refusal always remains.
var causeOrder = []cause{
	// A host that is down fails the health checks, and is left out of what every member must get.
	{ofCheck(plan.UnreachableCheck), func(c, other plan.Finding) bool {
		return ofCheck(plan.HealthCheck, plan.EtcdHealthCheck, plan.EtcdCheck, plan.LimitCheck, plan.SkewCheck)(other) && concerns(other, c.Node)
	}},
	{ofCheck(plan.NodeCheck), func(c, other plan.Finding) bool { return other.Node == c.Node }},
	{preflight.IsOutage, func(c, other plan.Finding) bool {
		return (isAboutHealth(other) || other.Check == plan.RuntimeCheck) && concerns(other, c.Node)
	}},
	// These checks have judged a version that the cluster cannot go to.
	{ofCheck(plan.VersionCheck), func(c, other plan.Finding) bool {
		return ofCheck(plan.SkewCheck, plan.LimitCheck, plan.ProgramsCheck, plan.FlagsCheck, plan.EtcdCheck, plan.RuntimeCheck, plan.RemovedAPICheck)(other) && (c.Node == "" || c.Node == other.Node)
	}},
	// Such a refusal starts with the variable's name.
	{ofCheck(plan.VariableCheck, plan.ImmutableCheck), func(c, other plan.Finding) bool {
		variable, _, _ := strings.Cut(c.Message, " ")
		return strings.Contains(variable, "_") && mentions(other.Message, variable)
	}},
	{ofCheck(plan.EtcdHealthCheck), func(c, other plan.Finding) bool { return other.Check == plan.HealthCheck && concerns(c, other.Node) }},
	{ofCheck(plan.HealthCheck), nil},
	{ofCheck(plan.DiskCheck), func(c, other plan.Finding) bool { return other.Check == plan.ProgramsCheck && other.Node == c.Node }},
	{ofCheck(plan.ProgramsCheck), nil},
}

func rankOf(f plan.Finding) int {
	if rank := slices.IndexFunc(causeOrder, func(c cause) bool { return c.is(f) }); rank >= 0 {
		return rank
	}
	return len(causeOrder)
}

// causes returns the refusals, the most basic first, without those that only follow from another.
func causes(findings []plan.Finding) (kept []plan.Finding) {
	ranked := make([][]plan.Finding, len(causeOrder)+1)
	for _, f := range findings {
		if f.Blocking {
			ranked[rankOf(f)] = append(ranked[rankOf(f)], f)
		}
	}
	for rank, refusals := range ranked {
		for earlier, kind := range causeOrder[:rank] {
			refusals = slices.DeleteFunc(refusals, func(f plan.Finding) bool {
				return kind.explains != nil && slices.ContainsFunc(ranked[earlier], func(c plan.Finding) bool { return kind.explains(c, f) })
			})
		}
		ranked[rank], kept = refusals, append(kept, refusals...)
	}
	return oncePerSetting(kept)
}

var (
	componentAndRelease = regexp.MustCompile(`^\S+ v\d\S* `)
	featureGate         = regexp.MustCompile(`feature gate:? (\w+).*(; [^;]*)$`)
)

// oncePerSetting keeps the first component that rejects a setting, such as a feature gate that all of them get from one variable.
func oncePerSetting(refusals []plan.Finding) []plan.Finding {
	first := map[string]string{}
	return slices.DeleteFunc(refusals, func(f plan.Finding) bool {
		if f.Check != plan.FlagsCheck {
			return false
		}
		fault := componentAndRelease.ReplaceAllString(f.Message, "")
		if gate := featureGate.FindStringSubmatch(fault); gate != nil {
			fault = gate[1] + gate[2]
		}
		// With no variable behind it, each component has its own copy of the setting.
		if !strings.Contains(fault, "; correct ") || strings.Contains(fault, "refit_prune") {
			return false
		}
		first[fault] = cmp.Or(first[fault], f.Message)
		return first[fault] != f.Message
	})
}

// concerns also goes by the message, since one about etcd or --limit names its hosts there.
func concerns(f plan.Finding, host string) bool {
	return host != "" && (sameHost(f.Node, host) || mentions(f.Message, host) || mentions(f.Message, shortName(host)))
}

func mentions(message, name string) bool {
	return strings.Contains(message, name) && slices.Contains(strings.FieldsFunc(message, func(r rune) bool { return strings.ContainsRune(" ,;:()[]/", r) }), name)
}
