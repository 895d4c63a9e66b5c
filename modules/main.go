// Command modules is every Ansible module of the collection in one program.
package main

import "github.com/kuberefit/kuberefit/pkg/module"

var handlers = map[string]module.Handler{
	"kube_vip_kubeconfig": kubeVIPKubeconfig,
	"kubeadm_phase":       kubeadmPhase,
	"kubeadm_upgrade":     kubeadmUpgrade,
	"node_drain":          nodeDrain,
	"node_taint":          nodeTaint,

	// These serve the playbooks alone, each through the action plugin of its name.
	"node_observe": nodeObserve,
	"cluster_plan": clusterPlan,
	"cluster_lock": clusterLock,
	"node_visit":   nodeVisit,
	"run_finish":   runFinish,
	"etcd_restore": etcdRestore,

	"cluster_status": clusterStatus,
}

func main() { module.Main(handlers) }
