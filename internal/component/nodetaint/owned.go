package nodetaint

import (
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/pkg/taint"
)

const (
	ownedAnnotation = "kuberefit.io/taints"
	formatVersion   = 1
)

// record is the annotation's value: {"version":1,"taints":["gpu=a100:NoSchedule"]}.
type record struct {
	Version int      `json:"version"`
	Taints  []string `json:"taints"`
}

// encodeOwned returns nil when nothing is owned, which in a merge patch removes the annotation.
func encodeOwned(owned []corev1.Taint) *string {
	if len(owned) == 0 {
		return nil
	}
	encoded, _ := json.Marshal(record{formatVersion, Specs(owned)}) // Strings and an int always encode.
	return new(string(encoded))
}

func decodeOwned(annotation string) ([]corev1.Taint, error) {
	if annotation == "" {
		return nil, nil
	}
	var stored record
	err := json.Unmarshal([]byte(annotation), &stored)
	if stored.Version > formatVersion {
		return nil, fmt.Errorf("the annotation %s has format %d, from a newer kuberefit: upgrade the collection", ownedAnnotation, stored.Version)
	}
	damaged := fmt.Errorf("the annotation %s is damaged: remove it, after which the taints that it listed are no longer pruned", ownedAnnotation)
	if err != nil || stored.Version != formatVersion {
		return nil, damaged
	}
	var owned []corev1.Taint
	for _, spec := range stored.Taints {
		edit, err := taint.Parse(spec)
		if err != nil || edit.Remove {
			return nil, damaged
		}
		owned = append(owned, corev1.Taint{Key: edit.Key, Value: edit.Value, Effect: edit.Effect})
	}
	return owned, nil
}
