package drain

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kuberefit/kuberefit/internal/cluster/drain/draintest"
)

var (
	patient = Policy{Timeout: time.Minute}
	brief   = Policy{Timeout: 5 * time.Second}
)

// drainInBackground returns a function that waits for the drain to succeed.
func drainInBackground(t *testing.T, node Node, policies ...Policy) func() Report {
	var report Report
	done := make(chan error, 1)
	go func() {
		var err error
		report, err = node.Drain(t.Context(), "", policies...)
		done <- err
	}()
	return func() Report {
		require.NoError(t, <-done)
		return report
	}
}

func isEviction(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/eviction") }

func TestDrainTakesOnlyWhatCanMove(t *testing.T) {
	fake, node := setUp(t)
	fake.RunKubelet()
	bare := fake.AddPod("bare")
	scratch := fake.AddPod("scratch", func(p *corev1.Pod) { p.Spec.Volumes = []corev1.Volume{{Name: "empty"}} })
	fake.AddPod("elsewhere", func(p *corev1.Pod) { p.Spec.NodeName = "another" })
	fake.AddPod("mirror", func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"} })
	fake.AddPod("daemon", func(p *corev1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "d", UID: "1", Controller: new(true)}}
	})
	for _, step := range []struct {
		selector string
		want     []string
	}{{"app=scratch", []string{scratch}}, {"", []string{bare}}, {"", nil}} {
		report, err := node.Drain(t.Context(), step.selector, patient)
		require.NoError(t, err)
		assert.Equal(t, Report{Evicted: step.want}, report)
	}
	assert.ElementsMatch(t, []string{"elsewhere", "mirror", "daemon"}, slices.Collect(maps.Keys(fake.Pods())))
}

func TestDrainWaitsForABudgetWithoutHoldingUpOtherPods(t *testing.T) {
	fake, node := setUp(t)
	guarded, free := fake.AddPod("a-guarded"), fake.AddPod("free")
	fake.AddBudget("budget", "a-guarded")
	wait := drainInBackground(t, node, patient)

	assert.EqualValues(t, draintest.PodGraceSeconds, *fake.AwaitTerminating("free").DeletionGracePeriodSeconds)
	assert.Nil(t, fake.Pods()["a-guarded"].DeletionTimestamp)
	fake.Allow("budget", 1)
	fake.AwaitTerminating("a-guarded")
	fake.RunKubelet()
	assert.Equal(t, Report{Evicted: []string{guarded, free}}, wait())
	assert.Empty(t, fake.Pods())
}

func TestABlockedDrainSaysWhy(t *testing.T) {
	fake, node := setUp(t)
	guarded := fake.AddPod("guarded")
	stuck := fake.AddPod("stuck", func(p *corev1.Pod) { p.Finalizers = []string{"example.com/keep"} })
	fake.AddBudget("strict", "guarded")

	report, err := node.Drain(t.Context(), "", Policy{Timeout: brief.Timeout, Retries: 1, GraceSeconds: new(int64(5))})
	require.ErrorAs(t, err, new(*BlockedError))
	assert.ErrorContains(t, err, "attempt 2 of 2")
	assert.ErrorContains(t, err, guarded+": The disruption budget strict needs 1 healthy pods")
	assert.ErrorContains(t, err, stuck+": still terminating, with the finalizers example.com/keep")
	assert.Equal(t, Report{Evicted: []string{stuck}}, report)
	assert.EqualValues(t, 5, *fake.Pods()["stuck"].DeletionGracePeriodSeconds)
}

