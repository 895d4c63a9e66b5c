package visit

import (
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/cluster/drain"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/component/labelsandtaints"
)

// Lifted names the nodes that have lost our cordon, and our taint of a node that will be drained.
type Lifted struct{ Cordons, Taints []string }

// Lines says so.
func (l Lifted) Lines() (lines []string) {
	if len(l.Cordons) > 0 {
		lines = append(lines, "The cordon of kuberefit is lifted from "+strings.Join(l.Cordons, ", ")+".")
	}
	if len(l.Taints) > 0 {
		lines = append(lines, "No node has the taint kuberefit.io/pending any more.")
	}
	return lines
}

// Lift takes that taint from every node, and our cordon from those that uncordons chooses. An operator's cordon stays.
func Lift(ctx context.Context, client *kube.Client, uncordons func(*corev1.Node) bool, preview bool) (lifted Lifted, err error) {
	requests := map[string]labelsandtaints.Request{}
	err = client.EachNode(ctx, func(node *corev1.Node) {
		if drain.Pending(node.Spec.Taints) {
			lifted.Taints, requests[node.Name] = append(lifted.Taints, node.Name), labelsandtaints.Request{SkipLabels: true, SkipTaints: true}
		}
		if (drain.CordonedByUs(node) || drain.ExcludedByUs(node)) && uncordons(node) {
			lifted.Cordons = append(lifted.Cordons, node.Name)
		}
	})
	if err != nil || preview {
		return lifted, err
	}
	_, err = labelsandtaints.ReconcileAll(ctx, client, requests, false)
	for _, name := range lifted.Cordons {
		_, errCordon := drain.Node{Client: client, Name: name}.Uncordon(ctx)
		err = errors.Join(err, errCordon)
	}
	return lifted, err
}

// FitForService reports whether a node is Ready, and has no hook to run before its cordon is lifted.
func FitForService(node *corev1.Node) bool {
	owed, err := drain.OwedHooks(node)
	return err == nil && owed != BeforeUncordon && drain.NodeReady(node)
}
