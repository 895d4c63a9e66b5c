package health

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/kubetest"
)

func create(t *testing.T, client *kube.Client, path, body string) {
	t.Helper()
	require.NoError(t, client.Create(t.Context(), path, json.RawMessage(body), nil))
}

func TestProbePodsPassTheRestrictedLevel(t *testing.T) {
	client := kubetest.Start(t).Client
	create(t, client, "/api/v1/namespaces", `{"metadata": {"name": "strict", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`)
	spec := podSpec("pause")
	assert.NoError(t, client.Admits(t.Context(), "/api/v1/namespaces/strict/pods", object{"metadata": object{"name": "probe"}, "spec": spec}))
	delete(spec, "securityContext")
	assert.ErrorContains(t, client.Admits(t.Context(), "/api/v1/namespaces/strict/pods", object{"metadata": object{"name": "probe"}, "spec": spec}), "violates PodSecurity")
}

func TestAWorkerMayReadOnlyItsOwnProbesLogs(t *testing.T) {
	server := kubetest.Start(t)
	worker, err := kube.Connect(server.KubeconfigFor(t, "system:node:w1", "system:nodes"))
	require.NoError(t, err)
	may := func(pod string) bool {
		return !apierrors.IsForbidden(worker.Get(t.Context(), podsPath+"/"+pod+"/log", nil))
	}
	require.NoError(t, AllowLogs(t.Context(), server.Client, "w1"))
	assert.Eventually(t, func() bool { return may(probeName + "-after" + "-w1") }, time.Minute, interval)
	assert.False(t, may(probeName+"-after"+"-w2") || may("etcd-cp1"))
	require.NoError(t, RevokeLogs(t.Context(), server.Client, "w1"))
	assert.Eventually(t, func() bool { return !may(probeName + "-after" + "-w1") }, time.Minute, interval)
}

func TestAReservedLeaseIsOnlyReservedForAWhile(t *testing.T) {
	client, leases := kubetest.Start(t).Client, kube.Leases("kube-system")
	write := func(name, holder string, at time.Time) error {
		body := fmt.Sprintf(`{"spec": {"holderIdentity": %q, "renewTime": %q}}`, holder, at.UTC().Format("2006-01-02T15:04:05.000000Z"))
		return client.Patch(t.Context(), leases+"/"+name, types.MergePatchType, json.RawMessage(body), nil)
	}
	for _, name := range []string{"kube-scheduler", "other"} {
		create(t, client, leases, `{"metadata": {"name": "`+name+`"}}`)
		require.NoError(t, write(name, "cp2_a", time.Now()))
	}
	s := &succession{Controllers: Controllers{Own: client, Peer: client, Leases: []string{"kube-scheduler"}, Hostname: "cp1"}}
	require.True(t, s.prepare(t.Context()))
	s.reserve(t.Context())
	assert.Eventually(t, func() bool { return write("kube-scheduler", "cp2_a", time.Now()) != nil }, time.Minute, interval)
	assert.ErrorContains(t, s.check(t.Context()), `the Lease kube-scheduler is held by "cp2_a"`)
	assert.NoError(t, write("other", "cp2_a", time.Now()))
	assert.NoError(t, write("kube-scheduler", "cp2_a", time.Now().Add(reservation+time.Second)))
	assert.NoError(t, write("kube-scheduler", "cp1_b", time.Now()))
	assert.NoError(t, s.check(t.Context()))
	s.end(t.Context())
	assert.True(t, apierrors.IsNotFound(client.Get(t.Context(), policiesPath+"/"+probeName, nil)))
}

func TestWorkloadsGetTheirPodsBack(t *testing.T) {
	const path = "/apis/apps/v1/namespaces/default/deployments"
	client := kubetest.Start(t).Client
	create(t, client, path, `{"metadata": {"name": "web"}, "spec": {"selector": {"matchLabels": {"a": "b"}},
		"template": {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "c", "image": "i"}]}}}}`)
	set := func(replicas, ready int) {
		require.NoError(t, cluster.Merge(t.Context(), client, path+"/web", object{"spec": object{"replicas": replicas}}))
		require.NoError(t, cluster.Merge(t.Context(), client, path+"/web/status", object{"status": object{"replicas": replicas, "readyReplicas": ready}}))
	}
	set(4, 3)
	before := Workloads{}
	require.NoError(t, before.Record(t.Context(), client, Rules{Watch: []string{"default/deployment/web"}}, nil))
	settled := func(replicas, ready int) error {
		set(replicas, ready)
		g := &Gate{Timeout: 2 * time.Second}
		g.KeepWorkloads(client, before)
		return g.Require(t.Context())
	}
	assert.ErrorContains(t, settled(4, 2), "default/deployment/web has 2 ready pods, and had 3")
	assert.NoError(t, settled(4, 3), "one was not ready before")
	assert.NoError(t, settled(1, 1), "it has been scaled down")
}

func TestAggregatedAPIsAreThoseWithAService(t *testing.T) {
	client := kubetest.Start(t).Client
	create(t, client, "/apis/apiregistration.k8s.io/v1/apiservices", `{"metadata": {"name": "v1.example.test"},
		"spec": {"group": "example.test", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1, "service": {"namespace": "default", "name": "absent"}}}`)
	available, unavailable, err := AggregatedAPIs(t.Context(), client)
	require.NoError(t, err)
	assert.Empty(t, available)
	assert.Equal(t, []string{"example.test/v1"}, unavailable)
}

func TestASecretThatOthersWriteOrDeleteIsNoRegression(t *testing.T) {
	const path = "/api/v1/namespaces/default/secrets"
	client := kubetest.Start(t).Client
	create(t, client, path, `{"metadata": {"name": "moving"}}`)
	check := sameSecret(client)
	require.NoError(t, check(t.Context()))
	require.NoError(t, cluster.Merge(t.Context(), client, path+"/moving", object{"stringData": object{"a": "b"}}))
	assert.NoError(t, check(t.Context()))
	require.NoError(t, cluster.Remove(t.Context(), client, path+"/moving"))
	assert.NoError(t, check(t.Context()))
}
