package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/component"
	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/visit"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

var (
	errInterrupted = errors.New("interrupted")
	aChange        = []config.Change{{Path: "setting", Before: "a", After: "b"}}
)

// fakeWorld is a cluster in memory. The planner, the rounds and the sequence that act on it are the real ones.
type fakeWorld struct {
	t        *testing.T
	cluster  plan.Cluster
	target   version.Version
	settings map[string]inventory.Settings
	owed     map[string]string
	// fuse is how many more operations succeed; a negative one never burns down.
	fuse int
	// hooksDue names the nodes that have changed since their last hook ran.
	hooksDue map[string]bool
}

func newFakeWorld(t *testing.T, random *rand.Rand) *fakeWorld {
	sometimes := func(changes []config.Change) []config.Change { return changes[:random.IntN(2)] }
	w := &fakeWorld{t: t, target: version.MustParse([]string{"1.33.4", "1.33.9", "1.34.3"}[random.IntN(3)]), settings: map[string]inventory.Settings{}, owed: map[string]string{}, hooksDue: map[string]bool{}}
	w.cluster = plan.Cluster{Version: current, Config: sometimes(aChange), Addons: []plan.Addon{{Name: "kube-proxy", Changes: sometimes(aChange)}}}
	controlPlanes, beforeWorkers := 1+random.IntN(3), []string{"hook.yml"}[:random.IntN(2)]
	switches, patches := sometimes(aChange), sometimes(aChange)
	etcdTarget := version.MustParse([]string{"3.5.21", "3.6.5"}[random.IntN(2)])
	w.cluster.Unrewritten = []string{"secrets"}[:len(switches)]
	for i := range controlPlanes + random.IntN(4) {
		n := plan.Node{Name: fmt.Sprint("n", i), Kubelet: current, Programs: map[string]version.Version{"kubeadm": current, "kubelet": current}, KubeletSettings: sometimes(aChange)}
		if len(n.KubeletSettings) > 0 && random.IntN(3) == 0 {
			n.DrainReason = "pods cannot stay"
		}
		if n.KubeadmKubelet = random.IntN(2) == 0; random.IntN(6) == 0 {
			n.Cordon = plan.OperatorCordon
		}
		if changes := sometimes(aChange); i < controlPlanes {
			if w.target != current {
				changes = aChange
			}
			n.ControlPlane = &plan.ControlPlane{Version: current, StaticPods: []plan.StaticPod{{Name: "etcd"}, {Name: "kube-apiserver", Changes: changes}, {Name: "kube-scheduler", Changes: changes}}}
		}
		if n.ControlPlane != nil {
			n.ControlPlane.Switch, n.ControlPlane.EtcdPatch = switches, patches
		}
		n.Runtime, n.Packages, n.Reboots = sometimes(aChange), sometimes(aChange), []plan.RebootPolicy{"", plan.RebootOnUpgrade}[random.IntN(2)]
		if n.ControlPlane != nil && len(patches) == 0 {
			member := plan.EtcdMember{Service: "etcd", Version: version.MustParse("3.5.21"), Settings: sometimes(aChange), Leads: i == 0}
			w.cluster.EtcdHosts = append(w.cluster.EtcdHosts, plan.EtcdHost{Name: n.Name, Target: etcdTarget, Members: []plan.EtcdMember{member}})
		}
		s := inventory.Defaults()
		s.HooksBeforeWorkers, s.DrainNodes, s.ConfirmBefore = beforeWorkers, random.IntN(6) > 0, random.IntN(8) == 0
		for _, hooks := range []*[]string{&s.HooksBeforeDrain, &s.HooksWhileDrained, &s.PostUpgradeHooks, &s.HooksAfterUncordon} {
			*hooks = []string{"hook.yml"}[:random.IntN(4)/3]
		}
		w.cluster.Nodes, w.settings[n.Name] = append(w.cluster.Nodes, n), s
	}
	return w
}

func (w *fakeWorld) node(name string) *plan.Node {
	return &w.cluster.Nodes[slices.IndexFunc(w.cluster.Nodes, func(n plan.Node) bool { return n.Name == name })]
}

