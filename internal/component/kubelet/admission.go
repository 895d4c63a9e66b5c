package kubelet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	podresource "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/drain"
	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/component/labelsandtaints"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/kubeletconf"
)

// rejection says why a starting kubelet, which admits each running pod anew, would end one.
func rejection(ctx context.Context, m *controlplane.Machine, labelsAndTaints inventory.LabelsAndTaints, before, after any) (string, error) {
	const patience = 10 * time.Second
	client, err := cluster.Connect(ctx, m.Kubeconfig, min(patience, m.Timeout), m.Host.APIEndpoint)
	if err != nil {
		return "", nil // Other checks say why. The node is asked again before its kubelet is touched.
	}
	var object corev1.Node
	if found, err := cluster.Find(ctx, client, "/api/v1/nodes/"+m.Host.Name, &object); !found {
		return "", err
	}
	pods, err := drain.Node{Client: client, Name: m.Host.Name}.Pods(ctx)
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	})
	if name := overcrowded(&object, pods, before, after); name != "" {
		return fmt.Sprintf("its pods would exceed the node's allocatable %s", name), err
	}
	relabel(&object, labelsAndTaints)
	for _, pod := range pods {
		if !drain.Movable(&pod) {
			continue
		}
		if matches, _ := nodeaffinity.GetRequiredNodeAffinity(&pod).Match(&object); !matches {
			return fmt.Sprintf("the node's labels no longer match pod %s/%s", pod.Namespace, pod.Name), err
		}
		if sysctl := forbiddenSysctl(&pod, before, after); sysctl != "" {
			return fmt.Sprintf("pod %s/%s sets %s, which would no longer be allowed", pod.Namespace, pod.Name, sysctl), err
		}
	}
	return "", err
}

// relabel gives the Node the labels that it will have by the time that its kubelet restarts.
func relabel(object *corev1.Node, labelsAndTaints inventory.LabelsAndTaints) {
	update, _ := labelsandtaints.Compare(object, labelsandtaints.Request{LabelsAndTaints: labelsAndTaints, SkipTaints: true}) // The planner reports a damaged record.
	labels := map[string]string{}
	maps.Copy(labels, object.Labels)
	for _, change := range update.Labels {
		if labels[change.Path], _ = strconv.Unquote(change.After); change.After == "" {
			delete(labels, change.Path)
		}
	}
	object.Labels = labels
}

func forbiddenSysctl(pod *corev1.Pod, before, after any) string {
	if pod.Spec.SecurityContext == nil {
		return ""
	}
	for _, sysctl := range pod.Spec.SecurityContext.Sysctls {
		allows := func(settings any) bool {
			return slices.ContainsFunc(overlay.Texts(merge.At("allowedUnsafeSysctls").Get(settings)), func(pattern string) bool {
				prefix, isPattern := strings.CutSuffix(pattern, "*")
				return pattern == sysctl.Name || isPattern && strings.HasPrefix(sysctl.Name, prefix)
			})
		}
		if allows(before) && !allows(after) {
			return sysctl.Name
		}
	}
	return ""
}

// overcrowded names a resource of which the new settings leave less than the pods have.
func overcrowded(object *corev1.Node, pods []corev1.Pod, before, after any) corev1.ResourceName {
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods} {
		needed := withheld(after, name, object.Status.Capacity)
		if needed.Sub(withheld(before, name, object.Status.Capacity)); needed.Sign() <= 0 {
			continue
		}
		for _, pod := range pods {
			requests := podresource.PodRequests(&pod, podresource.PodResourcesOptions{})
			requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
			needed.Add(requests[name])
		}
		if needed.Cmp(object.Status.Allocatable[name]) > 0 {
			return name
		}
	}
	return ""
}

// withheld is what a configuration keeps from pods. Only differences between two results mean anything.
func withheld(settings any, name corev1.ResourceName, capacity corev1.ResourceList) resource.Quantity {
	const defaultMaxPods = 110
	if name != corev1.ResourcePods {
		return kubeletconf.Withheld(settings, string(name), capacity.Name(name, resource.DecimalSI).Value())
	}
	limit, _ := merge.At("maxPods").Get(settings).(float64)
	if limit == 0 {
		limit = defaultMaxPods
	}
	if perCore, _ := merge.At("podsPerCore").Get(settings).(float64); perCore > 0 {
		limit = min(limit, perCore*float64(capacity.Cpu().Value()))
	}
	return *resource.NewQuantity(-int64(limit), resource.DecimalSI)
}
