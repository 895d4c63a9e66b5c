package main

// documentedOptions has each module's options struct, to be compared with its documentation.
// Defaults are compared as well, unless the whole struct is zero.
var documentedOptions = map[string]any{
	"addons_update":        overlayDefaults,
	"cluster_backup":       clusterBackupDefaults,
	"cluster_lock":         clusterLockDefaults,
	"control_plane_update": overlayDefaults,
	"kube_vip_kubeconfig":  kubeVIPDefaults,
	"kubeadm_phase":        kubeadmPhaseDefaults,
	"kubeadm_upgrade":      kubeadmUpgradeDefaults,
	"kubelet_upgrade":      kubeletUpgradeDefaults,
	"node_compare":         nodeCompareDefaults,
	"node_drain":           nodeDrainDefaults,
	"node_info":            nodeInfoOptions{},
	"node_marks":           nodeMarksDefaults,
	"node_prune":           settingsDefaults,
	"node_record":          overlayDefaults,
	"node_recover":         settingsDefaults,
	"node_stage":           nodeStageDefaults,
	"node_taint":           nodeTaintDefaults,
	"upgrade_plan":         upgradePlanDefaults,
	"worker_turn":          workerTurnDefaults,
}
