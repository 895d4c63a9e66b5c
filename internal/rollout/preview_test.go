package rollout

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/internal/visit"
	"github.com/kuberefit/kuberefit/internal/visit/window"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/mask"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

var update = flag.Bool("update", false, "rewrite the files in testdata")

// assertGolden compares a text with a file in testdata, which -update rewrites.
func assertGolden(t *testing.T, name, text string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, string(want), text, "if the change is meant, run `go test ./internal/rollout -update`")
}

// fakeSite is made-up observations of three control-plane nodes and some workers. All that follows from them is the real planner's.
type fakeSite struct {
	*Run
	observed plan.Cluster
	course   *Course
}

// newFakeSite runs the first of these releases, and is to go through the others. edit adds to what a control-plane node sees for each.
func newFakeSite(workers []string, edit func(*plan.Cluster, *plan.ControlPlane), releases ...string) *fakeSite {
	var route []version.Version
	for _, release := range releases {
		route = append(route, version.MustParse(release))
	}
	from, to, defaults := route[0], route[len(route)-1], inventory.Defaults()
	s := &fakeSite{Run: &Run{Steering: defaults.Steering, Release: "0.2.0", placements: map[string]placement{}, drainSeconds: map[string]int64{}, evictions: map[string]int{}}, course: &Course{}}
	if len(route) > 2 {
		s.course.Via = route[1 : len(route)-1]
	}
	var nodes []plan.Node
	for i, name := range append([]string{"cp1", "cp2", "cp3"}, workers...) {
		member := Member{Host: node.Host{Name: name}, InventoryName: name, Wants: to, Draining: defaults.Draining, RefusesUntilReady: true, Window: window.Rules{Size: "20%"}}
		member.Via = make([]Comparison, len(s.course.Via))
		for _, binary := range []string{"kubeadm", "kubelet"} {
			if member.Binaries = append(member.Binaries, binaries.Binary{Name: binary, Version: from}); from != to {
				member.System.Downloads = append(member.System.Downloads, plan.Download{URL: fmt.Sprintf("https://mirror.example/release/%s/bin/linux/amd64/%s", to, binary), Checksum: "sha256:" + strings.Repeat("0", 64)})
			}
		}
		n := plan.Node{Name: name, Kubelet: from}
		if s.evictions[name], s.drainSeconds[name] = 2, 30; i < 3 {
			member.APIEndpoint, member.ControlPlane = fmt.Sprintf("192.0.2.%d:6443", 11+i), seenFrom(name, from, to, edit)
			for hop, release := range s.course.Via {
				member.Via[hop].ControlPlane = seenFrom(name, from, release, edit)
			}
			s.observed, n.ControlPlane, s.evictions[name] = member.ControlPlane.Cluster, member.ControlPlane.Cluster.Nodes[0].ControlPlane, 1
		}
		s.Members, nodes = append(s.Members, member), append(nodes, n)
	}
	s.observed.Nodes = nodes
	return s
}

func seenFrom(name string, from, to version.Version, edit func(*plan.Cluster, *plan.ControlPlane)) *controlplane.Observation {
	state := &plan.ControlPlane{Version: from}
	seen := plan.Cluster{Version: from, Nodes: []plan.Node{{Name: name, ControlPlane: state}}}
	image := func(component string) []config.Change {
		prefix := "registry.example/" + component + ":"
		return []config.Change{{Path: "image", Before: prefix + from.String(), After: prefix + to.String(), Source: "kube_version"}}
	}
	for _, component := range staticpod.Components {
		pod := plan.StaticPod{Name: component}
		if from != to && component != staticpod.Etcd {
			pod.Changes, state.Images = image(component), append(state.Images, image(component)[0].After)
		}
		if from != to && to.Minor() == 34 {
			pod.Changes = append(pod.Changes, config.Change{Path: "livenessProbe.httpGet.port", Before: "6443", After: "probe-port"})
		}
		state.StaticPods = append(state.StaticPods, pod)
	}
	if from != to {
		seen.Addons = []plan.Addon{{Name: "kube-proxy", Image: image("kube-proxy")[0].After, Changes: image("kube-proxy")}}
		state.ConfigFile = []config.Change{{Path: "ClusterConfiguration.kubernetesVersion", Before: from.String(), After: to.String()}}
	}
	edit(&seen, state)
	return &controlplane.Observation{Cluster: seen, ClusterName: "cluster.local", Endpoint: "api.example:6443"}
}

