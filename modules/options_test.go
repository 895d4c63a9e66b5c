package main

// documentedOptions has each module's options struct, to be compared with its documentation.
// Defaults are compared as well, unless the whole struct is zero.
var documentedOptions = map[string]any{
	"kube_vip_kubeconfig": kubeVIPDefaults,
	"node_drain":          nodeDrainDefaults,
	"node_taint":          nodeTaintDefaults,
}
