// Command modules is every Ansible module of the collection in one program.
package main

import "github.com/kuberefit/kuberefit/pkg/module"

var handlers = map[string]module.Handler{
	// One line per module, in alphabetical order.
	"addons_update":        addonsUpdate,
	"cluster_backup":       clusterBackup,
	"cluster_lock":         clusterLock,
	"control_plane_update": controlPlaneUpdate,
	"kube_vip_kubeconfig":  kubeVIPKubeconfig,
	"kubeadm_phase":        kubeadmPhase,
	"kubeadm_upgrade":      kubeadmUpgrade,
	"kubelet_upgrade":      kubeletUpgrade,
	"node_compare":         nodeCompare,
	"node_drain":           nodeDrain,
	"node_info":            nodeInfo,
	"node_marks":           nodeMarks,
	"node_prune":           nodePrune,
	"node_record":          nodeRecord,
	"node_recover":         nodeRecover,
	"node_stage":           nodeStage,
	"node_taint":           nodeTaint,
	"upgrade_plan":         upgradePlan,
}

func main() { module.Main(handlers) }
