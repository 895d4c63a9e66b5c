package drain

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
)

// answer is what the API server said to the removal of a pod. The zero value means that the pod had already gone.
type answer struct {
	accepted bool
	refusal  string
	// hopeless says that asking again cannot help.
	hopeless bool
}

// remove evicts or deletes this very pod, never a successor of the same name.
func (n Node) remove(ctx context.Context, pod *corev1.Pod, policy Policy) (answer, error) {
	path := "/api/v1/namespaces/" + pod.Namespace + "/pods/" + pod.Name
	options := &metav1.DeleteOptions{GracePeriodSeconds: policy.GraceSeconds, Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
	var result answer
	err := kube.Retry(ctx, func(ctx context.Context) (err error) {
		if policy.Delete {
			err = n.Client.Delete(ctx, path, options)
		} else {
			err = n.Client.Create(ctx, path+"/eviction", policyv1.Eviction{
				TypeMeta:      metav1.TypeMeta{APIVersion: policyv1.SchemeGroupVersion.String(), Kind: "Eviction"},
				ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
				DeleteOptions: options,
			}, nil)
		}
		result, err = n.interpret(ctx, pod, err)
		return err
	})
	if err != nil {
		return answer{}, fmt.Errorf("remove pod %s: %w", podName(pod), err)
	}
	return result, nil
}

// interpret tells the errors that are answers about the pod from those that are failures of the request.
func (n Node) interpret(ctx context.Context, pod *corev1.Pod, err error) (answer, error) {
	if err == nil || apierrors.IsNotFound(err) {
		return answer{accepted: err == nil}, nil
	}
	budget, hasBudget := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause)
	switch {
	case hasBudget:
		return answer{refusal: budget.Message + ", so it allows no eviction now"}, nil
	// The server gives this 500 no reason or cause.
	case strings.Contains(err.Error(), "more than one PodDisruptionBudget"):
		return n.underSeveralBudgets(ctx, pod), nil
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return answer{refusal: "its namespace is being deleted"}, nil
	// Operators that move their pods themselves refuse evictions through a webhook meanwhile.
	case apierrors.IsConflict(err), apierrors.IsTooManyRequests(err), strings.Contains(err.Error(), "denied the request"):
		return answer{refusal: err.Error()}, nil
	}
	return answer{}, err
}

// underSeveralBudgets is final, unless an operator may take its own away.
func (n Node) underSeveralBudgets(ctx context.Context, pod *corev1.Pod) answer {
	budgets := Budgets{}
	_ = budgets.Read(ctx, n.Client, pod.Namespace) // They only improve the message.
	var names []string
	result := answer{hopeless: true}
	for _, budget := range budgets.Covering(pod) {
		names, result.hopeless = append(names, budget.Name), result.hopeless && !budget.Lifted
	}
	if result.refusal = "more than one disruption budget covers it (" + strings.Join(names, ", ") + ")"; result.hopeless {
		result.refusal += ", so it can never be evicted"
	}
	return result
}
