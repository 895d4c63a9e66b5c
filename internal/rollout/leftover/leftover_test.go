package leftover

import (
	"context"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/host/node"
)

// compareWorker has a fake worker in memory.
func compareWorker(t *testing.T, variables inventory.Leftovers) []Difference {
	return Compare(t.Context(), Site{
		Host:           &node.Host{KubeletConfig: "/etc/kubernetes/kubelet-config.yaml", CRISocket: "unix:///run/crio/crio.sock"},
		Variables:      variables,
		RuntimeRelease: func(context.Context) (string, error) { return "1.33.2-dev", nil },
		Files: fstest.MapFS{
			"etc/kubernetes/manifests/nginx-proxy.yml": {Data: []byte("spec:\n  containers:\n  - name: a\n    image: mirror.example:5000/nginx:1.28.0-alpine\n")},
		},
	})
}

func TestWhatMatchesIsNoDifference(t *testing.T) {
	assert.Empty(t, compareWorker(t, inventory.Leftovers{
		"container_manager": "crio", "crio_version": "v1.33", "docker_version": "1.1.1",
		"loadbalancer_apiserver_localhost": "yes", "loadbalancer_apiserver_type": "nginx", "kubelet_systemd_hardening": "False",
	}))
}

func TestADifferenceHasBothValues(t *testing.T) {
	assert.Equal(t, []Difference{
		{"container_manager", "containerd", "crio"}, {"crio_version", "1.33.20", "1.33.2"},
		{"loadbalancer_apiserver_localhost", "False", "true"}, {"kubelet_systemd_hardening", "True", "false"},
	}, compareWorker(t, inventory.Leftovers{
		"container_manager": "containerd", "crio_version": "1.33.20", "loadbalancer_apiserver_localhost": "False", "kubelet_systemd_hardening": "True",
	}))
}
