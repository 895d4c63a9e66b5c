package rollout

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/visit"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

var current = version.MustParse("1.33.4")

// newRun has two control-plane nodes that want this value of a flag, where HOST is their address, and workers with a new kubelet setting.
func newRun(value string, workers int) (*Run, plan.Cluster) {
	run, observed := &Run{Steering: inventory.Defaults().Steering}, plan.Cluster{Version: current}
	for i := range 2 + workers {
		member := Member{Host: node.Host{Name: fmt.Sprint("w", i-1)}, Draining: inventory.Defaults().Draining}
		n := plan.Node{Kubelet: current}
		if i < 2 {
			member.Name, member.APIEndpoint, member.Identity.Address = fmt.Sprint("cp", i+1), "x", fmt.Sprint("192.0.2.", i+1)
			changes := []config.Change{{Path: "--flag", Before: "old", After: strings.ReplaceAll(value, "HOST", member.Identity.Address), Source: "a_variable"}}
			n.ControlPlane = &plan.ControlPlane{Version: current, StaticPods: []plan.StaticPod{{Name: "kube-apiserver", Changes: changes}}}
			member.ControlPlane = &controlplane.Observation{Cluster: plan.Cluster{Config: changes}}
			if i == 0 {
				observed.Config = changes
			}
		} else {
			member.Kubelet.Changes = []config.Change{{Path: "maxPods", After: "9"}}
			member.Window.Size = "20%"
		}
		member.InventoryName, n.Name = "host-"+member.Name, member.Name
		run.Members, observed.Nodes = append(run.Members, member), append(observed.Nodes, n)
	}
	return run, observed
}

func TestRoundsNameTheInventorysHosts(t *testing.T) {
	run, observed := newRun("HOST:1", 14)
	planned, err := run.Plan(observed)
	require.NoError(t, err)
	rounds := run.Rounds(planned)
	assert.Equal(t, []string{"host-cp1", "host-cp2"}, hostsOf(rounds[0]))
	assert.Len(t, rounds[1].Visits, 14)
	assert.Equal(t, "upload-config kubeadm-config; restart kube-apiserver", rounds[0].Visits[0].Calls()[0].Title)
}

func hostsOf(round Round) (hosts []string) {
	for _, each := range round.Visits {
		hosts = append(hosts, each.Host)
	}
	return hosts
}

func TestThePreviewSaysWhichAPIServersRefuse(t *testing.T) {
	run, observed := newRun("new", 1)
	run.Members[1].RefusesUntilReady, run.Members[2].RefusesUntilReady = true, true
	planned, err := run.Plan(observed)
	require.NoError(t, err)
	preview := run.Preview(planned, run.Rounds(planned))
	assert.Equal(t, []string{"cp2"}, preview.Refusing)
	assert.Subset(t, preview.Lines(), []string{
		"  cp1: a starting API server may answer 403, since refit_refuse_until_ready is false",
		"  cp2: a starting API server refuses connections from other hosts until it is ready",
	})
}

func TestHostsMustAgree(t *testing.T) {
	for want, change := range map[string]func(*Member){
		"kube_version is v1.33.4 for host-cp1 and v1.34.3 for host-cp2": func(m *Member) { m.Wants = version.MustParse("1.34.3") },
		"[a_variable]); set the variable for the whole group":           func(m *Member) { m.ControlPlane.Cluster.Config = nil },
		"would have different keys":                                     func(m *Member) { m.KeyDigest = "other" },
		"are both node cp1":                                             func(m *Member) { m.Name = "cp1" },
	} {
		run, observed := newRun("new", 0)
		change(&run.Members[1])
		_, err := run.Plan(observed)
		assert.ErrorContains(t, err, want)
	}
}

