package inventory

import (
	"fmt"
	"slices"

	"github.com/kuberefit/kuberefit/internal/merge"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// installersFlags are those that Kubespray writes with no variable of their own.
var installersFlags = []string{
	"allow-privileged", "endpoint-reconciler-type", "apiserver-count", "service-cluster-ip-range", "cluster-cidr", "allocate-node-cidrs",
	"node-cidr-mask-size", "node-cidr-mask-size-ipv4", "node-cidr-mask-size-ipv6", "configure-cloud-routes", "flex-volume-plugin-dir", "config",
}

// Components lists those whose flags are in the [Cluster] document.
var Components = []config.Component{config.EtcdArgs, config.APIServerArgs, config.ControllerManagerArgs, config.SchedulerArgs}

// addPruning lists the extra flags that nothing accounts for, and removes those that the operator names.
func (b *builder) addPruning() {
	const name = "refit_prune"
	chosen := b.texts(name)
	for _, component := range Components {
		args, _ := b.present(argsOf(component)).([]any)
		for _, arg := range args {
			flag := merge.Text(merge.At("name").Get(arg))
			p := argsOf(component).flag(flag)
			switch spelled := p.path.String(); {
			case b.explains(p, flag):
				if slices.Contains(chosen, spelled) {
					b.fail(fmt.Errorf("%s lists %s, which a variable or the installer sets", name, spelled))
				}
			case p.equals(sideFileFlags[encryption]):
			case slices.Contains(chosen, spelled) || slices.Contains(chosen, "all"):
				b.remove(p, name)
			case !slices.Contains(b.outcome.Unexplained, spelled):
				b.outcome.Unexplained = append(b.outcome.Unexplained, spelled)
			}
		}
	}
}

func (b *builder) explains(p place, flag string) bool {
	return b.site.Kubespray && (b.defaultAt(p) != nil || slices.Contains(installersFlags, flag)) ||
		slices.ContainsFunc(b.wants[Cluster], func(want merge.Want) bool { return slices.Equal(want.Path, p.path) }) ||
		slices.ContainsFunc(b.site.Record[Cluster], func(entry merge.Entry) bool { return slices.Equal(entry.Path, p.path) })
}
