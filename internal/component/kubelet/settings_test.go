package kubelet

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/pkg/config"
)

func TestWhichSettingsMovePods(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{"{}", "{cpuManagerPolicy: static}", "cpuManagerPolicy"},
		{"{cpuManagerPolicy: static}", "{}", "cpuManagerPolicy"},
		{"{}", "{memoryManagerPolicy: Static}", "memoryManagerPolicy"},
		{"{}", "{topologyManagerScope: pod}", "topologyManagerScope"},
		{"{reservedSystemCPUs: '0'}", "{reservedSystemCPUs: 0-1}", "reservedSystemCPUs"},
		{"{}", "{cgroupRoot: /pods}", "cgroupRoot"},
		{"{cpuManagerPolicy: static}", "{cpuManagerPolicy: static, kubeReserved: {cpu: '1'}}", "kubeReserved.cpu"},
		{"{cpuManagerPolicy: static}", "{cpuManagerPolicy: static, kubeReserved: {memory: 1Gi}}", ""},
		{"{}", "{kubeReserved: {cpu: '1'}}", ""},
		{"{}", "{cpuManagerReconcilePeriod: 5s}", ""},
	} {
		assert.Equal(t, c.want, movesPods(&overlay.KubeletEdit{Present: sources(t, c.before), Wanted: sources(t, c.after)}), "%s to %s", c.before, c.after)
	}
}

func TestOnlyTheEffectOfAFlagMovesPods(t *testing.T) {
	flagged := sources(t, "{}", "--cpu-manager-policy=static")
	assert.Empty(t, movesPods(&overlay.KubeletEdit{Present: flagged, Wanted: sources(t, "{cpuManagerPolicy: static}")}))
	assert.Equal(t, "cpuManagerPolicy", movesPods(&overlay.KubeletEdit{Present: flagged, Wanted: sources(t, "{}")}))
	assert.Equal(t, "--reserved-memory", movesPods(&overlay.KubeletEdit{
		Present: flagged, Wanted: flagged, Files: []overlay.File{{Changes: []config.Change{{Path: "--v"}, {Path: "--reserved-memory"}}}},
	}))
}

func TestOvercrowding(t *testing.T) {
	// Free are 1 CPU, 2Gi of memory, 10Gi of storage and 108 pods.
	machine, _ := fakeCluster(t, map[string]string{
		"/api/v1/nodes/node1": "status: {allocatable: {cpu: 4, memory: 8Gi, ephemeral-storage: 10Gi, pods: 110}}",
		"/api/v1/pods": `items:
- spec: {containers: [{resources: {requests: {cpu: 1, memory: 2Gi}}}, {resources: {requests: {cpu: 1, memory: 4Gi}}}]}
- spec: {initContainers: [{restartPolicy: Always, resources: {requests: {cpu: 1}}}]}
- {status: {phase: Succeeded}, spec: {containers: [{resources: {requests: {cpu: 9}}}]}}
- {status: {phase: Failed}, spec: {containers: [{resources: {requests: {memory: 9Gi}}}]}}`,
	})
	for _, c := range []struct{ before, after, exceeded string }{
		{"{}", "{kubeReserved: {cpu: '1'}}", ""},
		{"{}", "{kubeReserved: {cpu: 1001m}}", "cpu"},
		{"{}", "{kubeReserved: {cpu: 600m}, systemReserved: {cpu: 600m}}", "cpu"},
		{"{kubeReserved: {cpu: '2'}}", "{systemReserved: {cpu: '3'}}", ""},
		{"{}", "{systemReserved: {memory: 2Gi}}", ""},
		{"{}", "{systemReserved: {memory: 2049Mi}}", "memory"},
		{"{}", "{evictionHard: {memory.available: 2148Mi}}", ""}, // The default is 100Mi.
		{"{}", "{evictionHard: {memory.available: 2149Mi}}", "memory"},
		{"{}", "{kubeReserved: {ephemeral-storage: 11Gi}}", "ephemeral-storage"},
		{"{}", "{maxPods: 2}", ""},
		{"{}", "{maxPods: 1}", "pods"},
		{"{}", "{maxPods: 0}", ""},
	} {
		reason, err := rejection(t.Context(), machine, inventory.LabelsAndTaints{}, tree(t, c.before), tree(t, c.after))
		require.NoError(t, err)
		if c.exceeded != "" {
			c.exceeded = "its pods would exceed the node's allocatable " + c.exceeded
		}
		assert.Equal(t, c.exceeded, reason, "%s to %s", c.before, c.after)
	}
}

