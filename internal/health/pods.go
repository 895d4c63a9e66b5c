package health

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/cluster/drain"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
)

const (
	// So many restarts are a crash loop: during the change, or before it if the last one is within crashMemory.
	crashLoop   = 3
	crashMemory = 10 * time.Minute
	// A container that the change has restarted must run this long.
	steadyTime = 5 * time.Second
)

// KeepPods requires the pods that are ready on the node now to be so afterwards.
func (g *Gate) KeepPods(ctx context.Context, client *kube.Client) {
	g.record(func() []Check { return g.pods(ctx, client) })
}

func podsOn(ctx context.Context, client *kube.Client, node string) ([]corev1.Pod, error) {
	return kube.List[corev1.Pod](ctx, client, "/api/v1/pods", kube.Selector{Fields: "spec.nodeName=" + node})
}

func (g *Gate) pods(ctx context.Context, client *kube.Client) []Check {
	var before []corev1.Pod
	check := g.podsCheck(client, nil, time.Time{})
	check.Run = func(ctx context.Context) (err error) {
		before, err = podsOn(ctx, client, g.Node)
		return err
	}
	if !g.works(ctx, check, recordPatience) {
		return nil
	}
	g.ready = slices.DeleteFunc(before, func(pod corev1.Pod) bool {
		// A static pod's mirror lags, so the runtime is asked about those.
		return pod.Annotations[corev1.MirrorPodAnnotationKey] != "" || !drain.PodReady(&pod) || crashesAtTimes(&pod) || g.Waives(pod.Namespace+"/"+pod.Name)
	})
	return []Check{g.podsCheck(client, g.ready, time.Time{})}
}

// podsCheck believes no status from before since.
func (g *Gate) podsCheck(client *kube.Client, before []corev1.Pod, since time.Time) Check {
	check := Check{Name: "pods", What: "the pods on " + g.Node + " to be ready", Look: "kubectl get pods -A --field-selector spec.nodeName=" + g.Node, Patience: g.Timeout}
	check.Run = func(ctx context.Context) error {
		now, err := podsOn(ctx, client, g.Node)
		if err != nil {
			return err
		}
		var problems []string
		hopeless := false
		for _, earlier := range before {
			if problem, final := regression(&earlier, now, since); problem != "" {
				problems, hopeless = append(problems, earlier.Namespace+"/"+earlier.Name+" "+problem), hopeless || final
			}
		}
		if err = errors.New(strings.Join(problems, "; ")); hopeless {
			return await.Abort(err)
		} else if len(problems) > 0 {
			return err
		}
		return nil
	}
	return check
}

func restarts(pod *corev1.Pod) (most int32) {
	for _, status := range pod.Status.ContainerStatuses {
		most = max(most, status.RestartCount)
	}
	return most
}

func crashesAtTimes(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		last := status.LastTerminationState.Terminated
		return status.RestartCount >= crashLoop && last != nil && time.Since(last.FinishedAt.Time) < crashMemory && last.FinishedAt.Sub(last.StartedAt.Time) < crashMemory
	})
}

// regression says what is wrong with a pod, or with its successor if it is a DaemonSet's. One that someone has deleted is no concern of ours.
func regression(earlier *corev1.Pod, now []corev1.Pod, since time.Time) (problem string, final bool) {
	owner := metav1.GetControllerOf(earlier)
	at := slices.IndexFunc(now, func(pod corev1.Pod) bool {
		heir := metav1.GetControllerOf(&pod)
		return pod.DeletionTimestamp == nil && (pod.UID == earlier.UID || !drain.Movable(earlier) && heir != nil && heir.UID == owner.UID)
	})
	if at < 0 {
		return "", false
	}
	pod, restarted := &now[at], restarts(&now[at])
	if pod.UID == earlier.UID {
		restarted -= restarts(earlier)
	}
	switch status := pod.Status; {
	// A graceful shutdown ends pods, and their controllers replace them.
	case status.Phase == corev1.PodFailed && !since.IsZero():
		return "has not been replaced since the shutdown", false
	case status.Phase == corev1.PodFailed && status.Reason != "":
		return fmt.Sprintf("was ended by the kubelet (%s: %s)", status.Reason, status.Message), true
	case pod.Spec.RestartPolicy != corev1.RestartPolicyAlways: // Its work may be over.
	case !drain.PodReady(pod) && restarted >= crashLoop:
		return "keeps exiting", true
	case !drain.PodReady(pod):
		return "is not ready" + waitingReason(pod), false
	case slices.ContainsFunc(status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.State.Running != nil && c.State.Running.StartedAt.Time.Before(since)
	}):
		return "has not started since the boot", false
	case restarted > 0 && slices.ContainsFunc(status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.State.Running == nil || time.Since(c.State.Running.StartedAt.Time) < steadyTime
	}):
		return "has only just restarted", false
	}
	return "", false
}

func waitingReason(pod *corev1.Pod) string {
	for _, status := range pod.Status.ContainerStatuses {
		if waiting := status.State.Waiting; waiting != nil {
			return " (" + waiting.Reason + ")"
		}
	}
	return ""
}