// setFlag changes one of the API server's in all the places that have it.
func setFlag(name, before, after, variable string) func(*plan.Cluster, *plan.ControlPlane) {
	return func(c *plan.Cluster, state *plan.ControlPlane) {
		c.Config = append(c.Config, config.Change{Path: "apiServer.extraArgs." + name, Before: before, After: after, Source: variable})
		state.ConfigFile = append(state.ConfigFile, config.Change{Path: "ClusterConfiguration.apiServer.extraArgs." + name, Before: before, After: after})
		state.StaticPods[1].Changes = append(state.StaticPods[1].Changes, config.Change{Path: "--" + name, Before: before, After: after, Source: variable})
	}
}

var (
	twoWorkers   = []string{"w1", "w2"}
	newPortRange = setFlag("service-node-port-range", "30000-32767", "30000-31999", "kube_apiserver_node_port_range")
)

func (s *fakeSite) preview(t *testing.T) Preview {
	preview := *decide(t, s.Run, s.observed, s.course).Preview
	assert.WithinRange(t, preview.Date, time.Now().Add(-time.Hour), time.Now())
	preview.Date = time.Date(2027, time.January, 16, 2, 30, 0, 0, time.UTC)
	return preview
}

func newSettingsSite() *fakeSite {
	const rules = `[{"level":"None","nonResourceURLs":["/healthz*","/version"]},{"level":"Metadata","resources":[{"group":"","resources":["secrets","configmaps"]}]},{"level":"%s","verbs":["create","update","patch","delete"]}]`
	const plugins = "NodeRestriction,PodSecurity,DenyServiceExternalIPs,AlwaysPullImages"
	s := newFakeSite(twoWorkers, func(c *plan.Cluster, state *plan.ControlPlane) {
		setFlag("oidc-issuer-url", "https://login.example", "", "kube_oidc_auth"+overlay.Withdrawn)(c, state)
		setFlag("enable-admission-plugins", plugins, plugins+",EventRateLimit", "kube_apiserver_enable_admission_plugins")(c, state)
		c.Config = append(c.Config, config.Change{Path: "apiServer.certSANs", Before: `["api.example"]`, After: `["api.example","new.example"]`, Source: "supplementary_addresses_in_ssl_keys"})
		c.KubeletConfig = []config.Change{{Path: "maxPods", Before: "110", After: "200", Source: "kubelet_max_pods"}}
		state.CertificateNames = []config.Change{{Path: "apiserver.crt", After: "new.example", Source: "supplementary_addresses_in_ssl_keys", Items: true}}
		state.Files = []plan.File{{Path: "/etc/kubernetes/audit-policy/apiserver-audit-policy.yaml", Readers: []string{staticpod.APIServer}, Changes: []config.Change{
			{Path: "rules", Before: fmt.Sprintf(rules, "Metadata"), After: fmt.Sprintf(rules, "Request"), Source: "audit_policy_custom_rules"},
		}}}
		state.StaticPods[3].Changes = []config.Change{{Path: "env.API_TOKEN", After: mask.Value("env.API_TOKEN", "sesame"), Source: "kubeadm_patches"}}
	}, "1.33.4")
	for i := range s.Members {
		s.Members[i].Kubelet.Changes = s.observed.KubeletConfig
	}
	return s
}

