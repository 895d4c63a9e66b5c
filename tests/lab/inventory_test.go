package lab

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestInventoryOfASingleKubeadmNode(t *testing.T) {
	files := inventoryFiles(Spec{Layout: Kubeadm, ControlPlanes: 1}, "key", "sockets")
	assert.Len(t, files, 1, "no Kubespray variables")
	only := object{"hosts": object{"cp1": object{}}}
	assert.Equal(t, object{"kube_control_plane": only, "kube_node": only}, files["hosts.yml"]["all"].(object)["children"])
}

func TestInventoryWithHostEtcd(t *testing.T) {
	files := inventoryFiles(Spec{Layout: KubesprayHostEtcd, ControlPlanes: 1, Workers: 1, From: "1.33.4"}, "key", "sockets")
	assert.Contains(t, files["hosts.yml"]["all"].(object)["children"], "etcd")
	assert.Equal(t, "host", files["group_vars/all/all.yml"]["etcd_deployment_type"])
	assert.Equal(t, "1.33.4", files["group_vars/k8s_cluster/k8s-cluster.yml"]["kube_version"])
}
