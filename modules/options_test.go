package main

// documentedOptions has each module's options struct, to be compared with its documentation.
// Defaults are compared as well, unless the whole struct is zero.
var documentedOptions = map[string]any{
	"addons_update":        controlPlaneDefaults,
	"control_plane_info":   controlPlaneDefaults,
	"control_plane_update": controlPlaneDefaults,
	"kube_vip_kubeconfig":  kubeVIPDefaults,
	"kubeadm_phase":        kubeadmPhaseDefaults,
	"kubeadm_upgrade":      kubeadmUpgradeDefaults,
	"kubelet_upgrade":      kubeletUpgradeDefaults,
	"node_drain":           nodeDrainDefaults,
	"node_info":            nodeInfoOptions{},
	"node_recover":         settingsDefaults,
	"node_stage":           nodeStageDefaults,
	"node_taint":           nodeTaintDefaults,
	"upgrade_plan":         upgradePlanDefaults,
}