// newLargeSite has 300 nodes in three zones, some of which differ from the rest.
func newLargeSite() *fakeSite {
	var workers []string
	for i := range 297 {
		workers = append(workers, fmt.Sprintf("worker-%03d", i+1))
	}
	s := newFakeSite(workers, newPortRange, "1.31.4", "1.32.3", "1.33.4", "1.34.3")
	s.Forks, s.Members[0].Leftovers = 60, []string{"calico_version"}
	for i := range s.Members {
		member := &s.Members[i]
		member.System.Runtime = []config.Change{{Path: "containerd", Before: []string{"v1.7.27", "v1.7.27", "v1.7.27", "v1.7.22"}[i/3%4], After: "v2.1.3", Source: "containerd_version"}}
		if i < 3 {
			continue
		}
		s.placements[member.Name], s.evictions[member.Name], s.drainSeconds[member.Name] = placement{zone: string(rune('a' + i%3))}, 30, 120
		member.Window.PerZone, member.Window.Tolerance, member.Hooks = "10", "2", visit.Hooks{visit.AfterUncordon: {"/srv/hooks/notify.yml"}}
		member.Kubelet.Changes = []config.Change{{Path: "--provider-id", After: fmt.Sprint("metal://", 1000+i), Source: "kubelet_custom_flags"}}
		if i%50 == 0 {
			member.System.Reboots = plan.RebootOnUpgrade
			for _, name := range strings.Fields("curl libc6 libssl3 linux-image-amd64 openssh-server openssl systemd tzdata") {
				member.System.Packages = append(member.System.Packages, config.Change{Path: name, Before: "1.0", After: "1.1"})
			}
		}
		if i%20 == 0 {
			s.observed.Findings = append(s.observed.Findings, plan.Finding{Check: plan.DrainCheck, Node: member.Name,
				Message: fmt.Sprintf("a pod of db/statefulset/shard-%d has nowhere to go (on the other nodes: its volume is out of reach)", i/20)})
		}
	}
	s.placements["worker-007"] = placement{zone: "a", cordon: plan.OperatorCordon}
	s.observed.Nodes[9].Cordon = plan.OperatorCordon
	return s
}

func newRefusedSite() *fakeSite {
	s := newFakeSite(twoWorkers, setFlag("feature-gates", "", "NoSuchGate=true", "kube_feature_gates"), "1.33.4")
	s.Members, s.Unreachable = slices.Delete(s.Members, 2, 3), []string{"cp3"}
	s.observed.Nodes[2].ControlPlane = &plan.ControlPlane{Version: s.observed.Version, Unhealthy: "no route to host"}
	for _, member := range s.Members[:2] {
		for _, component := range staticpod.Components[1:] {
			s.observed.Findings = append(s.observed.Findings, refusal(plan.FlagsCheck, member.Name, component+" v1.33.4 has no feature gate NoSuchGate; correct kube_feature_gates"))
		}
	}
	s.observed.Findings = slices.Concat(s.observed.Findings, []plan.Finding{refusal(plan.EtcdHealthCheck, "", "etcd member cp3 is not healthy (no route to host); repair or remove it first")}, s.checkInventory(s.observed))
	return s
}

func TestThePlansText(t *testing.T) {
	for name, each := range map[string]struct {
		site      *fakeSite
		mostLines int
	}{
		"nothing":  {newFakeSite(twoWorkers, func(*plan.Cluster, *plan.ControlPlane) {}, "1.33.4"), 1},
		"upgrade":  {newFakeSite(twoWorkers, newPortRange, "1.33.4", "1.34.3"), 65},
		"settings": {newSettingsSite(), 60},
		"refused":  {newRefusedSite(), 50},
		"large":    {newLargeSite(), 100},
	} {
		t.Run(name, func(t *testing.T) {
			preview := each.site.preview(t)
			lines := preview.Lines()
			assertGolden(t, "plan-"+name+".txt", strings.Join(lines, "\n")+"\n")
			assertGolden(t, "plan-"+name+".md", preview.Markdown())
			assert.LessOrEqual(t, len(lines), each.mostLines)
			// A module's answer is masked once more on its way out.
			assert.Equal(t, preview.Markdown(), mask.Text(preview.Markdown()))
			for _, line := range lines {
				assert.LessOrEqual(t, len(line), 165, line)
				assert.Equal(t, line, mask.Text(line))
			}
			for _, step := range preview.Steps {
				assert.Contains(t, strings.Join(lines, "\n"), "["+step.Action+"]")
				assert.Contains(t, sentences, step.Action)
			}
		})
	}
}

