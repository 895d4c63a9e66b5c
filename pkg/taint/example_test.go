package taint_test

import (
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/pkg/taint"
)

func Example() {
	retired := corev1.Taint{Key: "team", Value: "blue", Effect: corev1.TaintEffectNoSchedule}
	current := taint.State{
		Taints: []corev1.Taint{
			{Key: "node-role.kubernetes.io/master", Effect: corev1.TaintEffectNoSchedule},
			{Key: "node.kubernetes.io/unreachable", Effect: corev1.TaintEffectNoExecute},
			retired,
		},
		Owned: []corev1.Taint{retired},
	}

	gpu, err := taint.Parse("gpu=a100:NoSchedule")
	if err != nil {
		log.Fatal(err)
	}
	next, err := taint.Request{Edits: []taint.Edit{gpu}, ControlPlane: new(true), Prune: true}.Apply(current)
	if err != nil {
		log.Fatal(err)
	}
	for _, t := range next.Taints {
		fmt.Println(t.ToString())
	}
	// Output:
	// node.kubernetes.io/unreachable:NoExecute
	// node-role.kubernetes.io/control-plane:NoSchedule
	// gpu=a100:NoSchedule
}
