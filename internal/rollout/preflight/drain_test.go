package preflight

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/drain/draintest"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

func TestDrainsAreRehearsed(t *testing.T) {
	type edit = func(*corev1.Pod)
	cpu := func(amount string) edit {
		return func(p *corev1.Pod) {
			p.Spec.Containers[0].Resources.Requests = corev1.ResourceList{"cpu": resource.MustParse(amount)}
		}
	}
	stays := func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"only": "here"} }
	for name, c := range map[string]struct {
		pod edit
		// budget is its metadata's fields, and spare how many of the two pods may be unavailable.
		budget          string
		spare           int
		unready, taints bool
		want            string
	}{
		"room for both":      {pod: cpu("1"), spare: 1, want: "^$"},
		"room for one":       {pod: cpu("1500m"), spare: 1, want: `^warns a pod of \S+ has nowhere to go \(on the other nodes: too little cpu\)[^\n]*\n$`},
		"a taint":            {taints: true, spare: 2, want: "^warns .*the taint special"},
		"a selector":         {pod: stays, spare: 1, want: "refuses the drain would block, since the budget .* pods that have nowhere to go"},
		"a firm budget":      {want: "^refuses the budget \\S+/web can never allow"},
		"an operator's":      {budget: `, "ownerReferences": [{"apiVersion": "v1", "kind": "Operator", "name": "o", "uid": "1"}]`, want: "^warns .* waits for its operator[^\n]*\n$"},
		"a pod is not ready": {spare: 1, unready: true, want: `^refuses the drain would block, .* not ready \(\S+/web-0\)`},
		"no controller":      {pod: func(p *corev1.Pod) { p.OwnerReferences = nil }, spare: 1, want: "^refuses pod .* has no controller"},
		"a local volume": {spare: 2, want: "^warns .*its volume is out of reach", pod: func(p *corev1.Pod) {
			p.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			fake, ctx := draintest.New(t), t.Context()
			create := func(path, format string, args ...any) {
				require.NoError(t, fake.Client.Create(t.Context(), path, json.RawMessage(fmt.Sprintf(format, args...)), nil))
			}
			for i := range 2 {
				fake.AddPod(fmt.Sprint("web-", i), func(p *corev1.Pod) {
					p.Labels["app"], p.OwnerReferences = "web", []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", UID: types.UID(fake.Name), Controller: new(true)}}
					if c.pod != nil {
						c.pod(p)
					}
				})
			}
			budgets := "/apis/policy/v1/namespaces/" + fake.Name + "/poddisruptionbudgets"
			create(budgets, `{"metadata": {"name": "web"%s}, "spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"app": "web"}}}}`, c.budget)
			create("/api/v1/persistentvolumes", `{"metadata": {"name": %q}, "spec": {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1"}, "local": {"path": "/data"}, "claimRef": {"namespace": %[1]q, "name": "data"},
				"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": "only", "operator": "Exists"}]}]}}}}`, fake.Name)
			require.NoError(t, cluster.Merge(t.Context(), fake.Client, budgets+"/web/status", map[string]any{"status": map[string]int{"expectedPods": 2, "desiredHealthy": 2 - c.spare}}))
			if c.unready {
				status := json.RawMessage(`{"status": {"conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": "2020-01-01T00:00:00Z"}]}}`)
				require.NoError(t, cluster.Merge(t.Context(), fake.Client, "/api/v1/namespaces/"+fake.Name+"/pods/web-0/status", status))
			}
			other := Slim(fake.Node())
			other.Name, other.Spec.Taints, other.Status.Allocatable = "other", nil, corev1.ResourceList{"cpu": resource.MustParse("2"), "pods": resource.MustParse("9")}
			if c.taints {
				other.Spec.Taints = []corev1.Taint{{Key: "special", Effect: corev1.TaintEffectNoSchedule}}
			}
			check := Cluster{
				Client: fake.Client, Nodes: []*corev1.Node{Slim(fake.Node()), other}, Plan: plan.Plan{Steps: []plan.Step{{Action: plan.Drain, Node: fake.Name}}},
				Draining: map[string]inventory.Draining{fake.Name: inventory.Defaults().Draining}, DrainSeconds: map[string]int64{}, Evictions: map[string]int{},
			}
			// The pods come from the server's cache.
			assert.EventuallyWithT(t, func(t *assert.CollectT) {
				var found findings
				var text strings.Builder
				require.NoError(t, check.checkPods(ctx, &found))
				for _, finding := range found {
					if finding.Node == fake.Name {
						fmt.Fprintln(&text, map[bool]string{true: "refuses", false: "warns"}[finding.Blocking], finding.Message)
					}
				}
				assert.Regexp(t, c.want, text.String())
				assert.GreaterOrEqual(t, check.DrainSeconds[fake.Name], int64(draintest.PodGraceSeconds))
				assert.Equal(t, 2, check.Evictions[fake.Name])
			}, 5*time.Second, 50*time.Millisecond)
		})
	}
}

func TestAnApproverIsAPodWithTheRightToApprove(t *testing.T) {
	fake := draintest.New(t)
	check := Cluster{Client: fake.Client, RequestCertificates: []string{"w1"}, Plan: plan.Plan{Steps: []plan.Step{{Pass: plan.KubeletsPass, Node: "w1"}}}}
	refusals := func() (found findings) {
		require.NoError(t, check.checkApprover(t.Context(), &found))
		return found
	}
	binding := fmt.Sprintf(`{"metadata": {"name": %q}, "roleRef": {"kind": "ClusterRole", "name": "system:certificates.k8s.io:kubelet-serving-approver"},
		"subjects": [{"kind": "ServiceAccount", "namespace": %[1]q, "name": "approver"}]}`, fake.Name)
	require.NoError(t, fake.Client.Create(t.Context(), "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", json.RawMessage(binding), nil))
	assert.Len(t, refusals(), 1)
	fake.AddPod("approver", func(p *corev1.Pod) { p.Spec.ServiceAccountName = "approver" })
	assert.Empty(t, refusals())
}
