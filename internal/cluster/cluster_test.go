package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kuberefit/kuberefit/internal/cluster/drain"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/internal/kubetest"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// create adds an object for the length of a test.
func create(t *testing.T, client *kube.Client, collection, text string) {
	var object map[string]any
	var created metav1.PartialObjectMetadata
	require.NoError(t, yaml.Unmarshal([]byte(text), &object))
	require.NoError(t, client.Create(t.Context(), collection, object, &created))
	t.Cleanup(func() {
		_ = client.Delete(context.Background(), collection+"/"+created.Name, &metav1.DeleteOptions{GracePeriodSeconds: new(int64)})
	})
}

// brokenEndpoint is a fake API server with which no TLS handshake succeeds.
func brokenEndpoint(t *testing.T) string {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// addControlPlane adds a Node, and unless the endpoint is empty, a mirror pod whose image is v1.33.4.
func addControlPlane(t *testing.T, client *kube.Client, name, endpoint, addresses string) {
	create(t, client, "/api/v1/nodes", fmt.Sprintf("{metadata: {name: %s, labels: {node-role.kubernetes.io/control-plane: ''}}, status: {addresses: [%s]}}", name, addresses))
	if endpoint != "" {
		create(t, client, "/api/v1/namespaces/kube-system/pods", fmt.Sprintf(`
metadata: {name: kube-apiserver-%[1]s, labels: {component: kube-apiserver, tier: control-plane}, annotations: {%[2]s: '%[3]s'}}
spec: {nodeName: %[1]s, containers: [{name: kube-apiserver, image: 'registry.k8s.io/kube-apiserver:v1.33.4'}]}`, name, staticpod.EndpointAnnotation, endpoint))
	}
}

func TestConnectTakesTheFirstServerThatIsReady(t *testing.T) {
	server, broken := kubetest.Start(t), brokenEndpoint(t)
	byName := strings.Replace(server.Address, "127.0.0.1", "localhost", 1)
	for want, preferred := range map[string][]string{byName: {"", broken, byName}, server.Address: {broken}} {
		client, err := Connect(t.Context(), server.Kubeconfig, time.Minute, preferred...)
		require.NoError(t, err)
		assert.Equal(t, "https://"+want, client.Server())
	}
}

func TestEachAPIServerAnswersForItself(t *testing.T) {
	server := kubetest.Start(t)
	addControlPlane(t, server.Client, "a-ready", server.Address, "")
	addControlPlane(t, server.Client, "b-broken", brokenEndpoint(t), "")
	addControlPlane(t, server.Client, "c-just-back", "", "{type: Hostname, address: c}, {type: InternalIP, address: 127.0.0.1}")
	addControlPlane(t, server.Client, "d-gone", "", "")

	servers, err := APIServers(t.Context(), server.Client)
	require.NoError(t, err)
	var got []string
	for _, s := range servers {
		got = append(got, fmt.Sprint(s.Node, " ", s.Version, " ", s.Problem == nil))
	}
	assert.Equal(t, []string{
		"a-ready v" + kubetest.Version + " true", "b-broken v1.33.4 false", "c-just-back v" + kubetest.Version + " true", fmt.Sprint("d-gone ", version.Version{}, " false"),
	}, got)
}

func TestOnlyOtherServersHoldANodeUp(t *testing.T) {
	server := kubetest.Start(t)
	addControlPlane(t, server.Client, "ready", server.Address, "")
	addControlPlane(t, server.Client, "down", "", "")

	servers, err := AwaitPeers(t.Context(), server.Client, "down", time.Minute)
	require.NoError(t, err)
	assert.Len(t, servers, 2)

	_, err = AwaitPeers(t.Context(), server.Client, "ready", 1500*time.Millisecond)
	assert.ErrorContains(t, err, "the other API servers to be ready before touching ready")
}

func TestSurveyPrefersANodesOwnObservation(t *testing.T) {
	server := kubetest.Start(t)
	addControlPlane(t, server.Client, "cp1", "", "")
	addControlPlane(t, server.Client, "cp2", server.Address, "")
	create(t, server.Client, "/api/v1/nodes", "{metadata: {name: worker}, status: {nodeInfo: {kubeletVersion: v1.32.1}}}")
	own := plan.Node{Name: "cp1", ControlPlane: &plan.ControlPlane{Version: version.MustParse("1.33.1"), Unfinished: true}}
	want := []plan.Node{
		{Name: "cp1", ControlPlane: &plan.ControlPlane{Version: version.MustParse("1.33.1"), Unfinished: true, Unhealthy: "it has no kube-apiserver pod"}},
		{Name: "cp2", ControlPlane: &plan.ControlPlane{Version: version.MustParse(kubetest.Version)}},
		{Name: "worker", Kubelet: version.MustParse("1.32.1")},
	}

	nodes, err := Survey(t.Context(), server.Client, []plan.Node{own}, nil)
	require.NoError(t, err)
	assert.Equal(t, want, nodes)
	assert.Empty(t, own.ControlPlane.Unhealthy, "the observation was modified")

	nodes, err = SurveyControlPlane(t.Context(), server.Client, own)
	require.NoError(t, err)
	assert.Equal(t, want[:2], nodes)

	_, err = Survey(t.Context(), server.Client, nil, func(object *corev1.Node, _ *plan.Node) error {
		return map[string]error{"cp1": errors.ErrUnsupported}[object.Name]
	})
	assert.ErrorIs(t, err, errors.ErrUnsupported, "a later node must not hide the problem")
}

func TestWhoseCordonItIs(t *testing.T) {
	node := func(unschedulable bool, annotations map[string]string) plan.Node {
		object := corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}, Spec: corev1.NodeSpec{Unschedulable: unschedulable}}
		object.Status.NodeInfo.KubeletVersion = "virtual"
		return FromObject(&object)
	}
	marked := map[string]string{drain.CordonAnnotation: `{"version":1}`}
	assert.Equal(t, plan.Node{Cordon: plan.OwnCordon}, node(true, marked))
	assert.Equal(t, plan.Node{Cordon: plan.OperatorCordon}, node(true, nil))
	assert.Equal(t, plan.Node{}, node(false, marked))
}