func (w *fakeWorld) etcd(name string) *plan.EtcdHost {
	if i := slices.IndexFunc(w.cluster.EtcdHosts, func(h plan.EtcdHost) bool { return h.Name == name }); i >= 0 {
		return &w.cluster.EtcdHosts[i]
	}
	return nil
}

func (w *fakeWorld) operate() error {
	if w.fuse == 0 {
		return errInterrupted
	}
	w.fuse--
	return nil
}

func (w *fakeWorld) observe(random *rand.Rand) *Run {
	run := &Run{Steering: inventory.Defaults().Steering, placements: map[string]placement{}}
	for _, n := range w.cluster.Nodes {
		s := w.settings[n.Name]
		member := Member{Host: node.Host{Name: n.Name}, InventoryName: n.Name, Wants: w.target, Steering: s.Steering, Draining: s.Draining, ExpectsDrain: s.ExpectsDrain(), Hooks: HooksOf(s)}
		member.Kubelet.Changes, member.Kubelet.DrainReason, member.Kubelet.Stale = n.KubeletSettings, n.DrainReason, n.KubeletStale
		member.System, member.Etcd = n.System, w.etcd(n.Name)
		member.Window, _ = s.WindowRules(nil, "")
		for name, installed := range n.Programs {
			member.Binaries = append(member.Binaries, member.Binary(name))
			member.Binaries[len(member.Binaries)-1].Version = installed
		}
		if n.KubeadmKubelet {
			member.KubeletConfig = node.KubeadmKubeletDoc
		}
		if n.ControlPlane != nil {
			member.APIEndpoint, member.ControlPlane = n.Name, &controlplane.Observation{}
		}
		run.Members, run.placements[n.Name] = append(run.Members, member), placement{cordon: n.Cordon, owedHooks: w.owed[n.Name]}
	}
	random.Shuffle(len(run.Members), func(i, j int) { run.Members[i], run.Members[j] = run.Members[j], run.Members[i] })
	return run
}

// fakeVisit is the host, its component and the cluster of one visit.
type fakeVisit struct {
	*fakeWorld
	visit.Order
	host string
}

func (v fakeVisit) Open(_ context.Context, use func(component.Component) error) error { return use(v) }

func (v fakeVisit) Cordoned(context.Context) (bool, error) { return v.node(v.host).Cordon != "", nil }

func (v fakeVisit) Return(context.Context) (bool, error) {
	return true, v.then(func() { v.node(v.host).Rebooted = false })
}

func (v fakeVisit) Remaining(context.Context) ([]plan.Step, error) {
	if v.Pass == plan.StagePass || v.Pass == plan.ProtectPass || v.Pass == plan.RewritePass {
		return v.Steps, nil
	}
	goal := plan.Goal{Version: v.target, Nodes: []string{v.host}, Waive: []plan.Check{plan.LimitCheck}, KeepSchedulable: v.InPlace, CordonOnly: v.CordonOnly}
	combined := v.Pass == plan.ControlPlanePass && v.TouchesNode()
	if combined { // The other API servers may be behind, which would hold the kubelet back.
		others := slices.DeleteFunc(slices.Sorted(maps.Keys(v.settings)), func(name string) bool { return name == v.host })
		goal.Nodes, goal.Combine = append(others, v.host), []string{v.host}
	}
	own := plan.Build(v.cluster, goal)
	return slices.DeleteFunc(own.Steps, func(step plan.Step) bool {
		return step.Pass != v.Pass && (!combined || step.Pass != plan.KubeletsPass) || step.Node != "" && step.Node != v.host
	}), own.Err()
}

func (v fakeVisit) Apply(_ context.Context, steps []plan.Step) ([]plan.Step, error) {
	for i, step := range steps {
		if err := v.operate(); err != nil {
			return steps[:i], err
		}
		v.apply(step)
		v.hooksDue[v.host] = v.hooksDue[v.host] || step.Pass == plan.KubeletsPass
	}
	return slices.DeleteFunc(slices.Clone(steps), func(step plan.Step) bool { return step.Action == plan.Reboot }), nil
}

