package leftover

import (
	"context"
	"io/fs"
	"regexp"
	"strings"

	"github.com/kuberefit/kuberefit/internal/host/command"
	"github.com/kuberefit/kuberefit/internal/host/node"
)

// read returns "" for a file that is not there.
func (c *comparison) read(path string) string {
	text, _ := fs.ReadFile(c.Files, strings.TrimPrefix(path, "/"))
	return string(text)
}

func (c *comparison) runtime(ctx context.Context) {
	name := node.RuntimeAt(c.Host.CRISocket)
	if c.text("container_manager", name); c.Variables[name+"_version"] != "" {
		release, _ := c.RuntimeRelease(ctx)
		c.version(name+"_version", release)
	}
	for _, binary := range []string{"runc", "crictl"} {
		if path := command.Find(binary); path != "" && c.Variables[binary+"_version"] != "" {
			output, _ := command.Run(ctx, path, "--version")
			c.version(binary+"_version", output)
		}
	}
}

// etcdSettings pairs the ends of Kubespray's variables with those of etcd's own.
var etcdSettings = [][2]string{
	{"compaction_retention", "AUTO_COMPACTION_RETENTION"}, {"election_timeout"}, {"heartbeat_interval"}, {"listen_metrics_urls"}, {"log_level"},
	{"max_request_bytes"}, {"max_snapshots"}, {"max_wals"}, {"metrics"}, {"quota_backend_bytes"}, {"snapshot_count"},
}

func (c *comparison) hostEtcdSettings() {
	env := c.read("/etc/etcd.env")
	if env == "" || c.read(node.ManifestDir+"/etcd.yaml") != "" {
		return
	}
	for _, setting := range etcdSettings {
		if setting[1] == "" {
			setting[1] = strings.ToUpper(setting[0])
		}
		running := "(unset)"
		for _, match := range regexp.MustCompile(`(?m)^ETCD_`+setting[1]+`="?([^"\s]+)`).FindAllStringSubmatch(env, -1) {
			running = match[1]
		}
		c.text("etcd_"+setting[0], running)
	}
}

var imageTag = regexp.MustCompile(`(?m)^[\s-]*image: *["']?\S+:([^\s"'/]+)["']?\s*$`)

func (c *comparison) loadBalancer() {
	running := ""
	for _, each := range [][2]string{{"nginx", "nginx-proxy.yml"}, {"haproxy", "haproxy.yml"}} {
		if match := imageTag.FindStringSubmatch(c.read(node.ManifestDir + "/" + each[1])); match != nil {
			running = each[0]
			c.text(running+"_image_tag", match[1])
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
