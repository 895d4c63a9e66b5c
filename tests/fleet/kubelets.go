package fleet

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// Turn is a worker's time from its cordon to its uncordon, as the API server told it.
type Turn struct {
	Worker
	// Until is zero while the node is cordoned.
	From, Until time.Time
}

// Turns returns them in the order of their start.
func (f *Fleet) Turns() []Turn {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.turns)
}

// MostAtOnce returns how many of the turns that match were under way together at the most.
func MostAtOnce(turns []Turn, matches func(Worker) bool) (most int) {
	for i, turn := range turns {
		count := 0
		for _, earlier := range turns[:i+1] {
			if matches(earlier.Worker) && (earlier.Until.IsZero() || earlier.Until.After(turn.From)) {
				count++
			}
		}
		most = max(most, count)
	}
	return most
}

// follow watches the simulated objects of one kind. Pods of other namespaces are only there to be listed.
func (f *Fleet) follow(ctx context.Context, resource string, changed func(context.Context, runtime.Object)) {
	for ; ctx.Err() == nil; time.Sleep(time.Second) {
		stream, err := f.api.Get().NamespaceIfScoped(metav1.NamespaceDefault, resource == "pods").Resource(resource).
			Param("labelSelector", simulatedLabel).Param("watch", "true").Watch(ctx)
		if err != nil {
			continue
		}
		for event := range stream.ResultChan() {
			if event.Type == watch.Modified || event.Type == watch.Added {
				changed(ctx, event.Object)
			}
		}
	}
}

func (f *Fleet) noteCordon(_ context.Context, object runtime.Object) {
	node := object.(*corev1.Node)
	f.mu.Lock()
	defer f.mu.Unlock()
	switch open := slices.IndexFunc(f.turns, func(t Turn) bool { return t.Name == node.Name && t.Until.IsZero() }); {
	case open < 0 && node.Spec.Unschedulable && f.workers[node.Name] != nil:
		f.turns = append(f.turns, Turn{Worker: *f.workers[node.Name], From: time.Now()})
	case open >= 0 && !node.Spec.Unschedulable:
		f.turns[open].Until = time.Now()
	}
}

// endPod is the fake kubelet, whose pods use all of their grace period.
func (f *Fleet) endPod(ctx context.Context, object runtime.Object) {
	if pod := object.(*corev1.Pod); pod.DeletionTimestamp != nil {
		time.AfterFunc(time.Duration(*pod.DeletionGracePeriodSeconds)*time.Second, func() {
			options := metav1.NewDeleteOptions(0)
			options.Preconditions = metav1.NewUIDPreconditions(string(pod.UID))
			f.api.Delete().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).Body(options).Do(ctx)
		})
	}
}
