package inventory

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/pkg/version"
)

const documents = `
kubeadm-config:
  apiVersion: kubeadm.k8s.io/v1beta4
  kind: ClusterConfiguration
  certificatesDir: /etc/kubernetes/ssl
  controlPlaneEndpoint: 192.0.2.11:6443
  networking: {dnsDomain: cluster.local, serviceSubnet: 10.233.0.0/18, podSubnet: 10.233.64.0/18}
  etcd: {local: {dataDir: /var/lib/etcd, imageTag: v3.5.21}}
  apiServer:
    certSANs: [localhost]
    extraArgs: [{name: profiling, value: "False"}, {name: request-timeout, value: 1m0s}, {name: anonymous-auth, value: "True"}, {name: authorization-mode, value: "Node,RBAC"}]
kube-proxy: {apiVersion: kubeproxy.config.k8s.io/v1alpha1, kind: KubeProxyConfiguration, mode: iptables, nodePortAddresses: [], portRange: ""}
kubelet-config: {apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration, clusterDNS: [10.233.0.3]}
kubelet: {apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration, containerRuntimeEndpoint: "unix:///run/containerd/containerd.sock", clusterDNS: [10.233.0.3], maxPods: 110, kubeReserved: {cpu: 100m}}
kubelet-flags: {flags: [{name: v, value: "2"}, {name: node-ip, value: 192.0.2.12}]}
certificate:apiserver: {names: [kubernetes, localhost]}
upgrade: {apply: {certificateRenewal: true}}
init: {nodeRegistration: {name: cp2}}
kube-vip: null
`

// fakeSite is a control-plane node in memory.
type fakeSite struct {
	Site
	t     *testing.T
	files fstest.MapFS
}

func newSite(t *testing.T, kubespray bool) *fakeSite {
	s := &fakeSite{t: t, files: fstest.MapFS{"etc/kubernetes/ssl/sa.key": {Data: []byte("seed")}}}
	s.Site = Site{Kubespray: kubespray, Version: version.MustParse("1.33.4"), Name: "cp2", Address: "192.0.2.12", Port: "6443", Files: s.files}
	s.ServiceRanges = func() (string, error) { return "10.233.0.0/18", nil }
	require.NoError(t, yaml.Unmarshal([]byte(documents), &s.Documents))
	return s
}

func variables(t *testing.T, text string) (overlay Overlay) {
	t.Helper()
	require.NoError(t, yaml.Unmarshal([]byte(text), &overlay))
	return overlay
}

func viaJSON[T any](t *testing.T, value T) (stored T) {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &stored))
	return stored
}

// run does what the playbook does: record, write, and record again.
func (s *fakeSite) run(overlay Overlay) *Outcome {
	s.t.Helper()
	outcome, err := overlay.Apply(s.Site, nil)
	require.NoError(s.t, err)
	s.Record = viaJSON(s.t, outcome.Record(s.Record))
	// What is written comes from the wants alone, which have been through the controller.
	carried, err := viaJSON(s.t, outcome.Wants).Apply(s.Site)
	require.NoError(s.t, err)
	require.Equal(s.t, viaJSON(s.t, changed(outcome)), viaJSON(s.t, changed(carried)))
	require.Equal(s.t, s.Record, viaJSON(s.t, carried.Record(s.Record)))
	for doc, result := range outcome.Documents {
		s.write(doc, result)
	}
	verified, err := overlay.Apply(s.Site, nil)
	require.NoError(s.t, err)
	for doc, pair := range changed(verified) {
		require.Equal(s.t, pair[0], pair[1], "work remains in %s", doc)
	}
	s.Record = viaJSON(s.t, verified.Record(s.Record))
	return outcome
}

func (s *fakeSite) write(doc Doc, result merge.Result) {
	name := strings.TrimPrefix(doc.File(), "/")
	text, isText := result.After.(string)
	switch {
	case !result.Changed():
	case name == "":
		s.Documents[doc] = viaJSON(s.t, result.After)
	case result.After == nil:
		delete(s.files, name)
	case isText:
		s.files[name] = &fstest.MapFile{Data: []byte(text)}
	default:
		data, err := yaml.Marshal(result.After)
		require.NoError(s.t, err)
		s.files[name] = &fstest.MapFile{Data: data}
	}
}

func changed(outcome *Outcome) map[Doc][2]any {
	all := map[Doc][2]any{}
	for doc, result := range outcome.Documents {
		if result.Changed() {
			all[doc] = [2]any{result.Before, result.After}
		}
	}
	return all
}

// state holds every document and file.
func (s *fakeSite) state() map[Doc]any {
	all := maps.Clone(s.Documents)
	for name, file := range s.files {
		all[Doc(name)], _ = ParseLeniently(file.Data)
	}
	return all
}

func (s *fakeSite) get(p place) any { return p.path.Get(s.state()[p.doc]) }

func (s *fakeSite) put(p place, value any) {
	s.Documents[p.doc] = p.path.Set(s.Documents[p.doc], value)
}

func (s *fakeSite) file(name string) string {
	s.t.Helper()
	require.Contains(s.t, s.files, "etc/kubernetes/"+name)
	return string(s.files["etc/kubernetes/"+name].Data)
}

// older makes the node one that Kubespray 2.26 or earlier set up.
func (s *fakeSite) older() *fakeSite {
	s.put(at(Kubelet, "containerRuntimeEndpoint"), nil)
	return s
}

func (s *fakeSite) worker() *fakeSite {
	s.Address, s.Port = "", ""
	maps.DeleteFunc(s.Documents, func(doc Doc, _ any) bool { return doc != Kubelet && doc != KubeletFlags })
	return s
}

func (s *fakeSite) addFile(name, text string) { s.files[name] = &fstest.MapFile{Data: []byte(text)} }