func TestPodsThatNoLongerPassAdmission(t *testing.T) {
	const selecting, tuned = "{nodeSelector: {tier: one}}", "{securityContext: {sysctls: [{name: net.core.somaxconn}]}}"
	for _, c := range []struct{ spec, tier, after, want string }{
		{selecting, "one", "{}", ""},
		{selecting, "two", "{}", "the node's labels no longer match pod n/p"},
		{tuned, "one", "{allowedUnsafeSysctls: [net.core.somaxconn]}", ""},
		{tuned, "one", "{}", "pod n/p sets net.core.somaxconn, which would no longer be allowed"},
	} {
		machine, _ := fakeCluster(t, map[string]string{
			"/api/v1/nodes/node1": "metadata: {labels: {tier: one}}", "/api/v1/pods": "items: [{metadata: {namespace: 'n', name: p}, spec: " + c.spec + "}]",
		})
		labelsAndTaints := inventory.LabelsAndTaints{Labels: map[string]string{"tier": c.tier}}
		reason, err := rejection(t.Context(), machine, labelsAndTaints, tree(t, "{allowedUnsafeSysctls: ['net.*']}"), tree(t, c.after))
		require.NoError(t, err)
		assert.Equal(t, c.want, reason)
	}
}

func TestAnAPIThatIsAwayIsLeftToOtherChecks(t *testing.T) {
	machine, _ := fakeCluster(t, map[string]string{"/api/v1/nodes/node1": "{}"})
	small, large := tree(t, "{maxPods: 50, kubeReserved: {cpu: '1'}}"), tree(t, "{}")
	_, err := rejection(t.Context(), machine, inventory.LabelsAndTaints{}, large, small)
	assert.Error(t, err, "pods that cannot be listed must not pass for none")

	machine.Kubeconfig += ".absent"
	reason, err := rejection(t.Context(), machine, inventory.LabelsAndTaints{}, small, large)
	assert.NoError(t, err)
	assert.Empty(t, reason)
}

func TestAssignmentsAreForgottenOnlyWhenTheKubeletWouldRefuseThem(t *testing.T) {
	const pinned = "{cpuManagerPolicy: static, memoryManagerPolicy: None}"
	for name, c := range map[string]struct {
		before, after, recorded string
		left                    []string
	}{
		"an unrelated change":      {"{cpuManagerPolicy: static}", "{cpuManagerPolicy: static, maxPods: 9}", "static", []string{"cpu_manager_state", "memory_manager_state"}},
		"other reserved CPUs":      {"{cpuManagerPolicy: static}", "{cpuManagerPolicy: static, reservedSystemCPUs: '0'}", "static", nil},
		"an interrupted run wrote": {pinned, pinned, "none", []string{"memory_manager_state"}},
	} {
		root := t.TempDir()
		write(t, filepath.Join(root, "cpu_manager_state"), `{"policyName": "`+c.recorded+`"}`)
		write(t, filepath.Join(root, "memory_manager_state"), `{"policyName": "None"}`)
		u := &Upgrader{edit: &overlay.KubeletEdit{Present: sources(t, c.before, "--root-dir="+root), Wanted: sources(t, c.after, "--root-dir="+root)}}
		require.NoError(t, u.forgetAssignments())
		entries, err := os.ReadDir(root)
		require.NoError(t, err)
		var left []string
		for _, entry := range entries {
			left = append(left, entry.Name())
		}
		assert.Equal(t, c.left, left, name)
	}
}

func TestAKubeletIsStaleWhenAFileChangedAfterItStarted(t *testing.T) {
	systemd := newFakeSystemd(t)
	path := systemd.path("config")
	reason := func(changed time.Time) string {
		require.NoError(t, os.Chtimes(path, changed, changed))
		reason, err := stale(t.Context(), []string{systemd.path("absent"), path})
		require.NoError(t, err)
		return reason
	}
	assert.Empty(t, reason(time.Now().Add(-24*time.Hour)))
	assert.Empty(t, reason(time.Now().Add(time.Hour)), "a time in the future")
	time.Sleep(30 * time.Millisecond) // The start is rounded up.
	assert.Equal(t, path+" changed after it started", reason(time.Now()))

	write(t, path, "bad")
	assert.Empty(t, reason(time.Now()), "a kubelet that is down")
}
