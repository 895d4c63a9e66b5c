package labelsandtaints

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kuberefit/kuberefit/internal/cluster/drain"
	"github.com/kuberefit/kuberefit/internal/component/nodetaint"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/kubetest"
)

func TestDeletingRestoresAndSparesOthers(t *testing.T) {
	client := kubetest.Start(t).Client
	require.NoError(t, client.Create(t.Context(), "/api/v1/nodes", corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "n", Labels: map[string]string{"theirs": "x", "replaced": "old", "adopted": ""}},
		Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: "theirs", Effect: corev1.TaintEffectNoSchedule}}},
	}, nil))
	reconcile := func(request Request) (corev1.Node, bool) {
		update, err := Reconcile(t.Context(), client, "n", request, false)
		require.NoError(t, err)
		var node corev1.Node
		require.NoError(t, client.Get(t.Context(), "/api/v1/nodes/n", &node))
		return node, update.Needed()
	}
	wanted := Request{LabelsAndTaints: inventory.LabelsAndTaints{Labels: map[string]string{"replaced": "new", "adopted": ""}, Taints: []string{"ours:NoExecute"}, ControlPlaneTaint: new(true)}}
	node, _ := reconcile(wanted)
	assert.Equal(t, "new", node.Labels["replaced"])
	assert.Subset(t, nodetaint.Specs(node.Spec.Taints), []string{"theirs:NoSchedule", "ours:NoExecute", "node-role.kubernetes.io/control-plane:NoSchedule"})

	for _, harmless := range []Request{wanted, {SkipLabels: true, SkipTaints: true}, {LabelsAndTaints: inventory.LabelsAndTaints{Incomplete: true}}} {
		_, wrote := reconcile(harmless)
		assert.False(t, wrote)
	}

	node, _ = reconcile(Request{})
	assert.Equal(t, map[string]string{"theirs": "x", "replaced": "old"}, node.Labels)
	assert.NotContains(t, nodetaint.Specs(node.Spec.Taints), "ours:NoExecute")
	assert.Contains(t, nodetaint.Specs(node.Spec.Taints), "theirs:NoSchedule")
	assert.Empty(t, node.Annotations)
}

func TestTheCordonLiftsThePendingTaintAlone(t *testing.T) {
	client := kubetest.Start(t).Client
	require.NoError(t, client.Create(t.Context(), "/api/v1/nodes", corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "pending"}}, nil))
	taints := func() []string {
		var node corev1.Node
		require.NoError(t, client.Get(t.Context(), "/api/v1/nodes/pending", &node))
		return nodetaint.Specs(node.Spec.Taints)
	}
	_, err := ReconcileAll(t.Context(), client, map[string]Request{"pending": {LabelsAndTaints: inventory.LabelsAndTaints{Taints: []string{"ours:NoExecute"}}, Pending: true}}, false)
	require.NoError(t, err)
	before := taints()

	_, err = drain.Node{Client: client, Name: "pending"}.Cordon(t.Context(), false)
	require.NoError(t, err)
	assert.ElementsMatch(t, before, append(taints(), "kuberefit.io/pending=1:PreferNoSchedule"))
}

func TestALabelKeepsItsOtherSpelling(t *testing.T) {
	labelsAndTaints := inventory.LabelsAndTaints{Labels: map[string]string{"kept": "True", "new": "True"}, Respelled: map[string]string{"kept": "true", "new": "true"}}
	update, err := Compare(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"kept": "true"}}}, Request{LabelsAndTaints: labelsAndTaints})
	require.NoError(t, err)
	require.Len(t, update.Labels, 1)
	assert.Equal(t, `new: (unset) -> "True" [node_labels]`, update.Labels[0].String())
}
