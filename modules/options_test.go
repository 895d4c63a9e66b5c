package main

// documentedOptions has each public module's options struct, to be compared with its documentation.
var documentedOptions = map[string]any{
	"kube_vip_kubeconfig": kubeVIPDefaults,
	"kubeadm_phase":       kubeadmPhaseDefaults,
	"kubeadm_upgrade":     kubeadmUpgradeDefaults,
	"node_drain":          nodeDrainDefaults,
	"node_taint":          nodeTaintDefaults,
}
