package preflight

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/cluster/drain"
	"github.com/kuberefit/kuberefit/internal/health"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// checkPods reads all of the cluster's once: to list those that are not ready, and to rehearse the drains.
func (c Cluster) checkPods(ctx context.Context, found *findings) error {
	rehearsal, err := c.newDrains(ctx)
	if err != nil {
		return err
	}
	var unready []string
	err = c.Client.EachPod(ctx, func(pod *corev1.Pod) {
		if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			return
		}
		// A static pod's mirror lags, and those that matter have checks of their own.
		if rehearsal.add(pod); !drain.PodReady(pod) && pod.DeletionTimestamp == nil && pod.Annotations[corev1.MirrorPodAnnotationKey] == "" {
			unready = append(unready, pod.Namespace+"/"+pod.Name)
		}
	})
	if err != nil {
		return err
	}
	if len(unready) > 0 {
		found.warn(plan.BrokenCheck, "", "these pods are not ready, and the run does not wait for them: %s", some(unready))
	}
	_, unavailable, err := health.AggregatedAPIs(ctx, c.Client)
	if len(unavailable) > 0 {
		found.warn(plan.BrokenCheck, "", "these aggregated APIs are unavailable, and the run does not wait for them: %s", some(unavailable))
	}
	if err != nil {
		return err
	}
	return rehearsal.judge(ctx, found)
}

func (c Cluster) checkWatched(ctx context.Context, found *findings) error {
	absent, err := c.Health.Absent(ctx, c.Client)
	if len(absent) > 0 {
		found.refuse(plan.VariableCheck, "", "refit_health_watch names what the cluster does not have: %s; correct it", some(absent))
	}
	return err
}

// some keeps a list short enough for one line.
func some(names []string) string {
	const most = 8
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
