package drain

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
)

const (
	// hooksAnnotation is there because nothing that runs on a node shows that a hook has yet to succeed.
	hooksAnnotation = "kuberefit.io/hooks"
	hooksVersion    = 1
)

// owedHooks is the annotation's value. It is a stored format.
type owedHooks struct {
	Version int    `json:"version"`
	From    string `json:"from"`
}

// OwedHooks returns the point from which the node's hooks have yet to run, or "".
func OwedHooks(node *corev1.Node) (string, error) {
	text, annotated := node.Annotations[hooksAnnotation]
	var owed owedHooks
	if annotated && (json.Unmarshal([]byte(text), &owed) != nil || owed.Version != hooksVersion) {
		return "", fmt.Errorf("the annotation %s of node %s is damaged or from a newer kuberefit; use that release, or correct the annotation", hooksAnnotation, node.Name)
	}
	return owed.From, nil
}

// OweHooks writes that point, or removes the annotation for "".
func (n Node) OweHooks(ctx context.Context, from string) error {
	var value any
	if from != "" {
		text, _ := json.Marshal(owedHooks{hooksVersion, from}) // A number and a string always encode.
		value = string(text)
	}
	patch := map[string]any{"metadata": map[string]any{"annotations": map[string]any{hooksAnnotation: value}}}
	return kube.Retry(ctx, func(ctx context.Context) error {
		return n.Client.Patch(ctx, n.path(), types.MergePatchType, patch, nil)
	})
}
