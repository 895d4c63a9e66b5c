package kubeadm

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/internal/kubetest"
	"github.com/kuberefit/kuberefit/pkg/config"
)

const configuration = `apiVersion: kubeadm.k8s.io/v1beta3
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 192.0.2.1}
nodeRegistration: {name: cp1, criSocket: "unix:///run/none.sock"}
---
apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
apiServer: {extraArgs: {event-ttl: 2h}}
`

func eachRelease(t *testing.T, test func(t *testing.T, tool *Tool)) {
	kubetest.EachKubeadm(t, func(t *testing.T, path string) {
		tool, err := Open(t.Context(), path)
		require.NoError(t, err)
		test(t, tool)
	})
}

func TestRender(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("kubeadm's dry run needs root")
	}
	eachRelease(t, func(t *testing.T, tool *Tool) {
		file, err := config.Parse("test", []byte(configuration))
		require.NoError(t, err)
		patches := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(patches, "etcd+merge.yaml"), []byte("metadata: {labels: {patched: 'yes'}}"), 0o600))
		require.NoError(t, file.Find(config.Init).Set(patches, "patches", "directory"))
		require.NoError(t, file.Find(config.Cluster).Set(tool.Version, "kubernetesVersion"))

		certs := t.TempDir()
		require.NoError(t, file.Find(config.Cluster).Set(certs, "certificatesDir"))
		rendered, err := tool.Render(t.Context(), file)
		require.NoError(t, err)

		require.NoError(t, tool.IssueInto(t.Context(), file, certs, "ca"))
		require.NoError(t, os.Remove(filepath.Join(certs, "ca.key")))
		external, err := tool.Render(t.Context(), file)
		require.NoError(t, err)
		assert.Equal(t, rendered, external, "an external CA makes no difference")
		assert.Equal(t, "2h", rendered[staticpod.APIServer].Flag("event-ttl"))
		assert.Equal(t, "192.0.2.1:6443", rendered[staticpod.APIServer].Endpoint())
		assert.Equal(t, tool.Version, rendered[staticpod.Scheduler].Version())
		assert.Equal(t, "yes", rendered[staticpod.Etcd].Document().Text("metadata", "labels", "patched"))
	})
}

func TestTheTableMatchesTheBinaries(t *testing.T) {
	eachRelease(t, func(t *testing.T, tool *Tool) {
		for command, phases := range map[string][]string{"apply": tool.release().applyPhases, "node": tool.release().nodePhases} {
			output, err := tool.run(t.Context(), nil, "upgrade", command, "--help")
			require.NoError(t, err)
			usage := Usage{output.Stdout}
			assert.Equal(t, phases != nil, usage.Takes("skip-phases"), command)

			args, err := tool.settingArgs(t.TempDir(), command, Upgrade{Version: tool.Version, IgnorePreflightErrors: []string{"all", "x"}}, true)
			require.NoError(t, err)
			for _, arg := range args {
				if flag, isFlag := strings.CutPrefix(arg, "--"); isFlag {
					name, _, _ := strings.Cut(flag, "=")
					assert.True(t, usage.Takes(name), "upgrade %s --%s", command, name)
				}
			}
			for _, phase := range phases {
				words := append([]string{"upgrade", command, "phase"}, strings.Split(phase, "/")...)
				if _, err := tool.Usage(t.Context(), words...); err != nil {
					assert.ErrorContains(t, err, "needs one of these after it")
				}
			}
		}
	})
}

// TestEveryCommandLineIsTaken gives the upgrade commands a kubeconfig that is not there, which each reads once it has accepted the rest.
func TestEveryCommandLineIsTaken(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("kubeadm's upgrade commands need root")
	}
	server := kubetest.Start(t)
	eachRelease(t, func(t *testing.T, tool *Tool) {
		tool.Kubeconfig = filepath.Join(t.TempDir(), "absent.conf")
		tool.KubeletKubeconfig = tool.Kubeconfig
		upgrade := Upgrade{
			Version: tool.Version, Force: true, IgnorePreflightErrors: []string{"NumCPU"}, PatchesDir: t.TempDir(),
			SkipPhases: []string{"addon/coredns", "addon/kube-proxy", "mark-control-plane", "bootstrap-token"}, KubeletOverrides: map[string]any{"maxPods": 9},
		}
		assert.ErrorContains(t, tool.CheckUpgrade(t.Context(), upgrade), "absent.conf")
		assert.ErrorContains(t, tool.UpgradeNode(t.Context(), upgrade), "absent.conf")
		if tool.release().applyPhases != nil { // The others get a kubeconfig of ours, and the same arguments as their check.
			assert.ErrorContains(t, tool.UpgradeApply(t.Context(), server.Client, upgrade), "absent.conf")
		}

		file, err := config.Parse("test", []byte(configuration))
		require.NoError(t, err)
		certs := t.TempDir()
		require.NoError(t, errors.Join(file.Find(config.Cluster).Set(tool.Version, "kubernetesVersion"), file.Find(config.Cluster).Set(certs, "certificatesDir")))
		for _, name := range []string{"ca", "apiserver"} {
			require.NoError(t, tool.IssueInto(t.Context(), file, certs, name))
		}
		require.NoError(t, tool.RunWith(t.Context(), file, "certs", "renew", "apiserver"))
		images, err := tool.Images(t.Context(), file)
		require.NoError(t, err)
		assert.Subset(t, slices.Collect(maps.Keys(images)), []string{"kube-proxy", "coredns", "pause", "etcd"})
		for configMap, phase := range map[string][]string{"kubeadm-config": {"upload-config", "kubeadm"}, "kube-proxy": {"addon", "kube-proxy"}} {
			written, err := tool.Rehearse(t.Context(), server.Client, file, phase...)
			require.NoError(t, err)
			assert.Contains(t, written, configMap)
		}
	})
}
