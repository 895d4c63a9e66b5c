package lab

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// podWatch follows every pod, and the readiness of the workload's. When an API server goes, it resumes on another from the last event it saw.
type podWatch struct {
	api             *api
	ready           map[types.UID]bool
	resourceVersion string
	fewest          int
	evictions       []Eviction
}

func (w *podWatch) request() *rest.Request {
	return w.api.balanced.Get().Resource("pods")
}

func (w *podWatch) list(ctx context.Context) error {
	var pods corev1.PodList
	if err := w.request().Do(ctx).Into(&pods); err != nil {
		return fmt.Errorf("listing the pods: %w", err)
	}
	w.ready, w.resourceVersion = map[types.UID]bool{}, pods.ResourceVersion
	for _, pod := range pods.Items {
		if w.noteEviction(&pod); servesWeb(&pod) {
			w.ready[pod.UID] = true
		}
	}
	w.fewest = min(w.fewest, len(w.ready))
	return nil
}

func (w *podWatch) run(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(apiInterval) {
		// An API server that started after the last event cannot replay from it. A pod takes longer to
		// become ready again than this takes to list, so a dip in between still shows.
		if err := w.follow(ctx); apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
			_ = w.list(ctx) // After a failure the next watch expires too.
		}
	}
}

func (w *podWatch) follow(ctx context.Context) error {
	stream, err := w.request().Param("watch", "true").Param("allowWatchBookmarks", "true").Param("resourceVersion", w.resourceVersion).Watch(ctx)
	if err != nil {
		return err
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		pod, ok := event.Object.(*corev1.Pod)
		if !ok {
			return apierrors.FromObject(event.Object)
		}
		w.record(event.Type, pod)
	}
	return nil
}

func (w *podWatch) record(event watch.EventType, pod *corev1.Pod) {
	w.resourceVersion = pod.ResourceVersion
	if event == watch.Bookmark {
		return
	}
	w.noteEviction(pod)
	delete(w.ready, pod.UID)
	if event != watch.Deleted && servesWeb(pod) {
		w.ready[pod.UID] = true
	}
	w.fewest = min(w.fewest, len(w.ready))
}

func servesWeb(pod *corev1.Pod) bool { return pod.Labels["app"] == "web" && podReady(pod) }

func (w *podWatch) noteEviction(pod *corev1.Pod) {
	evicted := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == "EvictionByEvictionAPI" })
	if evicted && !slices.ContainsFunc(w.evictions, func(e Eviction) bool { return e.Pod == pod.Name }) {
		w.evictions = append(w.evictions, Eviction{pod.Spec.NodeName, pod.Name, time.Now()})
	}
}
