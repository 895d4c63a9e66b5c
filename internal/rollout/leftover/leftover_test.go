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
		Host:           &node.Host{KubeletConfig: "/etc/kubernetes/kubelet-config.yaml", CRISocket: "unix:///run/containerd/containerd.sock"},
		Variables:      variables,
		RuntimeRelease: func(context.Context) (string, error) { return "1.6.20~ds1", nil },
		Files: fstest.MapFS{
			"etc/etcd.env": {Data: []byte("ETCD_ELECTION_TIMEOUT=5000\r\n#ETCD_SNAPSHOT_COUNT=1\n")},
			"etc/kubernetes/manifests/nginx-proxy.yml": {Data: []byte("spec:\n  containers:\n  - name: a\n    image: mirror.example:5000/nginx:1.28.0-alpine\n")},
		},
	})
}

func TestWhatMatchesIsNoDifference(t *testing.T) {
	assert.Empty(t, compareWorker(t, inventory.Leftovers{
		"container_manager": "containerd", "containerd_version": "v1.6", "crio_version": "1.1.1", "etcd_election_timeout": "5000", "etcd_log_level": "?",
		"loadbalancer_apiserver_localhost": "yes", "loadbalancer_apiserver_type": "nginx", "nginx_image_tag": "1.28.0-alpine",
		"kubelet_systemd_hardening": "False",
	}))
}

func TestADifferenceHasBothValues(t *testing.T) {
	assert.Equal(t, []Difference{
		{"container_manager", "crio", "containerd"}, {"containerd_version", "1.6.2", "1.6.20"},
		{"etcd_election_timeout", "1000", "5000"}, {"etcd_snapshot_count", "1", "(unset)"},
		{"nginx_image_tag", "1.30.1-alpine", "1.28.0-alpine"}, {"loadbalancer_apiserver_localhost", "False", "true"},
		{"kubelet_systemd_hardening", "True", "false"},
	}, compareWorker(t, inventory.Leftovers{
		"container_manager": "crio", "containerd_version": "1.6.2", "etcd_election_timeout": "1000", "etcd_snapshot_count": "1",
		"loadbalancer_apiserver_localhost": "False", "nginx_image_tag": "1.30.1-alpine",
		"kubelet_systemd_hardening": "True",
	}))
}
