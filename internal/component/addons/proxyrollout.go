package addons

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/drain"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/health"
	"github.com/kuberefit/kuberefit/internal/host/command"
	"github.com/kuberefit/kuberefit/pkg/config"
)

const (
	// strategyAnnotation holds the DaemonSet's own update strategy while a rollout has put another in its place.
	strategyAnnotation  = "kuberefit.io/update-strategy"
	strategyFormat      = 1
	restartedAnnotation = "kubectl.kubernetes.io/restartedAt"
	// A rollout that has not moved for this long looks for nodes that have died.
	stallTime = 3 * time.Second
)

// savedStrategy is that annotation's value. It is a stored format.
type savedStrategy struct {
	Format   int                            `json:"version"`
	Strategy appsv1.DaemonSetUpdateStrategy `json:"strategy"`
}

// proxyRollout replaces one pod, holds that to the gate, and then has the DaemonSet's controller replace the rest.
type proxyRollout struct {
	*Manager
	own savedStrategy
	// dead names the nodes that are not Ready, and broken those others whose pod was not ready beforehand.
	dead, broken []string
	// earlier is the template from before the rollout.
	earlier corev1.PodTemplateSpec
}

func (m *Manager) newRollout(ctx context.Context) (r *proxyRollout, err error) {
	var live appsv1.DaemonSet
	if _, err := cluster.Find(ctx, m.Client, proxyPath, &live); err != nil {
		return nil, err
	}
	r = &proxyRollout{Manager: m, own: savedStrategy{strategyFormat, live.Spec.UpdateStrategy}, earlier: live.Spec.Template}
	if text := live.Annotations[strategyAnnotation]; text != "" {
		if r.own = (savedStrategy{}); json.Unmarshal([]byte(text), &r.own) != nil || r.own.Format != strategyFormat {
			return nil, fmt.Errorf("kube-proxy's annotation %s is damaged or from a newer kuberefit; use that release, or correct the annotation", strategyAnnotation)
		}
	}
	r.dead, r.broken, err = m.proxyOutages(ctx)
	return r, err
}

func (m *Manager) proxyOutages(ctx context.Context) (dead, broken []string, err error) {
	pods, err := kube.List[corev1.Pod](ctx, m.Client, podsPath, kube.Selector{Labels: proxyLabel})
	for _, pod := range pods {
		var node corev1.Node
		switch {
		case drain.PodReady(&pod) || pod.Spec.NodeName == "":
		case m.Client.Get(ctx, "/api/v1/nodes/"+pod.Spec.NodeName, &node) == nil && !drain.NodeReady(&node):
			dead = append(dead, pod.Spec.NodeName)
		default:
			broken = append(broken, pod.Spec.NodeName)
		}
	}
	return dead, broken, err
}

// forward leaves the settings alone if they are nil, and the image if it is "".
func (r *proxyRollout) forward(ctx context.Context, settings *config.Document, image string, restart bool) error {
	var template map[string]any
	if image != "" {
		template = map[string]any{"spec": withImage(image)}
	} else if restart {
		template = map[string]any{"metadata": restartedAt(time.Now().Format(time.RFC3339Nano))}
	}
	err := r.run(ctx, settings, template, r.Gate)
	if err == nil && len(r.dead) > 0 {
		r.Warn("These nodes are not Ready, and were left out of kube-proxy's rollout. Their pods are replaced when they are back: %s", strings.Join(r.dead, ", "))
	}
	return err
}

// back restores the template, so that the pods which have not been replaced stay.
func (r *proxyRollout) back(ctx context.Context, settings *config.Document) error {
	var at any
	if text, restarted := r.earlier.Annotations[restartedAnnotation]; restarted {
		at = text
	}
	return r.run(ctx, settings, map[string]any{"metadata": restartedAt(at), "spec": withImage(imageOf(r.earlier.Spec, KubeProxy))}, nil)
}

func restartedAt(at any) map[string]any {
	return map[string]any{"annotations": map[string]any{restartedAnnotation: at}}
}

func withImage(image string) map[string]any {
	return map[string]any{"containers": []any{map[string]string{"name": KubeProxy, "image": image}}}
}

func (r *proxyRollout) run(ctx context.Context, settings *config.Document, template map[string]any, gate *health.Gate) error {
	if settings != nil {
		if err := r.patch(ctx, map[string]any{restartAnnotation: restartPending}, nil); err != nil {
			return err
		}
		if err := cluster.ProxyConfig.Write(ctx, r.Client, settings); err != nil {
			return err
		}
	}
	annotations, spec := map[string]any{restartAnnotation: nil}, map[string]any{}
	if template != nil {
		spec["template"] = template
	}
	// With a strategy of OnDelete, the operator replaces the pods.
	steers := r.Timeout > 0 && r.own.Strategy.RollingUpdate != nil
	if steers {
		saved, _ := json.Marshal(r.own) // It came from JSON.
		annotations[strategyAnnotation], spec["updateStrategy"] = string(saved), map[string]any{"type": appsv1.OnDeleteDaemonSetStrategyType, "rollingUpdate": nil}
	}
	if err := r.patch(ctx, annotations, spec); err != nil || !steers {
		return err
	}
	if err := r.replaceFirst(ctx, gate); err != nil {
		return err
	}
	if err := r.replaceRest(ctx); err != nil {
		return err
	}
	return r.patch(ctx, map[string]any{strategyAnnotation: nil}, map[string]any{"updateStrategy": r.own.Strategy})
}

