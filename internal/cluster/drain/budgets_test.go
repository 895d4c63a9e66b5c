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

	demandsOf := func(selector string) []Demand {
		pods, err := node.Evictable(t.Context(), selector)
		require.NoError(t, err)
		demands, err := node.Demands(t.Context(), pods)
		require.NoError(t, err)
		return demands
	}
	demands := demandsOf("")
	require.Len(t, demands, 1)
	assert.Equal(t, []any{"web", 2}, []any{demands[0].Name, demands[0].Pods})
	assert.Empty(t, demandsOf("app=free"))
}
