package lab

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func readyPod(container string, n int, started time.Time) corev1.Pod {
	name := fmt.Sprint(container, "-", n)
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: container}}},
		Status: corev1.PodStatus{
			Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
			ContainerStatuses: []corev1.ContainerStatus{{
				Ready: true, ContainerID: name,
				State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(started)}},
			}},
		},
	}
}

func TestCheckPods(t *testing.T) {
	spec, started := DefaultSpec(), time.Unix(1000, 0)
	var pods []corev1.Pod
	for name, count := range expectedPods(spec) {
		for n := range count {
			pods = append(pods, readyPod(name, n, started))
		}
	}

	containers, err := checkPods(spec, pods, started)
	require.NoError(t, err)
	assert.Len(t, containers, 29)

	_, err = checkPods(spec, pods, started.Add(time.Second))
	assert.ErrorContains(t, err, "has not started since the boot")

	_, err = checkPods(spec, pods[1:], started)
	assert.ErrorContains(t, err, "pods are there")

	pods[0].DeletionTimestamp = &metav1.Time{}
	_, err = checkPods(spec, pods, started)
	assert.ErrorContains(t, err, "is not ready")
}
