package drain

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/kuberefit/kuberefit/internal/cluster/drain/draintest"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
)

func setUp(t *testing.T) (*draintest.Fake, Node) {
	t.Parallel()
	fake := draintest.New(t)
	return fake, Node{Client: fake.Client, Name: fake.Name}
}

// intercepted returns the node behind a proxy. The handler calls forward to let a request reach the API server.
func intercepted(t *testing.T, node Node, handle func(w http.ResponseWriter, r *http.Request, forward http.HandlerFunc)) Node {
	address, err := url.Parse(node.Client.Server())
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.Transport, err = node.Client.Transport()
	require.NoError(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, proxy.ServeHTTP) }))
	t.Cleanup(server.Close)
	node.Client, err = kube.ForConfig(&rest.Config{Host: server.URL})
	require.NoError(t, err)
	return node
}

func TestCordonAndReleaseAreOneWriteEach(t *testing.T) {
	fake, node := setUp(t)
	writes := make(chan struct{}, 10)
	node = intercepted(t, node, func(w http.ResponseWriter, r *http.Request, forward http.HandlerFunc) {
		if r.Method != http.MethodGet {
			writes <- struct{}{}
		}
		forward(w, r)
	})
	for _, want := range []Change{{After: ourCordon}, {ourCordon, ourCordon}} {
		change, err := node.Cordon(t.Context(), false)
		require.NoError(t, err)
		assert.Equal(t, want, change)
		assert.Len(t, writes, 1)
	}
	assert.True(t, CordonedByUs(fake.Node()))
	var written map[string]any
	require.NoError(t, json.Unmarshal([]byte(fake.Node().Annotations[CordonAnnotation]), &written))
	assert.EqualValues(t, 1, written["version"])
	assert.Regexp(t, `^2\d{3}-.*Z$`, written["time"])

	for _, want := range []Change{{Before: ourCordon}, {}} {
		change, err := node.Release(t.Context(), time.Minute)
		require.NoError(t, err)
		assert.Equal(t, want, change)
		assert.Len(t, writes, 2)
	}
	assert.Zero(t, stateOf(fake.Node()))
}

func TestAnOperatorsCordonStaysUnlessTakenOver(t *testing.T) {
	fake, node := setUp(t)
	fake.OperatorCordons(true)
	for _, takeOver := range []bool{false, true} {
		_, err := node.Cordon(t.Context(), takeOver)
		require.NoError(t, err)
		assert.Equal(t, State{Cordoned: true, Marked: takeOver, Ours: takeOver}, stateOf(fake.Node()))
		_, err = node.Release(t.Context(), time.Minute)
		require.NoError(t, err)
		assert.Equal(t, State{Cordoned: !takeOver}, stateOf(fake.Node()))
	}
}

func TestAnOperatorWhoWinsTheRaceKeepsTheCordon(t *testing.T) {
	fake, node := setUp(t)
	node = intercepted(t, node, func(w http.ResponseWriter, r *http.Request, forward http.HandlerFunc) {
		if r.Method == http.MethodPatch {
			fake.OperatorCordons(true)
		}
		forward(w, r)
	})
	change, err := node.Cordon(t.Context(), false)
	require.NoError(t, err)
	assert.Equal(t, change.Before, change.After)
	assert.Equal(t, State{Cordoned: true}, stateOf(fake.Node()))
}

func TestACordonWhoseAnswerIsLostCountsAsAChange(t *testing.T) {
	_, node := setUp(t)
	node = intercepted(t, node, func(w http.ResponseWriter, r *http.Request, forward http.HandlerFunc) {
		if r.Method == http.MethodPatch {
			forward(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		forward(w, r)
	})
	change, err := node.Cordon(t.Context(), false)
	require.NoError(t, err)
	assert.Equal(t, Change{After: ourCordon}, change)
}

func TestAStaleMarkIsNotOurs(t *testing.T) {
	fake, node := setUp(t)
	for _, cordonedAgain := range []bool{false, true} {
		_, err := node.Cordon(t.Context(), false)
		require.NoError(t, err)
		fake.OperatorCordons(false)
		fake.OperatorCordons(cordonedAgain)
		assert.Equal(t, State{Cordoned: cordonedAgain, Marked: true}, stateOf(fake.Node()))

		_, err = node.Release(t.Context(), time.Minute)
		require.NoError(t, err)
		assert.Equal(t, State{Cordoned: cordonedAgain}, stateOf(fake.Node()))
	}
}

func TestReleaseNeedsAReadyNode(t *testing.T) {
	fake, node := setUp(t)
	fake.SetReady(corev1.ConditionFalse)
	_, err := node.Release(t.Context(), time.Minute)
	require.NoError(t, err, "there is nothing to wait for without our cordon")

	_, err = node.Cordon(t.Context(), false)
	require.NoError(t, err)
	_, err = node.Release(t.Context(), 5*time.Second)
	assert.ErrorContains(t, err, "to be Ready: its Ready condition is False: says the fake kubelet")
	assert.True(t, CordonedByUs(fake.Node()))

	var reads atomic.Int32
	node = intercepted(t, node, func(w http.ResponseWriter, r *http.Request, forward http.HandlerFunc) {
		if reads.Add(1) == 2 {
			fake.SetReady(corev1.ConditionTrue)
		}
		forward(w, r)
	})
	_, err = node.Release(t.Context(), time.Minute)
	require.NoError(t, err)
	assert.Zero(t, stateOf(fake.Node()))
}

func TestAnUnknownNodeIsAnError(t *testing.T) {
	_, node := setUp(t)
	for name, want := range map[string]string{"absent": "no node named absent", "Node/1": "is not a node name"} {
		node.Name = name
		_, err := node.Cordon(t.Context(), false)
		assert.ErrorContains(t, err, want)
		_, err = node.Release(t.Context(), time.Hour)
		assert.ErrorContains(t, err, want)
	}
}
