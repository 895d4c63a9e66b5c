package drain

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// pendingTaint is on a node that this run will drain, so that evicted pods prefer the others and move once.
// Its value is the version of this format.
var pendingTaint = corev1.Taint{Key: "kuberefit.io/pending", Value: "1", Effect: corev1.TaintEffectPreferNoSchedule}

func isPendingTaint(t corev1.Taint) bool { return t.Key == pendingTaint.Key }

// Pending reports whether the taints say that the node will be drained.
func Pending(taints []corev1.Taint) bool { return slices.ContainsFunc(taints, isPendingTaint) }

// WithPending returns the taints with or without that one.
func WithPending(taints []corev1.Taint, pending bool) []corev1.Taint {
	taints = slices.DeleteFunc(slices.Clone(taints), isPendingTaint)
	if pending {
		return append(taints, pendingTaint)
	}
	return taints
}
