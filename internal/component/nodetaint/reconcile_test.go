package nodetaint

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/kubetest"
	"github.com/kuberefit/kuberefit/pkg/taint"
)

const (
	// The API server gives this to every new Node, so it serves as another controller's taint.
	notReady = "node.kubernetes.io/not-ready:NoSchedule"
	role     = "node-role.kubernetes.io/control-plane:NoSchedule"
)

type testNode struct {
	t      *testing.T
	client *kube.Client
	name   string
}

func newNode(t *testing.T, annotation string, taints ...corev1.Taint) testNode {
	n := testNode{t, kubetest.Start(t).Client, "node-" + rand.String(8)}
	node := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.name, Annotations: map[string]string{"other": "kept"}}, Spec: corev1.NodeSpec{Taints: taints}}
	if annotation != "" {
		node.Annotations[ownedAnnotation] = annotation
	}
	require.NoError(t, n.client.Create(t.Context(), "/api/v1/nodes", node, nil))
	return n
}

func (n testNode) get() (node corev1.Node) {
	require.NoError(n.t, n.client.Get(n.t.Context(), nodePath(n.name), &node))
	return node
}

func (n testNode) reconcile(request taint.Request) Outcome {
	outcome, err := Reconcile(n.t.Context(), n.client, n.name, request)
	require.NoError(n.t, err)
	return outcome
}

// viaFaultyProxy passes requests to the real server, and lets onPatch interfere with writes.
func (n testNode) viaFaultyProxy(onPatch func(w http.ResponseWriter, forward func(http.ResponseWriter))) testNode {
	target, err := url.Parse(n.client.Server())
	require.NoError(n.t, err)
	forwarder := httputil.NewSingleHostReverseProxy(target)
	forwarder.Transport, err = n.client.Transport()
	require.NoError(n.t, err)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPatch {
			onPatch(w, func(w http.ResponseWriter) { forwarder.ServeHTTP(w, r) })
		} else {
			forwarder.ServeHTTP(w, r)
		}
	}))
	n.t.Cleanup(proxy.Close)
	n.client, err = kube.ForConfig(&rest.Config{Host: proxy.URL})
	require.NoError(n.t, err)
	return n
}

func set(keys ...string) (edits []taint.Edit) {
	for _, key := range keys {
		edits = append(edits, taint.Edit{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
	return edits
}

func TestSetAdoptAndPrune(t *testing.T) {
	node := newNode(t, "", corev1.Taint{Key: "old", Effect: corev1.TaintEffectNoSchedule})
	untouched := node.get()
	assert.False(t, node.reconcile(taint.Request{Edits: set("old")}).Changed)
	preview, err := Preview(t.Context(), node.client, node.name, taint.Request{Edits: set("new")})
	require.NoError(t, err)
	assert.Equal(t, untouched, node.get())

	assert.Equal(t, preview, node.reconcile(taint.Request{Edits: set("new")}))
	assert.JSONEq(t, `{"version":1,"taints":["new:NoSchedule"]}`, node.get().Annotations[ownedAnnotation])

	both := taint.Request{Edits: set("old", "new"), Prune: true}
	assert.True(t, node.reconcile(both).Changed, "adopting old")
	adopted := node.get()
	assert.False(t, node.reconcile(both).Changed)
	assert.Equal(t, adopted, node.get())

	assert.True(t, node.reconcile(taint.Request{Prune: true}).Changed)
	assert.Equal(t, []string{notReady}, Specs(node.get().Spec.Taints))
	assert.Equal(t, map[string]string{"other": "kept"}, node.get().Annotations)

	node.reconcile(taint.Request{Edits: []taint.Edit{{Key: corev1.TaintNodeNotReady, Remove: true}}})
	assert.Empty(t, node.get().Spec.Taints)
}

func TestLegacyTaintIsMigratedInOneWriteDespiteAConflict(t *testing.T) {
	node := newNode(t, "", corev1.Taint{Key: "node-role.kubernetes.io/master", Effect: corev1.TaintEffectNoSchedule})
	var writes atomic.Int32
	node.viaFaultyProxy(func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
		if writes.Add(1) == 1 {
			rival := []map[string]any{{"op": "add", "path": "/spec/taints/-", "value": corev1.Taint{Key: "rival", Effect: corev1.TaintEffectNoExecute}}}
			assert.NoError(t, node.client.Patch(t.Context(), nodePath(node.name), types.JSONPatchType, rival, nil))
		}
		forward(w)
	}).reconcile(taint.Request{ControlPlane: new(true)})

	assert.EqualValues(t, 2, writes.Load(), "one refused, one accepted")
	assert.Equal(t, []string{notReady, "rival:NoExecute", role}, Specs(node.get().Spec.Taints))
}

func TestAWriteWhoseAnswerIsLostCountsAsAChange(t *testing.T) {
	outcome := newNode(t, "").viaFaultyProxy(func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
		forward(httptest.NewRecorder())
		w.WriteHeader(http.StatusBadGateway)
	}).reconcile(taint.Request{Edits: set("a")})

	assert.True(t, outcome.Changed)
	assert.Equal(t, []string{notReady}, Specs(outcome.Before.Taints))
	assert.Equal(t, []string{notReady, "a:NoSchedule"}, Specs(outcome.After.Taints))
}

func TestConcurrentWritersLoseNothing(t *testing.T) {
	node := newNode(t, "")
	var want []string
	var writers sync.WaitGroup
	for i := range 8 {
		key := fmt.Sprint("writer", i)
		want = append(want, key+":NoSchedule")
		writers.Go(func() {
			_, err := Reconcile(t.Context(), node.client, node.name, taint.Request{Edits: set(key)})
			assert.NoError(t, err)
		})
	}
	writers.Wait()
	assert.ElementsMatch(t, append(want, notReady), Specs(node.get().Spec.Taints))
	owned, err := decodeOwned(node.get().Annotations[ownedAnnotation])
	require.NoError(t, err)
	assert.ElementsMatch(t, want, Specs(owned))
}

func TestErrorsNameTheCause(t *testing.T) {
	client := kubetest.Start(t).Client
	for name, want := range map[string]string{
		"absent":  "the cluster has no node",
		"../pods": "cannot be the name of a node",
		newNode(t, `{"version":2,"taints":{}}`).name:      "from a newer kuberefit",
		newNode(t, `a:NoSchedule`).name:                   "is damaged",
		newNode(t, `{"version":1,"taints":["a b"]}`).name: "is damaged",
	} {
		outcome, err := Reconcile(t.Context(), client, name, taint.Request{Edits: set("a")})
		assert.ErrorContains(t, err, want)
		assert.False(t, outcome.Changed)
	}
}
