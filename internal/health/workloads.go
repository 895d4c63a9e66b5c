package health

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/drain"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
)

// Workloads holds how many ready pods each had, by namespace/kind/name. It is plain data, since a drain and its end are different calls.
type Workloads map[string]int

// workloadPath is "" for a kind whose status is not known.
func workloadPath(name string) string {
	parts := strings.Split(name, "/")
	if len(parts) != 3 || slices.Contains(parts, "") || !slices.Contains([]string{"deployment", "statefulset", "daemonset", "replicaset"}, strings.ToLower(parts[1])) {
		return ""
	}
	return "/apis/apps/v1/namespaces/" + parts[0] + "/" + strings.ToLower(parts[1]) + "s/" + parts[2]
}

// ControllerOf names a pod's as namespace/kind/name, or is "".
func ControllerOf(pod metav1.Object) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return ""
	}
	return pod.GetNamespace() + "/" + strings.ToLower(owner.Kind) + "/" + owner.Name
}

// count returns how many pods a workload has ready, and how many it should have. Of an operator's own kind, those are the pods that exist.
func count(ctx context.Context, client *kube.Client, name string) (ready, wanted int, err error) {
	var workload struct {
		Spec   struct{ Replicas *int }
		Status struct{ ReadyReplicas, NumberReady, DesiredNumberScheduled int }
	}
	if path := workloadPath(name); path != "" {
		if found, err := cluster.Find(ctx, client, path, &workload); found || err != nil {
			return workload.Status.ReadyReplicas + workload.Status.NumberReady, ptr.Deref(workload.Spec.Replicas, workload.Status.DesiredNumberScheduled), err
		}
	}
	namespace, _, _ := strings.Cut(name, "/")
	err = kube.Each(ctx, client, "/api/v1/namespaces/"+namespace+"/pods", kube.Selector{Fields: "status.phase!=Succeeded,status.phase!=Failed"}, func(pod corev1.Pod) {
		if ControllerOf(&pod) == name && pod.DeletionTimestamp == nil {
			if wanted++; drain.PodReady(&pod) {
				ready++
			}
		}
	})
	return ready, wanted, err
}

// Record adds the watched workloads, and those of the pods that are about to be evicted.
func (w Workloads) Record(ctx context.Context, client *kube.Client, rules Rules, evicted []corev1.Pod) error {
	names := slices.Clone(rules.Watch)
	for _, pod := range evicted {
		if name := ControllerOf(&pod); name != "" && drain.PodReady(&pod) && !crashesAtTimes(&pod) && pod.Spec.RestartPolicy == corev1.RestartPolicyAlways && !rules.Waives(pod.Namespace+"/"+pod.Name) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		if _, known := w[name]; known || rules.Waives("workloads") {
			continue
		}
		ready, _, err := count(ctx, client, name)
		if err != nil {
			return fmt.Errorf("count the ready pods of %s: %w", name, err)
		}
		w[name] = ready
	}
	return nil
}

// KeepWorkloads requires each to have as many ready pods again, unless it has been scaled down.
func (g *Gate) KeepWorkloads(client *kube.Client, w Workloads) {
	if len(w) == 0 {
		return
	}
	check := Check{Name: "workloads", What: "workloads to have their ready pods again", Look: "kubectl get pods -A -o wide", Patience: g.Timeout, Run: func(ctx context.Context) error {
		for _, name := range slices.Sorted(maps.Keys(w)) {
			if ready, wanted, err := count(ctx, client, name); err != nil || ready < min(w[name], wanted) {
				return errors.Join(err, fmt.Errorf("%s has %d ready pods, and had %d before", name, ready, w[name]))
			}
		}
		return nil
	}}
	g.record(func() []Check { return []Check{check} })
}

// Absent names the watched workloads that the cluster lacks.
func (r Rules) Absent(ctx context.Context, client *kube.Client) (absent []string, err error) {
	for _, name := range r.Watch {
		found, err := cluster.Find(ctx, client, workloadPath(name), nil)
		if err != nil {
			return nil, err
		}
		if !found {
			absent = append(absent, name)
		}
	}
	return absent, nil
}
