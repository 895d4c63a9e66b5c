package health

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeRecord is what worked on a node, in a form that outlasts its reboot. It is part of a stored format.
type NodeRecord struct {
	Taken  time.Time    `json:"taken"`
	Checks []string     `json:"checks,omitempty"`
	Pods   []corev1.Pod `json:"pods,omitempty"`
}

// RecordNode returns what [Gate.KeepNode] would require.
func (g *Gate) RecordNode(ctx context.Context, host Host) (record NodeRecord) {
	if g == nil {
		return record
	}
	g.KeepNode(ctx, host)
	g.Recorded()
	for _, check := range slices.Concat(g.chains...) {
		record.Checks = append(record.Checks, check.Name)
	}
	// A pod's spec may hold secrets. The boot will add one to its restarts.
	for _, pod := range g.ready {
		record.Pods = append(record.Pods, corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, OwnerReferences: pod.OwnerReferences},
			Status:     corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{RestartCount: restarts(&pod) + 1}}},
		})
	}
	record.Taken = time.Now().Truncate(time.Second)
	return record
}

// KeepRecorded requires that, but for what has been waived since.
func (g *Gate) KeepRecorded(host Host, record NodeRecord) {
	if g == nil {
		return
	}
	_, after := g.probePods(host)
	g.atClose(after.remove)
	pods := slices.DeleteFunc(record.Pods, func(pod corev1.Pod) bool { return g.Waives(pod.Namespace + "/" + pod.Name) })
	chain := []Check{g.podsCheck(host.Client, pods, record.Taken)}
	for _, check := range after.checks() {
		chain = append(chain, after.unlessFull(check))
	}
	g.chains = append(g.chains, slices.DeleteFunc(chain, func(check Check) bool {
		return !slices.Contains(record.Checks, check.Name) || g.Waives(check.Name) || check.Name != "pods" && g.Waives("new-pod")
	}))
}
