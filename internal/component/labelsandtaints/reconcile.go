// Package labelsandtaints keeps a Node's labels and taints in line with the inventory.
package labelsandtaints

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kuberefit/kuberefit/internal/cluster/drain"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/component/nodetaint"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/taint"
)

const (
	// annotation is apart from node_taint's, so that the playbook does not prune what other roles set.
	annotation = "kuberefit.io/inventory"
	format     = 1
)

// record is the annotation's value.
type record struct {
	Version int `json:"version"`
	// Labels maps each label of the inventory to the value that it replaced, or to null.
	Labels map[string]*string `json:"labels,omitempty"`
	Taints []string           `json:"taints,omitempty"`
}

// Request is what one Node should have.
type Request struct {
	inventory.LabelsAndTaints
	SkipLabels bool `json:"skip_labels,omitempty"`
	SkipTaints bool `json:"skip_taints,omitempty"`
	// Pending says that the run will drain the node.
	Pending bool `json:"pending,omitempty"`
}

// Update is how a Node falls short of a request.
type Update struct {
	Labels, Taints []config.Change
	patch          map[string]any
}

// Needed is also true when only the record of ownership, or the taint of a pending drain, must be written.
func (u Update) Needed() bool { return u.patch != nil }

// Compare changes nothing.
func Compare(node *corev1.Node, request Request) (Update, error) {
	stored := node.Annotations[annotation]
	owned := record{Version: format}
	if stored != "" {
		if err := json.Unmarshal([]byte(stored), &owned); err != nil || owned.Version != format {
			return Update{}, fmt.Errorf("the annotation %s of node %s is damaged or from a newer kuberefit; use that release, or correct the annotation", annotation, node.Name)
		}
	}
	var update Update
	labels, taints := map[string]*string{}, node.Spec.Taints
	if !request.SkipLabels {
		labels = update.compareLabels(node.Labels, request.LabelsAndTaints, &owned)
	}
	if !request.SkipTaints {
		var err error
		if taints, err = update.compareTaints(taints, request.LabelsAndTaints, &owned); err != nil {
			return Update{}, fmt.Errorf("taints of node %s: %w", node.Name, err)
		}
	}
	var recorded *string
	if len(owned.Labels)+len(owned.Taints) > 0 {
		text, _ := json.Marshal(owned) // Strings always encode.
		recorded = new(string(text))
	}
	if len(update.Labels)+len(update.Taints) > 0 || request.Pending != drain.Pending(taints) || recorded == nil && stored != "" || recorded != nil && *recorded != stored {
		update.patch = map[string]any{
			"metadata": map[string]any{"resourceVersion": node.ResourceVersion, "labels": labels, "annotations": map[string]any{annotation: recorded}},
			"spec":     map[string]any{"taints": drain.WithPending(taints, request.Pending)},
		}
	}
	return update, nil
}

// compareLabels returns the labels to patch; nil removes one.
func (u *Update) compareLabels(present map[string]string, asked inventory.LabelsAndTaints, owned *record) map[string]*string {
	wanted, earlier := map[string]*string{}, owned.Labels
	if owned.Labels = map[string]*string{}; asked.Incomplete {
		maps.Copy(owned.Labels, earlier)
	} else {
		maps.Copy(wanted, earlier)
	}
	for key, value := range asked.Labels {
		other, respelled := asked.Respelled[key]
		if was, exists := present[key]; exists && respelled && was == other {
			value = was
		}
		replaced, known := earlier[key]
		if was, exists := present[key]; !known && exists && was != value {
			replaced = &was
		}
		wanted[key], owned.Labels[key] = &value, replaced
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		change := config.Change{Path: key, Source: "node_labels"}
		if was, exists := present[key]; exists {
			change.Before = strconv.Quote(was)
		}
		if wanted[key] != nil {
			change.After = strconv.Quote(*wanted[key])
		}
		if change.Before != change.After {
			u.Labels = append(u.Labels, change)
		}
	}
	return wanted
}

func (u *Update) compareTaints(present []corev1.Taint, asked inventory.LabelsAndTaints, owned *record) ([]corev1.Taint, error) {
	before := taint.State{Taints: present}
	for _, spec := range owned.Taints {
		edit, err := taint.Parse(spec)
		if err != nil {
			return nil, err
		}
		before.Owned = append(before.Owned, corev1.Taint{Key: edit.Key, Value: edit.Value, Effect: edit.Effect})
	}
	request, err := asked.Request()
	if err != nil {
		return nil, err
	}
	after, err := request.Apply(before)
	owned.Taints = nodetaint.Specs(after.Owned)
	note := func(from, lacking []corev1.Taint, change config.Change) {
		for _, t := range from {
			if change.Path, change.Source = t.ToString(), "node_taints"; t.Key == "node-role.kubernetes.io/control-plane" || t.Key == "node-role.kubernetes.io/master" {
				change.Source = "the host's groups"
			}
			if !slices.Contains(nodetaint.Specs(lacking), change.Path) {
				u.Taints = append(u.Taints, change)
			}
		}
	}
	note(after.Taints, present, config.Change{After: "set"})
	note(present, after.Taints, config.Change{Before: "set"})
	return after.Taints, err
}

// Reconcile makes one write, which holds only if nobody else has written to the Node since it was read.
func Reconcile(ctx context.Context, client *kube.Client, name string, request Request, preview bool) (update Update, err error) {
	path := "/api/v1/nodes/" + name
	err = kube.Retry(ctx, func(ctx context.Context) (err error) {
		var node corev1.Node
		if err := client.Get(ctx, path, &node); err != nil {
			return err
		}
		if update, err = Compare(&node, request); err != nil || preview || !update.Needed() {
			return err
		}
		return client.Patch(ctx, path, types.MergePatchType, update.patch, nil)
	})
	if err != nil {
		return Update{}, fmt.Errorf("labels and taints of node %s: %w", name, err)
	}
	return update, nil
}

// ReconcileAll writes to several Nodes at once, since a large cluster has thousands. It starts no more after an error.
func ReconcileAll(ctx context.Context, client *kube.Client, requests map[string]Request, preview bool) (map[string]Update, error) {
	const concurrentWrites = 16
	var mutex sync.Mutex
	updates := map[string]Update{}
	group, failing := errgroup.WithContext(ctx)
	group.SetLimit(concurrentWrites)
	for name, request := range requests {
		group.Go(func() error {
			if failing.Err() != nil {
				return context.Cause(failing)
			}
			update, err := Reconcile(ctx, client, name, request, preview)
			mutex.Lock()
			defer mutex.Unlock()
			updates[name] = update
			return err
		})
	}
	return updates, group.Wait()
}
