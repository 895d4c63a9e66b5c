package leftover

import (
	"context"
	"io/fs"
	"strings"

	"github.com/kuberefit/kuberefit/internal/host/node"
)

// read returns "" for a file that is not there.
func (c *comparison) read(path string) string {
	text, _ := fs.ReadFile(c.Files, strings.TrimPrefix(path, "/"))
	return string(text)
}

func (c *comparison) runtime(ctx context.Context) {
	name := node.RuntimeAt(c.Host.CRISocket)
	if c.text("container_manager", name); name != "containerd" && c.Variables[name+"_version"] != "" {
		release, _ := c.RuntimeRelease(ctx)
		c.version(name+"_version", release)
	}
}

func (c *comparison) loadBalancer() {
	running := ""
	for _, each := range [][2]string{{"nginx", "nginx-proxy.yml"}, {"haproxy", "haproxy.yml"}} {
		if c.read(node.ManifestDir+"/"+each[1]) != "" {
			running = each[0]
		}
	}
	// A control-plane node reaches its own API server.
	if c.text("loadbalancer_apiserver_type", running); c.Host.APIEndpoint == "" {
		c.state("loadbalancer_apiserver_localhost", running != "")
	}
}

func (c *comparison) system() {
	c.state("kubelet_systemd_hardening", strings.Contains(c.read("/etc/systemd/system/kubelet.service"), "IPAddressDeny=any"))
	// Kubespray never removes the timer.
	if on, _ := c.Variables.Switch("auto_renew_certificates"); on && c.Host.APIEndpoint != "" {
		c.state("auto_renew_certificates", c.read("/etc/systemd/system/k8s-certs-renew.timer") != "")
	}
}
