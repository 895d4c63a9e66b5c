package phase

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/internal/kubetest"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

const (
	unversioned = `apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 192.0.2.1}
nodeRegistration: {name: cp1, criSocket: 'unix:///absent.sock'}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
`
	versioned = unversioned + "kubernetesVersion: v1.34.3\n"
)

// request is for a phase of init with the real kubeadm. Its kubeconfig is absent, so no host passes for a running node.
func request(t *testing.T, phase, configuration string) Request {
	dir := t.TempDir()
	r := Request{Command: "init", Phase: phase, BinDir: filepath.Dir(kubetest.Binary(t, "kubeadm", "1.34.3"))}
	r.Kubeconfig, r.Timeout, r.Warn = filepath.Join(dir, "absent.conf"), time.Minute, t.Logf
	if configuration != "" {
		r.ConfigPath = filepath.Join(dir, "kubeadm.yaml")
		require.NoError(t, os.WriteFile(r.ConfigPath, []byte(configuration), 0o600))
	}
	return r
}

func prepared(t *testing.T, r Request) *Work {
	t.Helper()
	w, err := Prepare(t.Context(), r)
	require.NoError(t, err)
	t.Cleanup(w.Close)
	return w
}

func TestABadRequestIsRefused(t *testing.T) {
	for _, c := range []struct{ phase, configuration, problem string }{
		{" ", "", "phase must be a phase's name"},
		{"certs all --dry-run", "", "flags go in args"},
		{"kubeadm reset phase cleanup-node", "", `"reset" is not a kubeadm command that has phases`},
		{"control-plane all", unversioned, "has no kubernetesVersion"},
	} {
		_, err := Prepare(t.Context(), request(t, c.phase, c.configuration))
		assert.ErrorContains(t, err, c.problem)
	}
}

func TestAPhaseWithArgumentsGoesToKubeadmAsGiven(t *testing.T) {
	r := request(t, "kubeadm init phase addon coredns", versioned)
	r.Command, r.Args = "join", []string{"--print-manifest"}
	w := prepared(t, r)
	assert.False(t, w.Predicted)

	w.Tool.Path = "echo" // A fake kubeadm.
	require.NoError(t, w.Run(t.Context()))
	assert.Equal(t, "init phase addon coredns --print-manifest --config "+r.ConfigPath+" --kubeconfig "+r.Kubeconfig+"\n", w.Tool.Output.Stdout)

	w.Tool.Path = "false"
	assert.Error(t, w.Run(t.Context()))
	assert.True(t, w.Changed, "a kubeadm that fails may have changed something")
}

func TestAFailedRunReportsOnlyWhatItDid(t *testing.T) {
	for failing, want := range [][]Item{nil, {{Name: "0"}}, {{Name: "0"}, {Name: "1"}}} {
		w := &Work{}
		for i := range 2 {
			w.Items = append(w.Items, Item{Name: fmt.Sprint(i)})
			w.add(func(context.Context) error { return map[int]error{failing: errors.ErrUnsupported}[i] })
		}
		assert.Equal(t, failing < 2, w.Run(t.Context()) != nil)
		assert.Equal(t, want, w.Items)
		assert.Equal(t, want != nil, w.Changed)
	}
}

func TestAnUploadIsPredictedAndThenHasNothingToDo(t *testing.T) {
	server := kubetest.Start(t)
	const ownKubelet = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nmaxPods: 9\n"
	require.NoError(t, cluster.WriteKey(t.Context(), server.Client, "kubelet-config", "kubelet", ownKubelet))
	upload := func(name string) *Work {
		r := request(t, "upload-config all", versioned+"clusterName: "+name)
		r.Kubeconfig = server.Kubeconfig
		return prepared(t, r)
	}

	w := upload("first")
	stored, err := cluster.KubeadmConfig.Read(t.Context(), server.Client)
	require.NoError(t, err)
	require.Nil(t, stored, "the prediction wrote it")
	require.NoError(t, w.Run(t.Context()))
	assert.NoError(t, server.Client.Get(t.Context(), "/apis/rbac.authorization.k8s.io/v1/namespaces/kube-system/roles/kubeadm:nodes-kubeadm-config", nil))

	w = upload("second")
	assert.True(t, w.Predicted)
	assert.Equal(t, []Item{{Name: "ConfigMap kubeadm-config", Changes: []config.Change{{Path: "clusterName", Before: "first", After: "second"}}}}, w.Items)
	require.NoError(t, w.Run(t.Context()))
	assert.False(t, upload("second").Changed)

	kubelet, err := cluster.ReadKey(t.Context(), server.Client, "kubelet-config", "kubelet")
	require.NoError(t, err)
	assert.Equal(t, ownKubelet, kubelet, "a file without kubelet settings must not reset them")
}

func TestOnlyInitInstallsAnAddonThatIsNotDisabled(t *testing.T) {
	r := request(t, "addon all", versioned+"proxy: {disabled: true}")
	r.Kubeconfig = kubetest.Start(t).Kubeconfig
	w := prepared(t, r)
	assert.Equal(t, []Item{{Name: "coredns", Changes: []config.Change{{Path: "addon", After: "installed"}}}}, w.Items)

	w.Items, w.request.Command = nil, "upgrade apply"
	require.NoError(t, w.addon(t.Context()))
	assert.Empty(t, w.Items)
}

func TestWhichManifestsAPhaseCovers(t *testing.T) {
	for _, c := range []struct{ command, phase, want string }{
		{"init", "control-plane all", "kube-apiserver kube-controller-manager kube-scheduler"},
		{"init", "control-plane", "kube-apiserver kube-controller-manager kube-scheduler"},
		{"init", "control-plane controller-manager", "kube-controller-manager"},
		{"init", "etcd local", "etcd"},
		{"upgrade node", "control-plane", "etcd kube-apiserver kube-controller-manager kube-scheduler"},
	} {
		all := staticpod.Set{}
		for _, component := range staticpod.Components {
			all[component] = &staticpod.Manifest{}
		}
		w := &Work{request: Request{Command: c.command}, words: strings.Fields(c.phase)}
		assert.Equal(t, strings.Fields(c.want), slices.Sorted(maps.Keys(w.chosen(all))), c.phase)
	}
}

func TestAManifestKeepsToTheVersionPolicy(t *testing.T) {
	tagged := func(tag string) *staticpod.Manifest {
		m, err := staticpod.Parse("test", []byte("apiVersion: v1\nkind: Pod\nmetadata: {name: api}\nspec: {containers: [{name: api, image: 'api:"+tag+"'}]}"))
		require.NoError(t, err)
		return m
	}
	pod := plan.StaticPod{Name: "api"}
	for tag, refused := range map[string]bool{"v1.33.4": false, "v1.34.3": false, "own": false, "v1.35.0": true, "v1.32.9": true} {
		assert.Equal(t, refused, checkStep(pod, tagged("v1.33.4"), tagged(tag)) != nil, tag)
	}
	assert.NoError(t, checkStep(pod, nil, tagged("v1.35.0")))
}
