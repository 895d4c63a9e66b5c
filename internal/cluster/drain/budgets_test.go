package drain

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func TestDemandsCountTheNodesOwnPods(t *testing.T) {
	fake, node := setUp(t)
	inWeb := func(p *corev1.Pod) { p.Labels["app"] = "web" }
	fake.AddPod("web")
	fake.AddPod("web-2", inWeb)
	fake.AddPod("web-3", inWeb, func(p *corev1.Pod) { p.Spec.NodeName = "another" })
	fake.AddPod("free")
	fake.AddBudget("web", "web")
	fake.AddBudget("unrelated", "db")

	demands, err := node.Demands(t.Context(), "")
	require.NoError(t, err)
	require.Len(t, demands, 1)
	assert.Equal(t, []any{"web", 2}, []any{demands[0].Name, demands[0].Pods})

	demands, err = node.Demands(t.Context(), "app=free")
	require.NoError(t, err)
	assert.Empty(t, demands)
}
