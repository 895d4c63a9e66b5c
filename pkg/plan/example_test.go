package plan_test

import (
	"fmt"
	"log"

	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

func ExampleBuild() {
	from, to := version.MustParse("1.33.4"), version.MustParse("1.34.3")
	newImage := []config.Change{{Path: "image", Before: "kube-apiserver:v1.33.4", After: "kube-apiserver:v1.34.3"}}
	observed := plan.Cluster{Version: from, Nodes: []plan.Node{
		{Name: "w1", Kubelet: from},
		{Name: "cp1", Kubelet: from, ControlPlane: &plan.ControlPlane{
			Version: from, StaticPods: []plan.StaticPod{{Name: "kube-apiserver", Changes: newImage}},
		}},
	}}

	planned := plan.Build(observed, plan.Goal{Version: to})
	if err := planned.Err(); err != nil {
		log.Fatal(err)
	}
	for _, step := range planned.Steps {
		fmt.Println(step)
	}
	// Output:
	// cp1: check-upgrade
	// cp1: renew-certificates
	// cp1: restart kube-apiserver
	// cp1: upgrade-apply
	// cp1: drain
	// cp1: replace-kubelet
	// cp1: uncordon
	// w1: drain
	// w1: replace-kubelet
	// w1: uncordon
}
