package provision

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/kuberefit/kuberefit/tests/lab/internal/topology"
)

func TestEveryYAMLTemplateRendersForEveryNode(t *testing.T) {
	var files []string
	require.NoError(t, fs.WalkDir(source, "files", func(file string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(file, ".yaml") || strings.HasSuffix(file, ".yml") {
			files = append(files, file)
		}
		return err
	}))
	require.NotEmpty(t, files)
	for _, spec := range []topology.Spec{
		topology.Default(),
		{Layout: topology.Kubespray, ControlPlanes: 1, From: "1.24.3"},
		{Layout: topology.Kubeadm, ControlPlanes: 1, From: "1.33.4", IPv6: true},
		{Layout: topology.KubesprayHostEtcd, ControlPlanes: 1, From: "1.33.4"},
		{Layout: topology.Kubeadm, ControlPlanes: 3, From: "1.33.4"},
	} {
		for _, node := range spec.Nodes() {
			for _, file := range files {
				data, err := render(file, values{Spec: spec, Node: node})
				require.NoError(t, err)
				for _, document := range strings.Split(string(data), "\n---\n") {
					var fields map[string]any
					require.NoError(t, yaml.UnmarshalStrict([]byte(document), &fields), file)
					assert.Contains(t, fields, "kind", file)
				}
			}
		}
	}
}

func TestKubeadmConfigIsPerHost(t *testing.T) {
	spec := topology.Default()
	spec.Layout = topology.KubesprayHostEtcd
	data, err := render("files/kubespray-control-plane/etc/kubernetes/kubeadm-config.yaml", values{Spec: spec, Node: spec.Nodes()[1]})
	require.NoError(t, err)
	assert.Contains(t, string(data), `controlPlaneEndpoint: "10.77.0.12:6443"`)
	assert.Contains(t, string(data), "certFile: /etc/ssl/etcd/ssl/node-cp2.pem")
	assert.Equal(t, 5, strings.Count(string(data), "\nkind: "))
}
