// Package draintest sets up a node and its pods on a real API server. No kubelet or disruption
// controller runs there, so this package fakes the writes that they would make.
package draintest

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/kubetest"
)

// PodGraceSeconds is every pod's own grace period.
const PodGraceSeconds = 77

// Fake is a Ready node, and a namespace of the same name for its pods.
type Fake struct {
	*kubetest.Server
	Name string
	t    *testing.T
}

// New adds a node and its namespace to the test package's API server.
func New(t *testing.T) *Fake {
	t.Helper()
	f := &Fake{Server: kubetest.Start(t), Name: "drain-" + rand.String(8), t: t}
	// The server records who writes which field only for objects that had a field to begin with, as real nodes do.
	meta := metav1.ObjectMeta{Name: f.Name, Labels: map[string]string{corev1.LabelHostname: f.Name}}
	require.NoError(t, f.Client.Create(t.Context(), "/api/v1/namespaces", corev1.Namespace{ObjectMeta: meta}, nil))
	require.NoError(t, f.Client.Create(t.Context(), "/api/v1/nodes", corev1.Node{ObjectMeta: meta}, nil))
	f.SetReady(corev1.ConditionTrue)
	return f
}

// Node reads the node.
func (f *Fake) Node() *corev1.Node {
	var node corev1.Node
	require.NoError(f.t, f.Client.Get(f.t.Context(), "/api/v1/nodes/"+f.Name, &node))
	return &node
}

// SetReady reports the node's Ready condition, as its kubelet would.
func (f *Fake) SetReady(status corev1.ConditionStatus) {
	f.setStatus("/api/v1/nodes/"+f.Name, map[string]any{"conditions": []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, Message: "says the fake kubelet"}}})
}

// OperatorCordons makes the write of "kubectl cordon", or of "kubectl uncordon".
func (f *Fake) OperatorCordons(cordon bool) {
	patch := map[bool]string{true: `{"spec":{"unschedulable":true}}`, false: `{"spec":{"unschedulable":null}}`}[cordon]
	request, err := http.NewRequest(http.MethodPatch, f.Client.Server()+"/api/v1/nodes/"+f.Name+"?fieldManager=kubectl", strings.NewReader(patch))
	require.NoError(f.t, err)
	request.Header.Set("Content-Type", string(types.StrategicMergePatchType))
	transport, err := f.Client.Transport()
	require.NoError(f.t, err)
	response, err := transport.RoundTrip(request)
	require.NoError(f.t, err)
	require.NoError(f.t, response.Body.Close())
	require.Equal(f.t, http.StatusOK, response.StatusCode)
}

// AddPod starts a Ready pod on the node with the label app=<name>, and returns its namespace/name.
func (f *Fake) AddPod(name string, edits ...func(*corev1.Pod)) string {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}},
		Spec: corev1.PodSpec{
			NodeName: f.Name, TerminationGracePeriodSeconds: new(int64(PodGraceSeconds)),
			Containers: []corev1.Container{{Name: "main", Image: "image.invalid/main"}},
		},
	}
	for _, edit := range edits {
		edit(pod)
	}
	require.NoError(f.t, f.Client.Create(f.t.Context(), f.podsPath(), pod, nil))
	f.setStatus(f.podsPath()+"/"+name, corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}})
	return f.Name + "/" + name
}

// Pods returns the namespace's pods by name.
func (f *Fake) Pods() map[string]corev1.Pod {
	pods, err := kube.List[corev1.Pod](f.t.Context(), f.Client, f.podsPath(), kube.Selector{})
	require.NoError(f.t, err)
	byName := map[string]corev1.Pod{}
	for _, pod := range pods {
		byName[pod.Name] = pod
	}
	return byName
}

// AwaitTerminating returns a pod once it has been told to end.
func (f *Fake) AwaitTerminating(name string) (pod corev1.Pod) {
	require.NoError(f.t, await.Until(f.t.Context(), time.Minute, name+" to be evicted", func(context.Context) error {
		if pod = f.Pods()[name]; pod.DeletionTimestamp == nil {
			return errors.New("it is not terminating")
		}
		return nil
	}))
	return pod
}

// EndPod confirms that a pod's containers have stopped, as the kubelet would.
func (f *Fake) EndPod(name string) {
	require.NoError(f.t, f.Client.Delete(f.t.Context(), f.podsPath()+"/"+name, metav1.NewDeleteOptions(0)))
}

// RunKubelet ends every terminating pod until the test is over.
func (f *Fake) RunKubelet() {
	ctx := f.t.Context()
	go func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			// What fails is tried again in the next round.
			pods, _ := kube.List[corev1.Pod](ctx, f.Client, f.podsPath(), kube.Selector{})
			for _, pod := range pods {
				if pod.DeletionTimestamp != nil {
					_ = f.Client.Delete(ctx, f.podsPath()+"/"+pod.Name, &metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
				}
			}
		}
	}()
}

// AddBudget covers the pods labelled app=<app> with a budget that allows no disruption.
func (f *Fake) AddBudget(name, app string) {
	require.NoError(f.t, f.Client.Create(f.t.Context(), f.budgetsPath(), policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
	}, nil))
	f.Allow(name, 0)
}

// Allow sets the disruptions that a budget allows, as the disruption controller would.
func (f *Fake) Allow(budget string, disruptions int32) {
	f.setStatus(f.budgetsPath()+"/"+budget, policyv1.PodDisruptionBudgetStatus{
		ObservedGeneration: 1, DisruptionsAllowed: disruptions, DesiredHealthy: 1, CurrentHealthy: 1 + disruptions, ExpectedPods: 1 + disruptions,
	})
}

func (f *Fake) setStatus(path string, status any) {
	require.NoError(f.t, f.Client.Patch(f.t.Context(), path+"/status", types.MergePatchType, map[string]any{"status": status}, nil))
}

func (f *Fake) podsPath() string { return "/api/v1/namespaces/" + f.Name + "/pods" }

func (f *Fake) budgetsPath() string {
	return "/apis/policy/v1/namespaces/" + f.Name + "/poddisruptionbudgets"
}