func (r *proxyRollout) patch(ctx context.Context, annotations, spec map[string]any) error {
	patch := map[string]any{"metadata": map[string]any{"annotations": annotations}}
	if spec != nil {
		patch["spec"] = spec
	}
	return cluster.Merge(ctx, r.Client, proxyPath, patch)
}

func isCurrent(pod *corev1.Pod, live *appsv1.DaemonSet) bool {
	return pod.Labels["pod-template-generation"] == live.Annotations[appsv1.DeprecatedTemplateGeneration]
}

// replaceFirst takes this node's, since the gate's probes are here.
func (r *proxyRollout) replaceFirst(ctx context.Context, gate *health.Gate) error {
	var live appsv1.DaemonSet
	replaced := false
	err := await.Until(ctx, r.Timeout, "the new kube-proxy on "+r.Node+" to be ready", func(ctx context.Context) error {
		pods, err := kube.List[corev1.Pod](ctx, r.Client, podsPath, kube.Selector{Labels: proxyLabel, Fields: "spec.nodeName=" + r.Node})
		switch err = errors.Join(err, r.Client.Get(ctx, proxyPath, &live)); {
		case err != nil || len(pods) == 0 && !replaced || slices.Contains(r.broken, r.Node):
			return err
		case live.Status.ObservedGeneration < live.Generation || len(pods) == 0:
			return errors.New("the controller manager has not created the pod")
		case pods[0].DeletionTimestamp != nil:
			return errors.New("the kubelet has not removed the earlier pod yet")
		case !isCurrent(&pods[0], &live) && !replaced:
			err = r.Client.Delete(ctx, podsPath+"/"+pods[0].Name, nil)
			replaced = err == nil
			return errors.Join(err, errors.New("the earlier pod is still there"))
		case !drain.PodReady(&pods[0]):
			return errors.Join(r.findCrash(ctx, &live), errors.New("its pod is not ready; see `kubectl -n kube-system get pods -o wide`"))
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := gate.Require(ctx); err != nil {
		return errors.Join(err, r.findCrash(ctx, &live))
	}
	return nil
}

// replaceRest allows one more pod to be unavailable for each that will not come back, which would otherwise stall the rollout.
func (r *proxyRollout) replaceRest(ctx context.Context) error {
	excused, last, moved := -1, progress{}, time.Now()
	return r.awaitRollout(ctx, KubeProxy, func(ctx context.Context) (progress, error) {
		var live appsv1.DaemonSet
		err := r.Client.Get(ctx, proxyPath, &live)
		if now := proxyProgress(&live, len(r.dead), len(r.broken)); now != last {
			last, moved = now, time.Now()
		} else if err == nil && time.Since(moved) > stallTime {
			moved = time.Now()
			r.dead, _, err = r.proxyOutages(ctx)
		}
		if err == nil && live.Status.NumberUnavailable > 0 {
			err = r.findCrash(ctx, &live)
		}
		if err != nil || excused == len(r.dead)+len(r.broken) {
			return last, err
		}
		strategy := r.own.Strategy.DeepCopy()
		allowed, _ := intstr.GetScaledValueFromIntOrPercent(strategy.RollingUpdate.MaxUnavailable, int(live.Status.DesiredNumberScheduled), true) // The server has validated it.
		if allowed > 0 {
			strategy.RollingUpdate.MaxUnavailable = new(intstr.FromInt(allowed + len(r.dead) + len(r.broken)))
		}
		if err = r.patch(ctx, map[string]any{}, map[string]any{"updateStrategy": strategy}); err == nil {
			excused = len(r.dead) + len(r.broken)
		}
		return progress{}, err
	})
}

// findCrash ends a wait when a pod of the present revision has exited twice, where the one before it was ready.
func (r *proxyRollout) findCrash(ctx context.Context, live *appsv1.DaemonSet) error {
	const crashLimit = 2
	pods, err := kube.List[corev1.Pod](ctx, r.Client, podsPath, kube.Selector{Labels: proxyLabel + ",pod-template-generation=" + live.Annotations[appsv1.DeprecatedTemplateGeneration]})
	for _, pod := range pods {
		for _, status := range pod.Status.ContainerStatuses {
			if status.RestartCount >= crashLimit && !status.Ready && !slices.Contains(r.broken, pod.Spec.NodeName) {
				log, _ := r.Client.Text(ctx, podsPath+"/"+pod.Name+"/log") // The crash is the news either way.
				return await.Abort(fmt.Errorf("kube-proxy on %s keeps exiting: %s", pod.Spec.NodeName, command.Evidence(string(log), 3)))
			}
		}
	}
	return err
}

// proxyProgress does not wait for the pods of so many dead nodes, nor for so many others to be ready.
func proxyProgress(d *appsv1.DaemonSet, dead, broken int) progress {
	status := d.Status
	if d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		return progress{settled: true}
	}
	total := status.DesiredNumberScheduled - int32(dead)
	return progress{
		done: max(0, status.UpdatedNumberScheduled-max(0, status.NumberUnavailable-int32(dead+broken))), total: total,
		settled: status.ObservedGeneration >= d.Generation && status.UpdatedNumberScheduled >= total,
	}
}
