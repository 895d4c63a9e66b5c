package config_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/pkg/config"
)

var awkward = []string{"", "yes", "0644", "1.30", "null", "~", "::", "2026-01-02", "a: b", "$(id)", "{{ x }}", "it's \"x\"", "two\nlines\n", " edge ", "---", "é✓", "1e3", "0x1f", "<<"}

func randomV1beta3(t *testing.T, random *rand.Rand) config.File {
	text := func() string { return awkward[random.IntN(len(awkward))] }
	file := config.File{config.New(config.V1beta3, config.Init), config.New(config.V1beta3, config.Cluster), config.New(config.V1beta3, config.Join), config.New("kubelet.config.k8s.io/v1beta1", config.Kubelet)}
	sometimes := func(kind config.Kind, value any, path ...string) {
		if random.IntN(2) == 0 {
			require.NoError(t, file.Find(kind).Set(value, path...))
		}
	}
	require.NoError(t, file[0].Set(text(), "nodeRegistration", "name"))
	sometimes(config.Cluster, "4m0s", "apiServer", "timeoutForControlPlane")
	sometimes(config.Join, "5m0s", "discovery", "timeout")
	sometimes(config.Cluster, []any{text(), random.Int64(), 0.5, nil, map[string]any{"k": text()}}, "fieldFromTheFuture")
	sometimes(config.Kubelet, random.IntN(250), "maxPods")
	for _, component := range []config.Component{config.APIServerArgs, config.ControllerManagerArgs, config.SchedulerArgs, config.EtcdArgs} {
		for range random.IntN(4) {
			require.NoError(t, file.Find(config.Cluster).SetArg(component, fmt.Sprint("flag-", random.IntN(9)), text()))
		}
	}
	require.NoError(t, file.Find(config.Join).SetArg(config.KubeletArgs, "v", text()))
	return file
}

func TestRoundTrips(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		original := randomV1beta3(t, random)
		require.Equal(t, original, parse(t, string(original.Render())), "render, then parse")

		up, err := original.Convert(config.V1beta4)
		require.NoError(t, err)
		require.Equal(t, up, parse(t, string(up.Render())))
		require.Equal(t, original.Find(config.Cluster).Args(config.EtcdArgs), up.Find(config.Cluster).Args(config.EtcdArgs))

		down, err := up.Convert(config.V1beta3)
		require.NoError(t, err)
		require.Equal(t, original, down, "v1beta3 to v1beta4 and back")
	}
}

func TestTimeoutMovesBetweenDocuments(t *testing.T) {
	original := parse(t, v3Cluster+"apiServer: {timeoutForControlPlane: 5m}")
	up, err := original.Convert(config.V1beta4)
	require.NoError(t, err)
	assert.Equal(t, "5m", up.Find(config.Init).Text("timeouts", "controlPlaneComponentHealthCheck"))
	assert.Nil(t, up.Find(config.Cluster).Get("apiServer"))

	down, err := up.Convert(config.V1beta3)
	require.NoError(t, err)
	assert.Equal(t, original, down)
}

func TestWhatCannotBeConvertedIsNamed(t *testing.T) {
	_, err := parse(t, v4Cluster+"proxy: {}\ndns: {disabled: true}\napiServer: {extraArgs: [{name: a, value: x}, {name: a, value: z}]}\n"+
		"---\napiVersion: kubeadm.k8s.io/v1beta4\nkind: UpgradeConfiguration\n").Convert(config.V1beta3)
	assert.EqualError(t, err, `apiServer.extraArgs repeats a, which kubeadm.k8s.io/v1beta3 cannot hold
UpgradeConfiguration does not exist in kubeadm.k8s.io/v1beta3
ClusterConfiguration dns.disabled does not exist in kubeadm.k8s.io/v1beta3`)

	_, err = parse(t, "apiVersion: kubeadm.k8s.io/v1beta2\nkind: ClusterConfiguration\n").Convert(config.V1beta4)
	assert.ErrorContains(t, err, "v1beta2")
}
