package controlplane

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/kubeadm"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/kubetest"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

const (
	clusterHeader = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n"
	kubeletHeader = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
)

func parsed(t *testing.T, text string) config.File {
	t.Helper()
	file, err := config.Parse("test", []byte(text))
	require.NoError(t, err)
	return file
}

func observation(state plan.ControlPlane) *Observation {
	return &Observation{Cluster: plan.Cluster{Nodes: []plan.Node{{Name: "cp1", ControlPlane: &state}}}}
}

// newRun has a real API server whose stored configuration is at v1.34.3, and wants other settings in both ConfigMaps.
// Its kubeadm is a fake that does nothing: "true" or "false".
func newRun(t *testing.T, fakeKubeadm string) *run {
	at := version.MustParse("1.34.3")
	r := &run{
		Node: &Node{
			Machine: &Machine{Host: &node.Host{Name: "cp1"}, State: node.State(t.TempDir())}, Client: kubetest.Start(t).Client,
			Stored: parsed(t, clusterHeader+"kubernetesVersion: v1.34.3\nclusterName: old")[0], StoredVersion: at,
		},
		desired: &Desired{
			Upgrade: kubeadm.Upgrade{Version: at},
			Shared:  parsed(t, clusterHeader+"kubernetesVersion: v1.34.3\nclusterName: new")[0], Kubelet: parsed(t, kubeletHeader+"clusterDomain: new")[0],
		},
		observed: observation(plan.ControlPlane{}),
	}
	r.Tool = &kubeadm.Tool{Path: fakeKubeadm, Version: at, Timeout: time.Minute}
	r.observed.storedKubelet = parsed(t, kubeletHeader+"clusterDomain: old")[0]
	for slot, document := range map[cluster.Slot]*config.Document{cluster.KubeadmConfig: r.Stored, cluster.KubeletConfig: r.observed.storedKubelet} {
		require.NoError(t, cluster.WriteKey(t.Context(), r.Client, slot.ConfigMap, slot.Key, string(document.Render())))
	}
	return r
}

// uploaded returns the value that tells the settings apart, from each ConfigMap.
func uploaded(t *testing.T, r *run) []string {
	shared, err := cluster.KubeadmConfig.Read(t.Context(), r.Client)
	require.NoError(t, err)
	kubelet, err := cluster.KubeletConfig.Read(t.Context(), r.Client)
	require.NoError(t, err)
	return []string{shared.Text("clusterName"), kubelet.Text("clusterDomain")}
}

// withFiles returns the steps that upload both ConfigMaps, and then change, add and remove a file in dir.
func withFiles(t *testing.T, r *run) (steps []plan.Step, dir string) {
	dir = t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/changed", []byte("old"), 0o600))
	require.NoError(t, os.WriteFile(dir+"/removed", []byte("old"), 0o600))
	r.desired.files = []overlay.File{{Path: dir + "/changed", Content: []byte("new")}, {Path: dir + "/added", Content: []byte("new")}, {Path: dir + "/removed"}}
	return []plan.Step{
		{Action: plan.UploadConfig, Subject: "kubeadm-config"}, {Action: plan.UploadConfig, Subject: "kubelet-config"},
		{Action: plan.WriteFile, Subject: dir + "/changed"}, {Action: plan.WriteFile, Subject: dir + "/added"}, {Action: plan.RemoveFile, Subject: dir + "/removed"},
	}, dir
}

func filesIn(t *testing.T, dir string) map[string]string {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
		files[entry.Name()] = string(text)
	}
	return files
}

func underWay(t *testing.T, r *run) *node.Upgrade {
	record, err := r.State.Upgrade()
	require.NoError(t, err)
	return record
}