func (v fakeVisit) applyEtcd(step plan.Step) {
	host := v.etcd(v.host)
	member := &host.Members[0]
	if step.Action == plan.PatchEtcd {
		member.Version = plan.EtcdPatch(member.Version, host.Target)
		return
	}
	for _, other := range v.cluster.EtcdHosts {
		require.Zero(v.t, plan.EtcdPatch(other.Members[0].Version, host.Target), "%s before %s has its patch release", step, other.Name)
	}
	member.Version, member.Settings = host.Target, nil
}

func (v fakeVisit) apply(step plan.Step) {
	n := v.node(v.host)
	if v.Pass == plan.EtcdPatchPass || v.Pass == plan.EtcdServicePass {
		v.applyEtcd(step)
		return
	}
	if slices.Contains([]plan.Action{plan.UpdateRuntime, plan.UpgradePackages, plan.Reboot}, step.Action) {
		require.True(v.t, n.Cordon != "" || len(v.cluster.Nodes) == 1, "%s with its pods in place", step)
	}
	switch state := n.ControlPlane; step.Action {
	case plan.UpdateRuntime:
		n.Runtime = nil
	case plan.UpgradePackages:
		n.Packages, n.OwesReboot = nil, n.Reboots != ""
	case plan.Reboot:
		n.OwesReboot, n.Rebooted = false, true
	case plan.FinishReboot:
		n.Rebooted = false
	case plan.UploadConfig:
		v.cluster.Config = nil
	case plan.PatchEtcd:
		state.EtcdPatch = nil
	case plan.Switch, plan.RewriteData:
		for _, other := range v.cluster.Nodes {
			if other.ControlPlane != nil {
				require.Empty(v.t, other.ControlPlane.StaticPods[1].Changes, "%s before %s accepts it", step, other.Name)
				require.True(v.t, step.Action == plan.Switch || len(other.ControlPlane.Switch) == 0, "%s before %s has switched", step, other.Name)
			}
		}
		if state.Switch = nil; step.Action == plan.RewriteData {
			v.cluster.Unrewritten = nil
		}
	case plan.UpdateAddon:
		v.cluster.Addons[0].Changes = nil
	case plan.RenewCertificates:
		state.StaticPods[1].Stale, state.StaticPods[2].Stale = "its certificate is new", "its certificate is new"
	case plan.Restart:
		state.Unfinished = state.Unfinished || state.Version != v.target
		state.StaticPods[slices.IndexFunc(state.StaticPods, func(p plan.StaticPod) bool { return p.Name == step.Subject })] = plan.StaticPod{Name: step.Subject}
		if step.Subject == "kube-apiserver" {
			state.Version = v.target
		}
	case plan.UpgradeApply, plan.UpgradeNode:
		if v.cluster.Version = v.target; state != nil {
			state.Unfinished = false
		}
	case plan.InstallTools:
		n.Programs["kubeadm"] = v.target
	case plan.ReplaceKubelet, plan.RestartKubelet:
		needsDrain := n.DrainReason != "" || n.Kubelet.Minor() != v.target.Minor()
		require.True(v.t, !needsDrain || n.Cordon != "" || len(v.cluster.Nodes) == 1, "%s with its pods in place", step)
		n.Kubelet, n.Programs["kubelet"], n.KubeletSettings, n.KubeletStale, n.DrainReason = v.target, v.target, nil, "", ""
	}
}

func (v fakeVisit) Admit(context.Context) error { return v.operate() }

func (v fakeVisit) Settle(context.Context) error { return v.operate() }

func (v fakeVisit) Leave(context.Context, bool) error { return nil }

func (v fakeVisit) then(do func()) error {
	err := v.operate()
	if err == nil {
		do()
	}
	return err
}

func (v fakeVisit) Owe(_ context.Context, point string) error {
	return v.then(func() { v.owed[v.host] = point })
}

