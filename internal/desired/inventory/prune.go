package inventory

import (
	"fmt"
	"slices"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/pkg/config"
)

const pruneVariable = "refit_prune"

// installersFlags are those that Kubespray writes with no variable of their own.
var installersFlags = []string{
	"allow-privileged", "endpoint-reconciler-type", "apiserver-count", "service-cluster-ip-range", "cluster-cidr", "allocate-node-cidrs",
	"node-cidr-mask-size", "node-cidr-mask-size-ipv4", "node-cidr-mask-size-ipv6", "configure-cloud-routes", "flex-volume-plugin-dir", "config",
	"cloud-provider", "cloud-config",
}

// Components lists those whose flags are in the [Cluster] document.
var Components = []config.Component{config.EtcdArgs, config.APIServerArgs, config.ControllerManagerArgs, config.SchedulerArgs}

// addPruning lists the extra flags that nothing accounts for, and removes those that the operator names.
func (b *builder) addPruning() {
	chosen := b.texts(pruneVariable)
	for _, component := range Components {
		args, _ := b.present(argsOf(component)).([]any)
		for _, arg := range args {
			flag := merge.Text(merge.At("name").Get(arg))
			p := argsOf(component).flag(flag)
			switch spelled := p.path.String(); {
			case b.decided(p) || b.site.Kubespray && (b.defaultAt(p) != nil || slices.Contains(installersFlags, flag)):
				if slices.Contains(chosen, spelled) {
					b.fail(fmt.Errorf("%s lists %s, which a variable or the installer sets; take it out of the list", pruneVariable, spelled))
				}
			case p.equals(sideFileFlags[encryption]):
			case flag != gatesFlag || component == config.EtcdArgs || slices.Contains(chosen, spelled):
				b.prune(p, spelled, chosen)
			}
		}
	}
	b.pruneGates(chosen)
}

func (b *builder) prune(p place, spelled string, chosen []string) {
	if slices.Contains(chosen, spelled) || slices.Contains(chosen, "all") {
		b.remove(p, pruneVariable)
	} else if !slices.Contains(b.outcome.Unexplained, spelled) {
		b.outcome.Unexplained = append(b.outcome.Unexplained, spelled)
	}
}

// decided reports whether a variable has a say in a place, or had until it was deleted.
func (b *builder) decided(p place) bool {
	overlaps := func(path merge.Path) bool { return path.Within(p.path) || p.path.Within(path) }
	return slices.ContainsFunc(b.wants[p.doc], func(want merge.Want) bool { return overlaps(want.Path) }) ||
		slices.ContainsFunc(b.site.Record[p.doc], func(entry merge.Entry) bool { return overlaps(entry.Path) })
}