func TestCarryUploadsAndWrites(t *testing.T) {
	r := newRun(t, "true")
	steps, dir := withFiles(t, r)
	done, err := r.Carry(t.Context(), r.desired, r.observed, steps, nil)
	require.NoError(t, err)
	assert.Equal(t, steps, done)
	assert.Equal(t, []string{"new", "new"}, uploaded(t, r))
	assert.Equal(t, map[string]string{"changed": "new", "added": "new"}, filesIn(t, dir))
	assert.Equal(t, map[string]string{"changed": "old", "removed": "old"}, filesIn(t, r.State.BackupDir()))
}

func TestAFailureBeforeTheSwapTakesUploadsAndFilesBack(t *testing.T) {
	for _, resumed := range []bool{false, true} {
		r := newRun(t, "false")
		r.observed.Cluster.Nodes[0].ControlPlane.Unfinished = resumed
		require.NoError(t, r.State.BeginUpgrade(node.Upgrade{Target: r.StoredVersion}))
		steps, dir := withFiles(t, r)

		done, err := r.Carry(t.Context(), r.desired, r.observed, append(steps, plan.Step{Action: plan.CheckUpgrade}), nil)
		assert.Empty(t, done, "what was taken back is not reported as done")
		assert.ErrorContains(t, err, "exit status 1")
		assert.ErrorContains(t, err, "the ConfigMap kubelet-config has its earlier settings again")
		assert.Equal(t, []string{"old", "old"}, uploaded(t, r))
		assert.Equal(t, map[string]string{"changed": "old", "removed": "old"}, filesIn(t, dir))
		assert.Equal(t, resumed, underWay(t, r) != nil, "only an earlier run's migrations are still owed")
	}
}

func TestALaterFailureKeepsWhatWasDone(t *testing.T) {
	r := newRun(t, "true")
	steps, dir := withFiles(t, r)
	done, err := r.Carry(t.Context(), r.desired, r.observed, append(steps, plan.Step{Action: plan.RestartKubelet}), nil)
	assert.ErrorContains(t, err, "does not belong to the control plane")
	assert.Equal(t, steps, done)
	assert.Equal(t, []string{"new", "new"}, uploaded(t, r))
	assert.Equal(t, map[string]string{"changed": "new", "added": "new"}, filesIn(t, dir))
}

func TestAnUploadThatCannotBeTakenBackIsNamed(t *testing.T) {
	r := newRun(t, "true")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorContains(t, r.undo(ctx, []plan.Step{{Action: plan.UploadConfig, Subject: "kubeadm-config"}}), "the ConfigMap kubeadm-config still holds the new settings")
}

func TestMigrationsStayOwedUntilTheClusterShowsThem(t *testing.T) {
	for _, c := range []struct{ kubeadm, target, problem string }{
		{"false", "1.34.3", "exit status 1"},
		{"true", "1.34.4", "kubeadm reported success, yet the cluster's stored version is v1.34.3"},
	} {
		r := newRun(t, c.kubeadm)
		r.steps, r.desired.Upgrade.Version = []plan.Step{{Action: plan.UpgradeApply}}, version.MustParse(c.target)
		assert.ErrorContains(t, r.migrate(t.Context(), plan.UpgradeApply), c.problem)
		require.NotNil(t, underWay(t, r))
		assert.Equal(t, r.desired.Upgrade.Version, underWay(t, r).Target)
	}
}

func TestARestartAloneOwesNoMigrations(t *testing.T) {
	r := newRun(t, "true")
	r.steps = []plan.Step{{Action: plan.Restart}}
	require.NoError(t, r.beginUpgrade(t.Context()))
	assert.Nil(t, underWay(t, r))
}

func bindAnonymous(t *testing.T, r *run) {
	binding := map[string]any{"metadata": map[string]string{"name": "kubeadm:bootstrap-signer-clusterinfo"}, "roleRef": map[string]string{"kind": "Role", "name": "any"}}
	if err := r.Client.Create(t.Context(), "/apis/rbac.authorization.k8s.io/v1/namespaces/kube-public/rolebindings", binding, nil); !apierrors.IsAlreadyExists(err) {
		require.NoError(t, err)
	}
}

