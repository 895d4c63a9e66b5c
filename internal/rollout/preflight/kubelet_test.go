package preflight

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/utils/cpuset"
	"sigs.k8s.io/yaml"

	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/envfile"
	"github.com/kuberefit/kuberefit/internal/host/kubeletconf"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/kubetest"
	"github.com/kuberefit/kuberefit/pkg/version"
)

const kubeletHeader = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"

// kubeletNode is a directory with a kubelet's files, and a fake systemctl whose unit names them.
type kubeletNode struct {
	*testing.T
	dir, installed, target string
}

func newKubeletNode(t *testing.T, file, kubeadmFlags, operatorFlags string) kubeletNode {
	n := kubeletNode{t, t.TempDir(), "1.34.3", "1.34.3"}
	t.Setenv("PATH", n.dir+":"+os.Getenv("PATH"))
	n.write("systemctl", fmt.Sprintf(`#!/bin/sh
case $1 in
show) echo 'ExecStart={ path=/bin/kubelet ; argv[]=/bin/kubelet $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS ; ignore_errors=no }
MainPID=0
EnvironmentFiles=%[1]s/kubeadm-flags.env (ignore_errors=yes)
EnvironmentFiles=%[1]s/kubelet (ignore_errors=yes)' ;;
cat) echo 'Environment="KUBELET_CONFIG_ARGS=--config=%[1]s/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf"' ;;
esac`, n.dir))
	n.write("config.yaml", kubeletHeader+file)
	n.write("kubeadm-flags.env", `KUBELET_KUBEADM_ARGS="`+kubeadmFlags+"\"\n")
	n.write("kubelet", `KUBELET_EXTRA_ARGS="`+operatorFlags+"\"\n")
	return n
}

func (n kubeletNode) write(name, text string) {
	require.NoError(n, os.WriteFile(filepath.Join(n.dir, name), []byte(text), 0o700))
}

func (n kubeletNode) plan(variables string) kubeletCheck {
	host := &node.Host{Name: "w1", KubeletConfig: n.dir + "/config.yaml", Binaries: []binaries.Binary{{Name: "kubelet", Version: version.MustParse(n.installed)}}}
	source := overlay.Source{Host: host, State: node.State(n.dir), Version: version.MustParse(n.target)}
	require.NoError(n, yaml.Unmarshal([]byte(variables), &source.Variables))
	laid, err := overlay.Load(n.Context(), source)
	require.NoError(n, err)
	edit, err := laid.Kubelet()
	require.NoError(n, err)
	return kubeletCheck{Host{Machine: &controlplane.Machine{Host: host}, Overlay: laid, Source: binaries.Source{Version: source.Version}}, edit, &findings{}}
}

// apply returns the changes that it wrote.
func (n kubeletNode) apply(variables string) (changes []string) {
	check := n.plan(variables)
	require.NoError(n, check.Overlay.Save(n.Context()))
	for _, file := range check.edit.Files {
		require.NoError(n, os.WriteFile(file.Path, file.Content, 0o600))
	}
	for _, change := range check.edit.Changes() {
		changes = append(changes, strings.ReplaceAll(change.String(), n.dir+"/", ""))
	}
	again := n.plan(variables)
	assert.Empty(n, again.edit.Files, "a second run")
	require.NoError(n, again.Overlay.Save(n.Context()))
	return changes
}

// eachKubelet also takes those that the pattern in KUBEREFIT_KUBEADMS has beside its kubeadms.
func eachKubelet(t *testing.T, test func(t *testing.T, path string, release version.Version)) {
	kubetest.EachKubeadm(t, func(t *testing.T, kubeadm string) {
		path := filepath.Join(filepath.Dir(kubeadm), "kubelet")
		release, err := binaries.VersionOf(t.Context(), "kubelet", path)
		require.NoError(t, err)
		test(t, path, release)
	})
}

const endpoint = "--container-runtime-endpoint=unix:///nonexistent.sock"

