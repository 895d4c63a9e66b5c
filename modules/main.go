// Command modules is every Ansible module of the collection in one program.
package main

import "github.com/kuberefit/kuberefit/pkg/module"

var handlers = map[string]module.Handler{
	// One line per module, in alphabetical order.
	"kube_vip_kubeconfig": kubeVIPKubeconfig,
	"node_drain":          nodeDrain,
	"node_taint":          nodeTaint,
}

func main() { module.Main(handlers) }