func TestTheDocumentHasEachChangeOnceAndWhole(t *testing.T) {
	document := newSettingsSite().preview(t).Markdown()
	for _, once := range []string{"oidc-issuer-url", "new.example", "apiserver.crt: adds new.example", "maxPods", "EventRateLimit", "- level: Request"} {
		assert.Equal(t, 1, strings.Count(document, once), once)
	}
	assert.NotContains(t, document, "sesame")
	assert.Equal(t, 297, strings.Count(newLargeSite().preview(t).Markdown(), "metal://"))
}

func TestValuesStayText(t *testing.T) {
	const value = "<b>*x*\n````\r# y\x1b[2J"
	s := newFakeSite(nil, setFlag("a", "", value, "_a_variable_"), "1.33.4")
	s.observed.Findings = []plan.Finding{{Check: plan.HostCheck, Message: "# <i>[a](b) `c` a_b\n- d"}}
	preview := s.preview(t)
	assert.Contains(t, preview.Markdown(), "\n  `````text\n  --a [_a_variable_]\n    before:\n      (unset)\n    after:\n      <b>*x*\n      ````\\r# y\\x1b[2J\n  `````\n")
	assert.Contains(t, preview.Markdown(), "\n- \\# \\<i>[a\\]\\(b) \\`c\\` a_b\\\\n- d [host]\n")
	assert.Contains(t, preview.Markdown(), `Variables: \_a_variable\_.`)
	assert.Contains(t, preview.Lines(), "         --a: (unset) -> <b>*x*\\n````\\r# y\\x1b[2J [_a_variable_]")
}

func TestTheStepsOfAVisitShareARestart(t *testing.T) {
	steps := []plan.Step{
		{Pass: plan.ControlPlanePass, Action: plan.Restart, Node: "cp1", Subject: staticpod.APIServer, Restarts: []string{staticpod.APIServer}},
		{Pass: plan.KubeletsPass, Action: plan.ReplaceKubelet, Node: "cp1", Restarts: []string{"kubelet", staticpod.APIServer}},
	}
	together := plan.Plan{Steps: steps, Rounds: []plan.Round{{Visits: []plan.Visit{{Steps: steps}}}}}
	assert.Contains(t, Preview{Plan: together}.summary(onScreen), "API servers: 1 restart, on cp1.")
	apart := plan.Plan{Steps: steps, Rounds: []plan.Round{{Visits: []plan.Visit{{Steps: steps[:1]}, {Steps: steps[1:]}}}}}
	assert.Contains(t, Preview{Plan: apart}.summary(onScreen), "API servers: 2 restarts, on cp1.")

	together.Rounds[0].Visits[0].Steps = append(steps, plan.Step{Action: plan.Reboot, Node: "cp1", Restarts: steps[1].Restarts})
	assert.Contains(t, Preview{Plan: together}.summary(onScreen), "API servers: 2 restarts, on cp1.", "a reboot has its own")
}

func TestAStepWithManyReasonsTakesOneLine(t *testing.T) {
	s := newFakeSite([]string{"w1", "w2", "w3", "w4"}, func(*plan.Cluster, *plan.ControlPlane) {}, "1.33.4")
	for i := range s.Members[3:] {
		s.Members[3+i].Kubelet.Stale = fmt.Sprintf("file %d is newer", i)
	}
	assert.Contains(t, s.preview(t).Lines(), "     Restart the kubelet, since file 0 is newer on w1, and for other reasons elsewhere. [restart-kubelet]")
	assert.Contains(t, s.preview(t).Markdown(), "- On w4: restart the kubelet, since file 3 is newer. [restart-kubelet]")
}