func TestWhatTheKubeletCannotLoadIsRefused(t *testing.T) {
	machine := kubeletconf.Machine{CPUs: cpuset.New(0, 1), Memory: 4 << 30, Storage: 20 << 30}
	const tolerated = "maxPods: 100\nmaxPods: 110\nnoSuchField: 1\nshutdownGracePeriod: 60s\nstaticPodURLHeader: {Authorization: [hunter2]}\n"
	eachKubelet(t, func(t *testing.T, path string, release version.Version) {
		for variables, want := range map[string][]string{
			`{kubelet_max_pods: 80, eviction_hard: {memory.available: 5%, nodefs.available: 100%}, kube_memory_reserved: 1G, kube_cpu_reserved: 0.5}`:     nil,
			`{kubelet_rotate_server_certificates: true, kubelet_protect_kernel_defaults: true, kubelet_config_extra_args: {tlsMinVersion: VersionTLS13}}`: nil,
			`{kubelet_config_extra_args: {noSuchField: 1}}`: {`^warning: .* has no field noSuchField, and ignores it; correct kubelet_config_extra_args$`},
			`{kubelet_shutdown_grace_period: 60, eviction_hard: {memory.available: 100}}`: {
				`cannot read evictionHard: .*; correct eviction_hard$`, `cannot read shutdownGracePeriod: .*; correct kubelet_shutdown_grace_period$`,
			},
			`{kubelet_config_extra_args: {maxpods: 200, logging: {format: json}}, kubelet_image_gc_high_threshold: 200, kubelet_shutdown_grace_period_critical_pods: 2m}`: {
				`has no field maxpods; correct kubelet_config_extra_args$`, `imageGCHighThresholdPercent.*; correct kubelet_image_gc_high_threshold$`,
				`(?i)shutdownGracePeriodCriticalPods.*; correct kubelet_shutdown_grace_period_critical_pods$`,
			},
			`{kubelet_custom_flags: [--max-pods=abc, --no-such-flag, --feature-gates=Gone=true], kubelet_feature_gates: [AlsoGone=false]}`: {
				`has no feature gate Gone; correct kubelet_custom_flags$`, `has no feature gate AlsoGone; correct kubelet_feature_gates$`,
				`does not take the value of --max-pods; correct kubelet_custom_flags$`, `has no flag --no-such-flag; correct kubelet_custom_flags$`,
			},
			`{kubelet_custom_flags: [--node-labels=node-role.kubernetes.io/worker=, --kube-reserved=memory=1GB]}`: {
				`--node-labels.*; correct kubelet_custom_flags$`, `kubeReserved.memory is "1GB".*; correct kubelet_custom_flags$`,
			},
			`{kubelet_config_extra_args: {cpuCFSQuotaPeriod: 50ms}, kubelet_feature_gates: [CustomCPUCFSQuotaPeriod=false]}`: {`requires feature gate CustomCPUCFSQuotaPeriod; correct kubelet_config_extra_args or kubelet_feature_gates$`},
			`{kubelet_config_extra_args: {tlsCipherSuites: [ROT13]}, kube_memory_reserved: 512MB, kubelet_cpu_manager_policy: Static, eviction_hard: {memory.free: 1Gi}}`: {
				`ROT13.*; correct kubelet_config_extra_args$`, `kubeReserved.memory is "512MB".*; correct kube_memory_reserved$`,
				`must be one of none, static; correct kubelet_cpu_manager_policy$`, `none of the signals .*; correct eviction_hard$`,
			},
			`{kube_memory_reserved: 512m, kube_cpu_reserved: 100m, eviction_hard: {memory.available: 500m}}`: {
				`write 512Mi; correct kube_memory_reserved$`, `write 500Mi; correct eviction_hard$`,
			},
			`{system_memory_reserved: 400Gi, kube_cpu_reserved: 2100m, kube_ephemeral_storage_reserved: 19Gi}`: {
				`take 409700 MiB of memory, and the node has 4096 MiB; correct system_memory_reserved$`, `take 2100m CPUs, and the node has 2; correct kube_cpu_reserved$`,
				`take 21504 MiB of ephemeral-storage, and the node has 20480 MiB; correct kube_ephemeral_storage_reserved$`,
			},
		} {
			n := newKubeletNode(t, tolerated, "", endpoint)
			n.installed, n.target = release.Bare(), release.Bare()
			check := n.plan(variables)
			check.run(t.Context(), path, machine)
			var messages []string
			for _, finding := range *check.found {
				messages = append(messages, map[bool]string{false: "warning: "}[finding.Blocking]+finding.Message)
				assert.NotContains(t, finding.Message, "hunter2")
			}
			assert.Len(t, messages, len(want), variables)
			for _, pattern := range want {
				assert.True(t, slices.ContainsFunc(messages, regexp.MustCompile(`^(?:kubelet .*)?`+pattern).MatchString), "%s is not in %q", pattern, messages)
			}
		}
	})
}