func TestHooksFollowThePlan(t *testing.T) {
	run, observed := newRun("new", 3)
	for i := range run.Members {
		run.Members[i].Hooks = HooksOf(inventory.Settings{
			HooksWhileDrained: []string{"reboot.yml"}, PostUpgradeHooks: []string{"theirs.yml"}, HooksBeforeUncordon: []string{"ours.yml"}, HooksBeforeWorkers: []string{"cni.yml"},
		})
	}
	run.Members[2].Kubelet.DrainReason, run.Members[4].Kubelet.Changes = "pods cannot stay", nil
	planned, err := run.Plan(observed)
	require.NoError(t, err)
	assert.Equal(t, []string{"cp1: before workers: cni.yml", "w1: while drained: reboot.yml", "w1, w2: before uncordon: theirs.yml", "w1, w2: before uncordon: ours.yml"},
		describeHooks(run.Preview(planned, run.Rounds(planned)).Hooks, onScreen))
	rounds := run.Rounds(planned)
	assert.Equal(t, []string{"host-cp1"}, hostsOf(rounds[1]))
	assert.Equal(t, visit.Hooks{visit.BeforeUncordon: {"theirs.yml", "ours.yml"}}, rounds[2].Visits[1].Hooks)
}

func TestAVersionPastTheTableIsWarnedOf(t *testing.T) {
	for release, warned := range map[string]bool{"1.37.3": false, "1.38.0": true} {
		run, observed := newRun("new", 0)
		observed.Version = version.MustParse(release)
		planned, err := run.Plan(observed)
		require.NoError(t, err)
		assert.Equal(t, warned, strings.Contains(fmt.Sprint(Warnings(planned)), "is treated like 1.37"), release)
	}
}

func TestHooksAndPausesImplyADrainOfTheirOwnHost(t *testing.T) {
	for name, set := range map[string]func(*inventory.Settings){
		"post_upgrade_hooks":                      func(s *inventory.Settings) { s.PostUpgradeHooks = []string{"reboot.yml"} },
		"refit_hooks_while_drained":               func(s *inventory.Settings) { s.HooksWhileDrained = []string{"reboot.yml"} },
		"upgrade_node_post_upgrade_confirm":       func(s *inventory.Settings) { s.ConfirmAfter = true },
		"upgrade_node_post_upgrade_pause_seconds": func(s *inventory.Settings) { s.PauseAfter = time.Minute },
		"upgrade_node_always_cordon":              func(s *inventory.Settings) { s.AlwaysCordon = true },
	} {
		run, observed := newRun("a", 3)
		settings := inventory.Defaults()
		set(&settings)
		for _, i := range []int{0, 2, 3} {
			run.Members[i].Draining, run.Members[i].ExpectsDrain = settings.Draining, settings.ExpectsDrain()
		}
		run.Members[3].Draining.DrainNodes = false
		planned, err := run.Plan(observed)
		require.NoError(t, err)
		var emptied []string
		for _, step := range planned.Steps {
			if step.Action == plan.Drain || step.Action == plan.CordonNode {
				emptied = append(emptied, step.String())
				assert.Contains(t, step.Reason, name)
			}
		}
		assert.Equal(t, []string{"w1: drain", "w2: cordon"}, emptied, name)
	}
}

func TestAMistypedNodeLabelsRemovesNoLabel(t *testing.T) {
	run, observed := newRun("a", 1)
	run.Members[2].Typos = inventory.Overlay{}.Typos([]string{"node_lables"})
	observed.Nodes[2].Labels = []config.Change{{Path: "zone", Before: `"a"`, Source: "node_labels"}}
	planned, err := run.Plan(observed)
	require.NoError(t, err)
	assert.ErrorContains(t, planned.Err(), "w1: node_lables looks like a misspelling of node_labels, which")
}

func TestANodeThatMayNotPullMustHaveItsImages(t *testing.T) {
	run, observed := newRun("new", 2)
	observed.Addons, run.Members[2].Kubelet.Images = []plan.Addon{{Name: "kube-proxy", Image: "example.com/kube-proxy:v2", Changes: aChange}}, []string{"pause:3"}
	run.Members[2].OnlyImages, run.Members[3].OnlyImages = []string{"example.com/library/pause:3", "example.com/kube-proxy:v1"}, []string{"example.com/kube-proxy:v2"}
	planned, err := run.Plan(observed)
	require.NoError(t, err)
	assert.Equal(t, []string{"w1: download_container is false, and the node lacks example.com/kube-proxy:v2; import them, or set download_container: true [programs]"}, Refusals(planned))
}
