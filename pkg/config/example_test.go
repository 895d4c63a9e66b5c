package config_test

import (
	"fmt"
	"log"

	"github.com/kuberefit/kuberefit/pkg/config"
)

func Example() {
	file, err := config.Parse("kubeadm.yaml", []byte(`
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
apiServer:
  extraArgs:
    - {name: profiling, value: "False"}
    - {name: service-node-port-range, value: 30000-32767}
`))
	if err != nil {
		log.Fatal(err)
	}
	before := file.Find(config.Cluster)
	after := before.Clone()
	for name, value := range map[string]string{"profiling": "false", "service-node-port-range": "30001-32766"} {
		if err := after.SetArg(config.APIServerArgs, name, value); err != nil {
			log.Fatal(err)
		}
	}
	for _, change := range config.Diff(before, after) {
		fmt.Println(change)
	}
	// Output: apiServer.extraArgs.service-node-port-range: 30000-32767 -> 30001-32766
}

func ExampleFile_Convert() {
	file, err := config.Parse("kubeadm.yaml", []byte(`
apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
scheduler:
  extraArgs: {v: "4"}
`))
	if err == nil {
		file, err = file.Convert(config.V1beta4)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s", file.Render())
	// Output:
	// apiVersion: kubeadm.k8s.io/v1beta4
	// kind: ClusterConfiguration
	// scheduler:
	//   extraArgs:
	//   - name: v
	//     value: "4"
}