func TestWhatNoVariableSetsIsCheckedToo(t *testing.T) {
	n := newKubeletNode(t, "", "--register-schedulable", "")
	n.write("10.conf", kubeletHeader+"featureGates: {Gone: true}")
	n.write("kubelet", "KUBELET_EXTRA_ARGS=--fail-swap-on false --config-dir="+n.dir)
	check := n.plan("{}")
	check.run(t.Context(), kubetest.Binary(t, "kubelet", "1.34.3"), kubeletconf.Machine{})
	require.Len(t, *check.found, 3)
	for i, cause := range []string{"would get a word after --fail-swap-on that is no flag", "has no flag --register-schedulable", "has no feature gate Gone"} {
		assert.Equal(t, "kubelet v1.34.3 "+cause+"; no variable sets that, so change it where `systemctl cat kubelet` leads", (*check.found)[i].Message)
	}
}

// The stand-in for a kubelet is a script that only root may run, and that says who runs it.
func TestTheProbeHasNoPrivileges(t *testing.T) {
	kubetest.NeedRoot(t, "")
	path := filepath.Join(t.TempDir(), "kubelet")
	require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\necho \"Error: $(id -u) $(id -G) $(grep CapEff /proc/self/status)\"; exit 1"), 0o700))
	probe, err := openKubeletProbe(path)
	require.NoError(t, err)
	answer, err := probe.load(t.Context(), nil, nil)
	probe.close()
	require.NoError(t, err)
	assert.Equal(t, "65534 65534 CapEff:\t0000000000000000", answer.failure)
	assert.NoDirExists(t, probe.scratch)
}

// The help says which flags have a field, take no value or add up, and the kubelet's decoder knows the fields and their types.
func TestTheTableOfFlagsMatchesTheKubelets(t *testing.T) {
	usage := regexp.MustCompile(`(?m)^ +(?:-\w, )?--([\w-]+)(?: (\S+))?  +(.*)`)
	samples := map[string]string{"": "true", "RuntimeDefault": "true", "int": "1", "int32": "1", "Level": "1", "duration": "1s", "quantity": "1", "mapStringBool": "AllBeta=true"}
	eachKubelet(t, func(t *testing.T, path string, _ version.Version) {
		help, err := run(t.Context(), path, "--help")
		require.NoError(t, err)
		var all []string
		for _, match := range usage.FindAllStringSubmatch(help, -1) {
			name, valueType := match[1], match[2]
			flags := kubeletconf.CommandLine{Unit: envfile.Unit{Args: []string{"--" + name, "word"}}}.Flags()
			assert.Equal(t, samples[valueType] == "true" || name == "version", len(flags) == 2, "whether --%s is a boolean", name)
			assert.Equal(t, regexp.MustCompile(`^(strings|map|colon|reserved-memory|pattern)`).MatchString(valueType), kubeletconf.Accumulates(name), "whether --%s adds up", name)
			if strings.Contains(match[3], "should be set via the config file") && name != "log-flush-frequency" && name != "vmodule" {
				assert.NotEmpty(t, kubeletconf.Field(name), name)
			}
			if kubeletconf.Field(name) != "" && name != "container-runtime-endpoint" && name != "image-service-endpoint" {
				all = append(all, "--"+name+"="+map[bool]string{true: "a=1", false: samples[valueType]}[samples[valueType] == ""])
			}
		}
		require.Greater(t, len(all), 80)
		n := newKubeletNode(t, "", strings.Join(all, " "), "")
		probe, err := openKubeletProbe(path)
		require.NoError(t, err)
		defer probe.close()
		answer, err := probe.load(t.Context(), n.plan("{}").edit.Present.Settings(), []string{endpoint})
		require.NoError(t, err)
		assert.Empty(t, answer.unknown)
		assert.NotContains(t, answer.failure, "failed to load")
	})
}

