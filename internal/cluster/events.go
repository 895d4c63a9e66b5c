package cluster

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
)

// The reasons of our Events.
const (
	Cordoned     = "Cordoned"
	Drained      = "Drained"
	Updated      = "Updated"
	UpdateFailed = "UpdateFailed"
)

// Announce records an Event on a Node. As everywhere in Kubernetes, one that cannot be written is dropped.
func Announce(ctx context.Context, client *kube.Client, node, reason, message string) {
	const patience = 3 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	event := corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: node + "-"},
		// The kubelet too gives the name as the UID, and kubectl describe looks for that.
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node, UID: types.UID(node)},
		Type:           corev1.EventTypeNormal, Reason: reason, Message: message,
		Source: corev1.EventSource{Component: "kuberefit"}, Count: 1, FirstTimestamp: metav1.Now(), LastTimestamp: metav1.Now(),
	}
	if reason == UpdateFailed {
		event.Type = corev1.EventTypeWarning
	}
	_ = client.Create(ctx, "/api/v1/namespaces/default/events", event, nil)
}