func TestABadStoredConfigurationIsNamed(t *testing.T) {
	client := kubetest.Start(t).Client
	_, _, err := ReadKubeadmConfig(t.Context(), client)
	assert.ErrorContains(t, err, "kube-system/kubeadm-config is missing")

	const header = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n"
	create(t, client, configMaps, "metadata: {name: kubeadm-config}")
	for text, problem := range map[string]string{
		"apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration": "holds no ClusterConfiguration",
		"a: [":                               "ConfigMap kube-system/kubeadm-config, key ClusterConfiguration",
		header + "kubernetesVersion: stable": "kubernetesVersion in the ConfigMap",
	} {
		require.NoError(t, WriteKey(t.Context(), client, "kubeadm-config", "ClusterConfiguration", text))
		_, _, err = ReadKubeadmConfig(t.Context(), client)
		assert.ErrorContains(t, err, problem)
	}
}

func TestAWriteKeepsTheOtherKeys(t *testing.T) {
	ctx, client := t.Context(), kubetest.Start(t).Client
	create(t, client, configMaps, `{metadata: {name: kube-proxy}, data: {kubeconfig.conf: kept, config.conf: "apiVersion: kubeproxy.config.k8s.io/v1alpha1\nkind: KubeProxyConfiguration"}}`)
	document, err := ProxyConfig.Read(ctx, client)
	require.NoError(t, err)
	require.NoError(t, document.Set("ipvs", "mode"))
	require.NoError(t, ProxyConfig.Write(ctx, client, document))
	require.NoError(t, WriteKey(ctx, client, "kube-proxy", "added", "too"))
	require.NoError(t, WriteKey(ctx, client, "new", "key", "value"))

	document, err = ProxyConfig.Read(ctx, client)
	require.NoError(t, err)
	assert.Equal(t, "ipvs", document.Text("mode"))
	for place, want := range map[[2]string]string{{"kube-proxy", "kubeconfig.conf"}: "kept", {"kube-proxy", "added"}: "too", {"new", "key"}: "value", {"absent", "key"}: ""} {
		value, err := ReadKey(ctx, client, place[0], place[1])
		require.NoError(t, err)
		assert.Equal(t, want, value, place)
	}
}

func TestTheAnonymousBindingCanBeRemovedTwice(t *testing.T) {
	client := kubetest.Start(t).Client
	create(t, client, "/apis/rbac.authorization.k8s.io/v1/namespaces/kube-public/rolebindings",
		"{metadata: {name: 'kubeadm:bootstrap-signer-clusterinfo'}, roleRef: {kind: Role, name: any}}")
	for _, want := range []bool{true, false} {
		bound, err := HasAnonymousBinding(t.Context(), client)
		require.NoError(t, err)
		assert.Equal(t, want, bound)
		require.NoError(t, RemoveAnonymousBinding(t.Context(), client))
	}
}