func TestAVariableTakesEffectOverEverySource(t *testing.T) {
	n := newKubeletNode(t, "maxPods: 110\n", "--max-pods=50 --fail-swap-on=false --kube-reserved=cpu=1,memory=1Gi --node-labels=a=b", "")
	assert.Empty(t, n.apply(`{kubelet_max_pods: 50}`))
	assert.Equal(t, false, merge.At("failSwapOn").Get(n.plan("{}").edit.Wanted.Settings()))
	assert.Empty(t, n.apply(`{}`))
	assert.Equal(t, []string{"maxPods: 110 -> 80 [kubelet_max_pods]", "--max-pods: 50 -> (unset) [kubelet_max_pods]"}, n.apply(`{kubelet_max_pods: 80}`))
	assert.Equal(t, []string{"maxPods: 80 -> 50 [kubelet_max_pods no longer asks for it]"}, n.apply(`{}`))

	assert.Equal(t, []string{"--max-pods: (unset) -> 70 [kubelet_custom_flags]", "--node-labels: a=b -> a=b, c=d [kubelet_custom_flags]"},
		n.apply(`{kubelet_max_pods: 50, kubelet_custom_flags: [--max-pods=70, --node-labels=c=d]}`), "an extra argument beats the variable")
	assert.Equal(t, []string{
		"maxPods: 50 -> 70 [kubelet_max_pods]", "--max-pods: 70 -> (unset) [kubelet_custom_flags no longer asks for it]",
		"--node-labels: a=b, c=d -> a=b [kubelet_custom_flags no longer asks for it]",
	}, n.apply(`{kubelet_max_pods: 70}`))

	n.write("10.conf", kubeletHeader+"maxPods: 60")
	n.write("kubelet", "KUBELET_EXTRA_ARGS=--config-dir="+n.dir)
	assert.Equal(t, []string{
		"kubeReserved.cpu: (unset) -> 1 [kube_memory_reserved]", "kubeReserved.memory: (unset) -> 2Gi [kube_memory_reserved]",
		"maxPods in 10.conf: 60 -> (unset) [kubelet_max_pods]", "--kube-reserved: cpu=1,memory=1Gi -> (unset) [kube_memory_reserved]",
	}, n.apply(`{kubelet_max_pods: 70, kube_memory_reserved: 2Gi}`))
}

func TestKubeadmsMigrationsArePlanned(t *testing.T) {
	n := newKubeletNode(t, "containerRuntimeEndpoint: ''\n", endpoint+" --pod-infra-container-image=pause --v=2", "")
	n.installed, n.target = "1.33.4", "1.33.9"
	assert.Empty(t, n.apply("{}"))
	n.target = "1.34.3"
	assert.Equal(t, []string{
		"containerRuntimeEndpoint: (unset) -> unix:///nonexistent.sock [as kubeadm 1.34 does]",
		"--container-runtime-endpoint: unix:///nonexistent.sock -> (unset) [as kubeadm 1.34 does]",
	}, n.apply("{}"))
	n.installed, n.target = "1.34.3", "1.35.0"
	assert.Equal(t, []string{"--pod-infra-container-image: pause -> (unset) [as kubeadm 1.35 does]"}, n.apply("{}"))
}

func TestKeysOfTheConfigMapThatANodeLacks(t *testing.T) {
	type fields = map[string]any
	shared := fields{"maxPods": 1, "syncFrequency": "0s", "memorySwap": fields{}, "registryBurst": 7, "featureGates": fields{"A": true, "Gone": false}}
	assert.Equal(t, []string{"featureGates.Gone", "registryBurst"}, absent("", shared, fields{"maxPods": 2, "featureGates": fields{"A": true}}))
}
