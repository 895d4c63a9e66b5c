package addons

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

const corednsImage = "registry.k8s.io/coredns/coredns:"

// liveDNS is kubeadm's CoreDNS but for the fields that are set.
type liveDNS struct{ tag, labels, app, service string }

func (l liveDNS) create(t *testing.T, m *Manager) {
	create(t, m, path.Dir(corednsPath), fmt.Sprintf(`
metadata: {name: coredns, labels: {%s}}
spec:
  replicas: 2
  selector: {matchLabels: {k8s-app: %[2]s}}
  template: {metadata: {labels: {k8s-app: %[2]s}}, spec: {containers: [{name: coredns, image: %[3]q}]}}`, l.labels, cmp.Or(l.app, "kube-dns"), corednsImage+cmp.Or(l.tag, "v1.11.1")))
	create(t, m, path.Dir(dnsServicePath), "metadata: {name: "+cmp.Or(l.service, "kube-dns")+"}\nspec: {clusterIP: 10.96.0.10, ports: [{port: 53}]}")
}

func TestSomeoneElsesCoreDNSIsLeftAlone(t *testing.T) {
	for reason, c := range map[string]struct {
		live     liveDNS
		settings string
	}{
		"another tool manages its Deployment": {live: liveDNS{labels: "addonmanager.kubernetes.io/mode: Reconcile"}},
		"its Deployment has another selector": {live: liveDNS{app: "coredns"}},
		"there is no Service kube-dns":        {live: liveDNS{service: "coredns"}},
		"its Service has another address":     {settings: "networking: {serviceSubnet: 10.233.0.0/18}"},
	} {
		t.Run(reason, func(t *testing.T) {
			m, warnings := newManager(t, c.settings)
			c.live.create(t, m)
			addon, err := m.ObserveOne(t.Context(), CoreDNS)
			require.NoError(t, err)
			assert.Nil(t, addon)
			assert.Equal(t, []string{"kubeadm does not manage CoreDNS (" + reason + "), so it is left as it is"}, *warnings)
		})
	}
}

func TestCoreDNSGoesBackOnlyToAPinnedTag(t *testing.T) {
	for name, c := range map[string]struct{ present, settings, want string }{
		"behind":  {"v1.11.1", "", corednsImage + "v1.12.1"},
		"current": {"v1.12.1", "", ""},
		"ahead":   {"v1.13.0", "", ""},
		"pinned":  {"v1.13.0", "dns: {imageTag: v1.12.0}", corednsImage + "v1.12.0"},
	} {
		t.Run(name, func(t *testing.T) {
			m, _ := newManager(t, c.settings)
			liveDNS{tag: c.present}.create(t, m)
			addon, err := m.ObserveOne(t.Context(), CoreDNS)
			require.NoError(t, err)
			assert.Equal(t, c.want, addon.Image)
			assert.Equal(t, c.want != "", len(addon.Changes) > 0)
		})
	}
}

func TestCoreDNSIsScaledDown(t *testing.T) {
	m, _ := newManager(t, "")
	liveDNS{}.create(t, m)
	for _, want := range []int32{2, 0} {
		replicas, err := CoreDNSReplicas(t.Context(), m.Client)
		require.NoError(t, err)
		assert.Equal(t, want, replicas)
		require.NoError(t, ScaleDownCoreDNS(t.Context(), m.Client))
	}
}

func TestTheDNSAddressIsTheTenthOfTheFirstRange(t *testing.T) {
	for subnets, want := range map[string]string{"": "10.96.0.10", "10.233.0.7/18": "10.233.0.10", "fd00::/108 , 10.0.0.0/16": "fd00::a"} {
		assert.Equal(t, want, dnsAddress(subnets))
	}
}

func TestCoreDNSProgress(t *testing.T) {
	for text, want := range map[string]progress{
		"{spec: {replicas: 2}, status: {replicas: 2, updatedReplicas: 2, availableReplicas: 2}}":                            {2, 2, true},
		"{spec: {replicas: 2}, status: {replicas: 2, updatedReplicas: 2, availableReplicas: 1}}":                            {1, 2, true},
		"{spec: {replicas: 2}, status: {replicas: 3, updatedReplicas: 2, availableReplicas: 2}}":                            {2, 2, false},
		"{spec: {replicas: 2}, status: {replicas: 2, updatedReplicas: 2, availableReplicas: 2}, metadata: {generation: 1}}": {2, 2, false},
		"{spec: {replicas: 2, paused: true}, status: {replicas: 2}}":                                                        {settled: true},
	} {
		assert.Equal(t, want, corednsProgress(decoded[*appsv1.Deployment](t, text)), text)
	}
}

func TestKubespraysCoreDNSGetsItsImageAndAMigratedCorefile(t *testing.T) {
	const corefile = ".:53 {\n    health\n    kubernetes cluster.local {\n        upstream\n    }\n}\n"
	m, _ := newManager(t, "dns: {disabled: true}")
	m.Software.CoreDNSVersion = "1.14.5" // The library knows its neighbours.
	liveDNS{tag: "v1.6.2", labels: "addonmanager.kubernetes.io/mode: Reconcile", service: CoreDNS}.create(t, m)
	create(t, m, path.Dir(corefilePath), fmt.Sprintf("metadata: {name: coredns}\ndata: {hosts: kept, Corefile: %q}", corefile))
	state := func() string {
		var live appsv1.Deployment
		var settings corev1.ConfigMap
		require.NoError(t, errors.Join(m.Client.Get(t.Context(), corednsPath, &live), m.Client.Get(t.Context(), corefilePath, &settings)))
		return fmt.Sprint(imageOf(live.Spec.Template.Spec, CoreDNS), " ", settings.Data)
	}
	before := state()
	observed, err := m.Observe(t.Context())
	require.NoError(t, err)
	require.Len(t, observed, 1)
	assert.Regexp(t, `image: \S+v1.6.2 -> \S+v1.14.5 .*Corefile: .*upstream`, fmt.Sprint(observed[0].Changes))

	// No controller runs here, so the rollout stalls.
	m.Timeout = 50 * time.Millisecond
	require.ErrorContains(t, m.Update(t.Context(), observed[0].Name), "the next coredns pod")
	assert.Equal(t, before, state())

	m.Timeout = 0
	require.NoError(t, m.Update(t.Context(), observed[0].Name))
	assert.Regexp(t, `(?s)coredns:v1.14.5 .*kubernetes cluster.local.*hosts:kept`, state())
	assert.NotContains(t, state(), "upstream")
}
