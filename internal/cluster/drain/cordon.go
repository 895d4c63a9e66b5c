// Package drain cordons nodes, empties them within their pods' disruption budgets, and releases them.
package drain

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
)

// Node is the node to work on.
type Node struct {
	Client *kube.Client
	Name   string
	// DryRun has the methods report what they would do, without writing or waiting.
	DryRun bool
}

// State is what a Node object says about its cordon.
type State struct {
	Cordoned, Marked, Ours bool
}

// Change is the effect of a call. Before equals After when nothing was written.
type Change struct {
	Before, After State
}

var ourCordon = State{Cordoned: true, Marked: true, Ours: true}

// Cordon makes the node unschedulable, takes it out of external load balancers and marks the cordon as ours, in one write.
// Someone else's cordon stays theirs unless takeOver is set. The node is then no longer [Pending].
func (n Node) Cordon(ctx context.Context, takeOver bool) (Change, error) {
	return n.update(ctx, func(now State) State {
		if now.Cordoned && !now.Ours && !takeOver {
			return State{Cordoned: true}
		}
		return ourCordon
	})
}

// Uncordon lifts our cordon and removes its annotation, stale or not, in one write.
func (n Node) Uncordon(ctx context.Context) (Change, error) {
	return n.update(ctx, func(now State) State { return State{Cordoned: now.Cordoned && !now.Ours} })
}

// Release is [Node.Uncordon] once the node is Ready. It does not wait when the cordon is not ours.
func (n Node) Release(ctx context.Context, limit time.Duration) (Change, error) {
	var seen State
	err := await.Until(ctx, limit, "node "+n.Name+" to be Ready", func(ctx context.Context) error {
		node, err := n.read(ctx)
		if permanent(ctx, err) {
			return await.Abort(err)
		}
		if err != nil {
			return err
		}
		if seen = stateOf(node); !seen.Ours || n.DryRun {
			return nil
		}
		return checkReady(node)
	})
	if err != nil {
		return Change{Before: seen, After: seen}, err
	}
	return n.Uncordon(ctx)
}

func (n Node) update(ctx context.Context, decide func(State) State) (Change, error) {
	var change Change
	// A write can take effect although its answer is lost.
	unanswered := false
	err := kube.Retry(ctx, func(ctx context.Context) error {
		node, err := n.readOnce(ctx)
		if err != nil {
			return err
		}
		now := stateOf(node)
		if change.After = now; !unanswered {
			change.Before = now
		}
		want := decide(now)
		if (want != now || want.Cordoned && Pending(node.Spec.Taints) || !want.Marked && ExcludedByUs(node)) && !n.DryRun {
			if err := n.write(ctx, node, want); err != nil {
				unanswered = unanswered || !apierrors.IsConflict(err)
				return fmt.Errorf("change the cordon of node %s: %w", n.Name, err)
			}
		}
		change.After = want
		return nil
	})
	return change, err
}

func (n Node) write(ctx context.Context, node *corev1.Node, want State) error {
	// Null removes a field.
	var annotation any
	spec := map[string]any{"unschedulable": nil}
	if want.Marked {
		encoded, err := json.Marshal(cordonRecord{Version: cordonRecordVersion, Time: time.Now().UTC().Truncate(time.Second), TakenOver: node.Spec.Unschedulable})
		if err != nil {
			return err
		}
		annotation = string(encoded)
	}
	if want.Cordoned {
		spec["unschedulable"] = true
	}
	if want.Cordoned && Pending(node.Spec.Taints) {
		spec["taints"] = WithPending(node.Spec.Taints, false)
	}
	labels := map[string]any{}
	if _, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]; want.Marked && !excluded {
		labels[corev1.LabelNodeExcludeBalancers] = ourExclusion
	} else if !want.Marked && ExcludedByUs(node) {
		labels[corev1.LabelNodeExcludeBalancers] = nil
	}
	return n.Client.Patch(ctx, n.path(), types.MergePatchType, map[string]any{
		"metadata": map[string]any{"resourceVersion": node.ResourceVersion, "labels": labels, "annotations": map[string]any{CordonAnnotation: annotation}},
		"spec":     spec,
	}, nil)
}

func (n Node) path() string { return "/api/v1/nodes/" + n.Name }

func (n Node) read(ctx context.Context) (node *corev1.Node, err error) {
	err = kube.Retry(ctx, func(ctx context.Context) error {
		node, err = n.readOnce(ctx)
		return err
	})
	return node, err
}

func (n Node) readOnce(ctx context.Context) (*corev1.Node, error) {
	if problems := validation.IsDNS1123Subdomain(n.Name); len(problems) > 0 {
		return nil, fmt.Errorf("%q is not a node name: those are lower-case DNS names, as \"kubectl get nodes\" shows them", n.Name)
	}
	var node corev1.Node
	err := n.Client.Get(ctx, n.path(), &node)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the cluster has no node named %s at %s (its name may differ from the inventory's): %w", n.Name, n.Client.Server(), err)
	}
	if err != nil {
		return nil, fmt.Errorf("read node %s: %w", n.Name, err)
	}
	return &node, nil
}

func stateOf(node *corev1.Node) State {
	_, annotated := node.Annotations[CordonAnnotation]
	return State{Cordoned: node.Spec.Unschedulable, Marked: annotated, Ours: CordonedByUs(node)}
}

// NodeReady reports whether a node is.
func NodeReady(node *corev1.Node) bool { return checkReady(node) == nil }

func checkReady(node *corev1.Node) error {
	for _, condition := range node.Status.Conditions {
		if condition.Type != corev1.NodeReady {
			continue
		}
		if condition.Status == corev1.ConditionTrue {
			return nil
		}
		return fmt.Errorf("its Ready condition is %s", strings.TrimSuffix(string(condition.Status)+": "+condition.Message, ": "))
	}
	return fmt.Errorf("the kubelet of %s has not reported yet", node.Name)
}
