package drain

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestADrainEndsWhenOnlyTheVolumesOfPodsThatStayAreAttached(t *testing.T) {
	const attachments = "/apis/storage.k8s.io/v1/volumeattachments"
	fake, node := setUp(t)
	create := func(path, body string) {
		require.NoError(t, fake.Client.Create(t.Context(), path, json.RawMessage(body), nil))
	}
	for _, volume := range []string{"evicted", "agents"} {
		create(attachments, `{"metadata": {"name": "`+volume+`"}, "spec": {"attacher": "csi.test", "nodeName": "`+fake.Name+`", "source": {"persistentVolumeName": "`+volume+`"}}}`)
	}
	create("/api/v1/namespaces/"+fake.Name+"/persistentvolumeclaims",
		`{"metadata": {"name": "data"}, "spec": {"volumeName": "agents", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1"}}}}`)
	fake.AddPod("agent", func(p *corev1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "agent", UID: "1", Controller: new(true)}}
		p.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	})
	require.NoError(t, fake.Client.Patch(t.Context(), node.path()+"/status", types.MergePatchType, json.RawMessage(`{"status": {"volumesAttached": [{"name": "any", "devicePath": ""}]}}`), nil))

	options := Options{Policies: []Policy{{Timeout: 2 * time.Second}}}
	_, _, err := node.Empty(t.Context(), options, t.Errorf)
	assert.ErrorContains(t, err, "these are still attached: evicted;")
	assert.False(t, fake.Node().Spec.Unschedulable)

	require.NoError(t, fake.Client.Delete(t.Context(), attachments+"/evicted", nil))
	_, _, err = node.Empty(t.Context(), options, t.Errorf)
	assert.NoError(t, err)
}

func TestACordonedNodeIsOutOfLoadBalancers(t *testing.T) {
	fake, node := setUp(t)
	_, err := node.Cordon(t.Context(), false)
	require.NoError(t, err)
	assert.True(t, ExcludedByUs(fake.Node()))
	fake.OperatorCordons(false)
	_, err = node.Uncordon(t.Context())
	require.NoError(t, err)
	assert.NotContains(t, fake.Node().Labels, corev1.LabelNodeExcludeBalancers)

	own := map[string]any{"metadata": map[string]any{"labels": map[string]string{corev1.LabelNodeExcludeBalancers: ""}}}
	require.NoError(t, fake.Client.Patch(t.Context(), node.path(), types.MergePatchType, own, nil))
	_, err = node.Cordon(t.Context(), false)
	require.NoError(t, err)
	_, err = node.Uncordon(t.Context())
	require.NoError(t, err)
	assert.Contains(t, fake.Node().Labels, corev1.LabelNodeExcludeBalancers, "kubeadm's own label stays")
}