func TestARerunRemembersWhetherAnonymousAccessWasOff(t *testing.T) {
	for _, wasBound := range []bool{false, true} {
		r := newRun(t, "false")
		r.steps = []plan.Step{{Action: plan.UpgradeNode}}
		require.NoError(t, cluster.RemoveAnonymousBinding(t.Context(), r.Client))
		if wasBound {
			bindAnonymous(t, r)
		}
		require.Error(t, r.migrate(t.Context(), plan.UpgradeNode))
		bindAnonymous(t, r) // As the failed kubeadm may have done.

		r.Tool.Path = "true"
		require.NoError(t, r.migrate(t.Context(), plan.UpgradeNode))
		bound, err := cluster.HasAnonymousBinding(t.Context(), r.Client)
		require.NoError(t, err)
		assert.Equal(t, wasBound, bound)
		assert.Nil(t, underWay(t, r))
	}
}

func TestOnlyChoresWithSomethingToDoArePlanned(t *testing.T) {
	r, home := newRun(t, "true"), t.TempDir()
	t.Setenv("HOME", home)
	require.NoError(t, os.MkdirAll(home+"/.kube/cache", 0o700))
	require.NoError(t, os.WriteFile(home+"/.kube/config", []byte("kept"), 0o600))
	bindAnonymous(t, r)
	all, restart := CleanUps{RemoveAnonymousAccess: true, ClearKubectlCache: true, ScaleDownCoreDNS: true}, []plan.Step{{Action: plan.Restart}}
	planned := func(chores CleanUps, after []plan.Step) (subjects []string) {
		steps, err := r.PlanCleanUps(t.Context(), chores, after)
		require.NoError(t, err)
		for _, step := range steps {
			subjects = append(subjects, step.Subject)
		}
		return subjects
	}
	assert.Empty(t, planned(CleanUps{}, restart))
	assert.Equal(t, []string{anonymousBinding}, planned(all, nil))
	require.Equal(t, []string{anonymousBinding, kubectlCache}, planned(all, restart))

	require.NoError(t, r.cleanUp(t.Context(), anonymousBinding))
	require.NoError(t, r.cleanUp(t.Context(), kubectlCache))
	assert.Empty(t, planned(all, restart))
	assert.Equal(t, map[string]string{"config": "kept"}, filesIn(t, home+"/.kube"))
}

func TestWhatARunningClusterCannotFollowIsRefused(t *testing.T) {
	r := newRun(t, "true")
	for _, c := range []struct{ stored, wanted, problem string }{
		{"networking: {serviceSubnet: 10.0.0.0/16}", "networking: {serviceSubnet: 10.1.0.0/16}", "networking.serviceSubnet cannot change"},
		{"networking: {serviceSubnet: 10.0.0.0/16}", "networking: {serviceSubnet: '10.0.0.0/16,fd00::/108'}", ""},
		{"networking: {serviceSubnet: 10.0.0.0/16}", "networking: {serviceSubnet: 'fd00::/108,10.0.0.0/16'}", "networking.serviceSubnet cannot change"},
		{"networking: {dnsDomain: a}", "networking: {dnsDomain: b}", "networking.dnsDomain cannot change"},
		{"certificatesDir: /a", "certificatesDir: /b", "certificatesDir cannot change"},
		{"", "certificatesDir: /b", ""},
		{"etcd: {external: {caFile: /a}}", "etcd: {local: {dataDir: /b}}", "the cluster has an external etcd and the configuration has none"},
	} {
		t.Run(fmt.Sprint(c.stored, " to ", c.wanted), func(t *testing.T) {
			r.Stored, r.desired.Shared = parsed(t, clusterHeader+c.stored)[0], parsed(t, clusterHeader+c.wanted)[0]
			if err := r.observeConfig(t.Context(), r.desired, r.observed); c.problem == "" {
				assert.NoError(t, err)
				assert.Len(t, r.observed.Cluster.Config, 1)
			} else {
				assert.ErrorContains(t, err, c.problem)
			}
		})
	}
}
