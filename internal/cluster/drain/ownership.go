package drain

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// CordonAnnotation marks a cordon as ours, so that any later run can tell it from an operator's.
const CordonAnnotation = "kuberefit.io/cordon"

const cordonRecordVersion = 1

// cordonRecord is the value of [CordonAnnotation].
type cordonRecord struct {
	// Version is that of this format.
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	// TakenOver says that the node was already cordoned.
	TakenOver bool `json:"takenOver,omitempty"`
}

// CordonedByUs reports whether a node is cordoned and the cordon is ours to lift. The annotation outlives
// "kubectl uncordon", so it does not count once someone else has cordoned the node anew.
func CordonedByUs(node *corev1.Node) bool {
	value, annotated := node.Annotations[CordonAnnotation]
	if !annotated || !node.Spec.Unschedulable {
		return false
	}
	var decoded cordonRecord
	return json.Unmarshal([]byte(value), &decoded) == nil && decoded.TakenOver || !cordonedApartFromAnnotation(node)
}

// cordonedApartFromAnnotation asks the API server's record of who wrote which field.
func cordonedApartFromAnnotation(node *corev1.Node) bool {
	apart := false
	for _, entry := range node.ManagedFields {
		var fields map[string]any
		if raw, err := json.Marshal(entry.FieldsV1); err != nil || json.Unmarshal(raw, &fields) != nil {
			continue
		}
		_, wroteCordon, _ := unstructured.NestedFieldNoCopy(fields, "f:spec", "f:unschedulable")
		_, wroteAnnotation, _ := unstructured.NestedFieldNoCopy(fields, "f:metadata", "f:annotations", "f:"+CordonAnnotation)
		if wroteCordon && wroteAnnotation {
			return false
		}
		apart = apart || wroteCordon
	}
	return apart
}

// The label that keeps a node out of external load balancers has this value when it came with our cordon.
const ourExclusion = "kuberefit"

// ExcludedByUs reports whether the node has that label from us.
func ExcludedByUs(node *corev1.Node) bool {
	return node.Labels[corev1.LabelNodeExcludeBalancers] == ourExclusion
}
