package drain

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
)

const podsPath = "/api/v1/pods"

func (n Node) podSelector(labels string) kube.Selector {
	return kube.Selector{Labels: labels, Fields: "spec.nodeName=" + n.Name}
}

// movablePods lists the node's pods, without those that belong to the node and would only come back.
func (n Node) movablePods(ctx context.Context, selector string) (pods []corev1.Pod, revision string, err error) {
	err = kube.Retry(ctx, func(ctx context.Context) (err error) {
		pods, revision, err = kube.Snapshot[corev1.Pod](ctx, n.Client, podsPath, n.podSelector(selector))
		return err
	})
	if err != nil {
		return nil, "", fmt.Errorf("list the pods of node %s: %w", n.Name, err)
	}
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !Movable(&pod) }), revision, nil
}

// Movable reports whether a drain evicts a pod.
func Movable(pod metav1.Object) bool {
	_, mirror := pod.GetAnnotations()[corev1.MirrorPodAnnotationKey]
	controller := metav1.GetControllerOfNoCopy(pod)
	return !mirror && (controller == nil || controller.Kind != "DaemonSet")
}

func toleratesCordon(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return cmp.Or(t.Key, corev1.TaintNodeUnschedulable) == corev1.TaintNodeUnschedulable &&
			cmp.Or(t.Effect, corev1.TaintEffectNoSchedule) == corev1.TaintEffectNoSchedule && t.Value == ""
	})
}

func podName(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

// PodReady counts a pod as a disruption budget does: one that is being deleted is not ready.
func PodReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// Unmanaged reports whether a pod still has work to do, and no controller would bring it back.
func Unmanaged(pod *corev1.Pod) bool {
	return metav1.GetControllerOfNoCopy(pod) == nil && pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

// Evictable returns the pods that a drain with this label selector would remove.
func (n Node) Evictable(ctx context.Context, selector string) ([]corev1.Pod, error) {
	pods, _, err := n.movablePods(ctx, selector)
	return pods, err
}

// Pods returns all of the node's.
func (n Node) Pods(ctx context.Context) (pods []corev1.Pod, err error) {
	err = kube.Retry(ctx, func(ctx context.Context) (err error) {
		pods, err = kube.List[corev1.Pod](ctx, n.Client, podsPath, n.podSelector(""))
		return err
	})
	return pods, err
}
