// Package nodetaint brings a Node's taints in line with a request.
package nodetaint

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/pkg/taint"
)

// Outcome is a Node's taints before and after.
type Outcome struct {
	Before, After taint.State
	// Changed is also set when only the record of ownership was written.
	Changed bool
}

// Preview returns what [Reconcile] would do, and writes nothing.
func Preview(ctx context.Context, client *kube.Client, name string, request taint.Request) (Outcome, error) {
	var outcome Outcome
	err := retry(ctx, client, name, request, func(ctx context.Context) (err error) {
		outcome, _, err = plan(ctx, client, name, request)
		return err
	})
	return outcome, err
}

// Reconcile applies a request in one write, which holds only if nobody else has written to the Node
// since it was read. The Node is thus never seen half done, and a concurrent writer loses nothing.
func Reconcile(ctx context.Context, client *kube.Client, name string, request taint.Request) (Outcome, error) {
	var outcome Outcome
	var unconfirmed *taint.State // The state before a write whose answer was lost.
	err := retry(ctx, client, name, request, func(ctx context.Context) error {
		planned, resourceVersion, err := plan(ctx, client, name, request)
		if err != nil {
			return err
		}
		if planned.Changed {
			err = client.Patch(ctx, nodePath(name), types.MergePatchType, patch(planned.After, resourceVersion), nil)
		} else if unconfirmed != nil {
			planned.Before, planned.Changed = *unconfirmed, true
		}
		if err == nil {
			outcome = planned
		} else if !apierrors.IsConflict(err) {
			unconfirmed = &planned.Before
		}
		return err
	})
	return outcome, err
}

func retry(ctx context.Context, client *kube.Client, name string, request taint.Request, attempt func(context.Context) error) error {
	if problems := validation.IsDNS1123Subdomain(name); len(problems) > 0 {
		return fmt.Errorf("%q cannot be the name of a node: %s", name, problems[0])
	}
	if err := request.Validate(); err != nil {
		return err
	}
	switch err := kube.Retry(ctx, attempt); {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the cluster has no node %q; use the name that `kubectl get nodes` shows for %s", name, client.Server())
	case err != nil:
		return fmt.Errorf("taints of node %s: %w", name, err)
	}
	return nil
}

func plan(ctx context.Context, client *kube.Client, name string, request taint.Request) (outcome Outcome, resourceVersion string, err error) {
	var node corev1.Node
	if err := client.Get(ctx, nodePath(name), &node); err != nil {
		return Outcome{}, "", err
	}
	owned, err := decodeOwned(node.Annotations[ownedAnnotation])
	if err != nil {
		return Outcome{}, "", err
	}
	before := taint.State{Taints: node.Spec.Taints, Owned: owned}
	after, err := request.Apply(before)
	if err != nil {
		return Outcome{}, "", err
	}
	// Only pruning reads the record, so nothing else writes to the Node for the record's sake.
	if same(before.Taints, after.Taints) && (!request.Prune || same(before.Owned, after.Owned)) {
		return Outcome{Before: before, After: before}, node.ResourceVersion, nil
	}
	return Outcome{Before: before, After: after, Changed: true}, node.ResourceVersion, nil
}

func patch(state taint.State, resourceVersion string) map[string]any {
	return map[string]any{
		"metadata": map[string]any{
			"resourceVersion": resourceVersion,
			"annotations":     map[string]any{ownedAnnotation: encodeOwned(state.Owned)},
		},
		"spec": map[string]any{"taints": state.Taints},
	}
}

func nodePath(name string) string { return "/api/v1/nodes/" + name }

func same(a, b []corev1.Taint) bool {
	return slices.Equal(slices.Sorted(slices.Values(Specs(a))), slices.Sorted(slices.Values(Specs(b))))
}

// Specs returns taints in kubectl's syntax.
func Specs(taints []corev1.Taint) []string {
	specs := make([]string, len(taints))
	for i, t := range taints {
		specs[i] = t.ToString()
	}
	return specs
}
