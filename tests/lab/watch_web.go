package lab

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// webWatch follows the workload's pods. When an API server goes, it resumes on another from the last event it saw.
type webWatch struct {
	api             *api
	ready           map[types.UID]bool
	resourceVersion string
	fewest          int
}

func (w *webWatch) request() *rest.Request {
	return w.api.balanced.Get().Namespace("default").Resource("pods").Param("labelSelector", "app=web")
}

func (w *webWatch) list(ctx context.Context) error {
	var pods corev1.PodList
	if err := w.request().Do(ctx).Into(&pods); err != nil {
		return fmt.Errorf("listing the web pods: %w", err)
	}
	w.ready, w.resourceVersion = map[types.UID]bool{}, pods.ResourceVersion
	for _, pod := range pods.Items {
		if podReady(&pod) {
			w.ready[pod.UID] = true
		}
	}
	w.fewest = min(w.fewest, len(w.ready))
	return nil
}

func (w *webWatch) run(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(apiInterval) {
		// An API server that started after the last event cannot replay from it. A pod takes longer to
		// become ready again than this takes to list, so a dip in between still shows.
		if err := w.follow(ctx); apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
			_ = w.list(ctx) // After a failure the next watch expires too.
		}
	}
}

func (w *webWatch) follow(ctx context.Context) error {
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

func (w *webWatch) record(event watch.EventType, pod *corev1.Pod) {
	w.resourceVersion = pod.ResourceVersion
	if event == watch.Bookmark {
		return
	}
	delete(w.ready, pod.UID)
	if event != watch.Deleted && podReady(pod) {
		w.ready[pod.UID] = true
	}
	w.fewest = min(w.fewest, len(w.ready))
}
