// Command modules is every Ansible module of the collection in one program.
package main

import (
	"context"
	"errors"
	"strings"

	"github.com/kuberefit/kuberefit/pkg/module"
)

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
	"worker_turn":          workerTurn,
}

func main() {
	for name, handler := range handlers {
		handlers[name] = namingVariables(handler)
	}
	module.Main(handlers)
}

// namingVariables words a mistake in the settings option as the operator knows it: in a variable of the inventory.
func namingVariables(handler module.Handler) module.Handler {
	const option = "option settings."
	return func(ctx context.Context, call *module.Call) (module.Result, error) {
		result, err := handler(ctx, call)
		if err != nil && strings.Contains(err.Error(), option) {
			err = errors.New(strings.ReplaceAll(err.Error(), option, "variable "))
		}
		return result, err
	}
}