func TestAPodUnderTwoBudgetsIsAskedForOnce(t *testing.T) {
	fake, node := setUp(t)
	pod := fake.AddPod("web")
	fake.AddBudget("first", "web")
	fake.AddBudget("second", "web")
	fake.AddBudget("unrelated", "db")
	var evictions atomic.Int32
	node = intercepted(t, node, func(w http.ResponseWriter, r *http.Request, forward http.HandlerFunc) {
		if isEviction(r) {
			evictions.Add(1)
		}
		forward(w, r)
	})
	_, err := node.Drain(t.Context(), "", Policy{Timeout: time.Minute, Retries: 1})
	assert.ErrorContains(t, err, pod+": more than one disruption budget covers it (first, second)")
	assert.EqualValues(t, 1, evictions.Load())
}

func TestTheFallbackDeletesAndHurries(t *testing.T) {
	fake, node := setUp(t)
	guarded, slow := fake.AddPod("guarded"), fake.AddPod("slow")
	fake.AddBudget("strict", "guarded")
	wait := drainInBackground(t, node, brief, Policy{Delete: true, GraceSeconds: new(int64(0)), Timeout: time.Minute})
	assert.Equal(t, Report{Evicted: []string{slow}, Deleted: []string{guarded, slow}}, wait())
	assert.Empty(t, fake.Pods())
}

func TestPodsOfADeadNodeAreNotWaitedFor(t *testing.T) {
	fake, node := setUp(t)
	pod := fake.AddPod("web")
	fake.SetReady(corev1.ConditionUnknown)
	assert.Equal(t, Report{Evicted: []string{pod}, Stranded: []string{pod}}, drainInBackground(t, node, patient)())
}

func TestLatecomersAreEvictedOnce(t *testing.T) {
	fake, node := setUp(t)
	first := fake.AddPod("first")
	wait := drainInBackground(t, node, patient)

	fake.AwaitTerminating("first")
	late := fake.AddPod("late")
	tolerant := fake.AddPod("tolerant", func(p *corev1.Pod) { p.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}} })
	fake.EndPod("first")

	fake.AwaitTerminating("late")
	fake.AddPod("first")
	fake.EndPod("late")
	assert.Equal(t, Report{Evicted: []string{first, late}, Returned: []string{first, tolerant}}, wait())
}

func TestASuccessorOfTheSameNameIsNotEvictedInAPodsPlace(t *testing.T) {
	fake, node := setUp(t)
	fake.AddPod("db-0")
	node = intercepted(t, node, func(w http.ResponseWriter, r *http.Request, forward http.HandlerFunc) {
		if isEviction(r) {
			fake.EndPod("db-0")
			fake.AddPod("db-0", func(p *corev1.Pod) { p.Spec.NodeName = "another" })
		}
		forward(w, r)
	})
	assert.Zero(t, drainInBackground(t, node, patient)())
	assert.Nil(t, fake.Pods()["db-0"].DeletionTimestamp)
}

func TestDrainRidesOutTheErrorsOfARestart(t *testing.T) {
	fake, node := setUp(t)
	fake.RunKubelet()
	pod := fake.AddPod("web")
	var requests atomic.Int32
	node = intercepted(t, node, func(w http.ResponseWriter, r *http.Request, forward http.HandlerFunc) {
		switch requests.Add(1) % 4 {
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 3:
			w.WriteHeader(http.StatusForbidden)
		default:
			forward(w, r)
		}
	})
	assert.Equal(t, Report{Evicted: []string{pod}}, drainInBackground(t, node, patient)())
}

func TestMissingRightsDoNotLeadToTheFallback(t *testing.T) {
	fake, node := setUp(t)
	fake.AddPod("web")
	node = intercepted(t, node, func(w http.ResponseWriter, r *http.Request, forward http.HandlerFunc) {
		if isEviction(r) {
			r.Header.Set("Impersonate-User", "nobody")
		}
		forward(w, r)
	})
	_, err := node.Drain(t.Context(), "", patient, Policy{Delete: true, Timeout: time.Minute})
	assert.True(t, apierrors.IsForbidden(err), err)
	assert.NotErrorAs(t, err, new(*BlockedError))
	assert.Nil(t, fake.Pods()["web"].DeletionTimestamp)
}
