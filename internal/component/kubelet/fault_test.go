package kubelet

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
)

func TestOvercrowdingCountsAllThatTheKubeletCounts(t *testing.T) {
	for name, c := range map[string]struct{ spec, after string }{
		"a percentage":       {"{containers: [{resources: {requests: {memory: 7Gi}}}]}", "{evictionHard: {memory.available: 25%}}"},
		"overhead":           {"{overhead: {memory: 7Gi}}", "{kubeReserved: {memory: 2Gi}}"},
		"pod-level requests": {"{resources: {requests: {memory: 7Gi}}}", "{kubeReserved: {memory: 2Gi}}"},
	} {
		machine, _ := fakeCluster(t, map[string]string{
			"/api/v1/nodes/node1": "status: {capacity: {memory: 8Gi}, allocatable: {memory: 8092Mi}}", "/api/v1/pods": "items: [{spec: " + c.spec + "}]",
		})
		reason, err := rejection(t.Context(), machine, inventory.LabelsAndTaints{}, tree(t, "{}"), tree(t, c.after))
		require.NoError(t, err)
		assert.Contains(t, reason, "allocatable memory", name)
	}
}

func TestARerunForgetsAssignmentsOfAPolicyThatWasRemoved(t *testing.T) {
	state := filepath.Join(t.TempDir(), "cpu_manager_state")
	write(t, state, `{"policyName": "static"}`)
	written := sources(t, "{}", "--root-dir="+filepath.Dir(state))
	require.NoError(t, (&Upgrader{edit: &overlay.KubeletEdit{Present: written, Wanted: written}}).forgetAssignments())
	assert.NoFileExists(t, state)
}
