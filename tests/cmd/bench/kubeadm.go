package main

import (
	"context"
	_ "embed"
	"os/exec"
	"strings"

	"github.com/kuberefit/kuberefit/tests/lab"
)

//go:embed kubeadm.sh
var guides string

// bareKubeadm types the commands of Kubernetes' guides, with no pause between them.
func bareKubeadm() tool {
	return tool{
		name: "kubeadm",
		does: func(j job) bool { return j.flag && !j.preview && !j.etcd },
		prepare: func(ctx context.Context, c *lab.Cluster, j job) (*exec.Cmd, error) {
			addresses := map[bool][]string{}
			for _, node := range c.Spec.Nodes() {
				addresses[node.ControlPlane] = append(addresses[node.ControlPlane], node.Name+"="+node.IP)
			}
			command := c.Hub(ctx, "bash", "-c", guides)
			command.Env = append(command.Env,
				"CONTROL_PLANES="+strings.Join(addresses[true], " "), "WORKERS="+strings.Join(addresses[false], " "), "SSH_KEY="+c.SSHKey(),
				"PORT_RANGE="+portRange, "SITE="+lab.BaseURL, "VERSIONS="+map[bool]string{true: strings.Join(c.Spec.Versions()[1:], " ")}[j.version])
			return command, nil
		},
	}
}
