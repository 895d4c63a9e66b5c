package preflight

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// networkPlugin is one whose DaemonSet has a container of a known name.
type networkPlugin struct {
	name, container string
	// tested has, by its minor version, the first and last minor version of Kubernetes that its makers tested it with.
	tested map[int][2]int
}

var networkPlugins = []networkPlugin{
	{"Calico", "calico-node", map[int][2]int{27: {27, 29}, 28: {27, 30}, 29: {29, 32}, 30: {31, 35}, 31: {32, 35}, 32: {34, 36}}},
	{"Cilium", "cilium-agent", map[int][2]int{17: {29, 32}, 18: {30, 33}, 19: {32, 35}}},
	// It claims to work with any version.
	{"Flannel", "kube-flannel", nil},
}

// checkNetworkPlugin only warns, since untested is not broken.
func (c Cluster) checkNetworkPlugin(ctx context.Context, found *findings) {
	sets, _ := kube.List[appsv1.DaemonSet](ctx, c.Client, "/apis/apps/v1/daemonsets", kube.Selector{}) // The other checks report an API that fails.
	for _, set := range sets {
		for _, container := range set.Spec.Template.Spec.Containers {
			if i := slices.IndexFunc(networkPlugins, func(p networkPlugin) bool { return p.container == container.Name }); i >= 0 {
				if warning := networkPlugins[i].judge(cri.TagVersion(container.Image), c.Plan.To); warning != "" {
					found.warn(plan.NetworkCheck, "", "%s", warning)
				}
			}
		}
	}
}

func (p networkPlugin) judge(running, kubernetes version.Version) string {
	// A release older than the table is no better than its oldest, and one newer is not judged.
	oldest, newest := 1000, 0
	for minor := range p.tested {
		oldest, newest = min(oldest, minor), max(newest, minor)
	}
	if running.IsZero() || running.Minor() > newest || kubernetes.Minor() <= p.tested[max(oldest, running.Minor())][1] {
		return ""
	}
	return fmt.Sprintf("%s %s was not tested with Kubernetes %s, and stays as it is; to upgrade it first, set %s_version and run Kubespray's `ansible-playbook upgrade-cluster.yml --tags network,policy-controller`",
		p.name, running, kubernetes, strings.ToLower(p.name))
}