func (v fakeVisit) Drain(context.Context) error {
	return v.then(func() {
		if n := v.node(v.host); n.Cordon == "" {
			n.Cordon = plan.OwnCordon
		}
	})
}

func (v fakeVisit) Uncordon(context.Context) error {
	return v.then(func() { v.node(v.host).Cordon = "" })
}

// carry does what the playbook does with the rounds, and returns the steps that were done and the hooks that ran.
func (w *fakeWorld) carry(rounds []Round) (done []plan.Step, hooks int, err error) {
	for _, round := range rounds {
		for _, each := range round.Visits {
			fake := fakeVisit{w, each.Order, each.Host}
			runner := &visit.Runner{Order: each.Order, Host: fake, Cluster: fake}
			for _, call := range each.Calls() {
				require.Equal(w.t, call.Delegated, w.node(each.Host).ControlPlane == nil && !slices.Contains(call.Parts, visit.Apply) && !slices.Contains(call.Parts, visit.Check) && !slices.Contains(call.Parts, visit.Return))
				if err = runner.Run(w.t.Context(), call.Parts); err == nil && len(call.Hooks) > 0 {
					err = fake.then(func() { hooks += len(call.Hooks) })
				}
				if err != nil {
					break
				}
			}
			require.Empty(w.t, plan.Beyond(runner.Done, slices.Concat(each.Steps, each.Shared)), "a visit stays within its plan")
			if done = append(done, runner.Done...); err != nil {
				return done, hooks, err
			}
			w.hooksDue[each.Host] = w.hooksDue[each.Host] && len(each.Hooks[visit.BeforeUncordon])+len(each.Hooks[visit.AfterUncordon]) == 0
		}
	}
	return done, hooks, nil
}

func TestThePrintedPlanIsWhatRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(12, 1))
		var interrupted, stopped int
		for range 600 {
			w := newFakeWorld(t, random)
			operators, approved := slices.Clone(w.cluster.Nodes), ""
			for mishaps := random.IntN(4); mishaps >= 0; mishaps-- {
				run := w.observe(random)
				decision, err := run.Decide(nil, func(func(plan.Plan) bool) (plan.Plan, error) { return run.Plan(w.cluster) })
				require.NoError(t, err)
				require.Empty(t, decision.Stop)
				if approved == "" {
					approved = encode(t, decision.Preview)
				}
				require.NoError(t, decision.Preview.Within(approved), "the first plan covers what an interruption leaves of it")

				drifts := mishaps > 0 && random.IntN(4) == 0
				if w.fuse = -1; drifts {
					n := &w.cluster.Nodes[random.IntN(len(w.cluster.Nodes))]
					n.KubeletSettings, n.DrainReason, approved = aChange, "its pods no longer fit", ""
				} else if mishaps > 0 {
					w.fuse = random.IntN(55)
				}
				done, hooks, err := w.carry(decision.Rounds)
				switch {
				case errors.Is(err, errInterrupted):
					interrupted++
					require.Equal(t, fmt.Sprint(decision.Preview.Steps[:len(done)]), fmt.Sprint(done))
				case drifts && err != nil:
					stopped++
					require.ErrorContains(t, err, "the plan does not have these steps")
				case !drifts:
					require.NoError(t, err)
					require.Equal(t, fmt.Sprint(decision.Preview.Steps), fmt.Sprint(done))
					require.Equal(t, len(decision.Preview.Hooks), hooks)
				}
			}
			planned, err := w.observe(random).Plan(w.cluster)
			require.NoError(t, err)
			require.Empty(t, planned.Steps)
			for i, n := range w.cluster.Nodes {
				s := w.settings[n.Name]
				require.Equal(t, w.target, n.Kubelet)
				require.Equal(t, operators[i].Cordon, n.Cordon)
				require.False(t, w.hooksDue[n.Name] && len(s.PostUpgradeHooks)+len(s.HooksAfterUncordon) > 0, "the hooks of %s were forgotten", n.Name)
			}
		}
		require.Greater(t, interrupted, 200)
		require.Greater(t, stopped, 20)
	})
}
