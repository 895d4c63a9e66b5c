package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/tests/lab"
)

const kubesprayPlaybook = "upgrade-cluster.yml"

type kubespray struct{ checkout, playbook string }

func (k kubespray) validate() error {
	if k.checkout == "" {
		return nil
	}
	if _, err := os.Stat(filepath.Join(k.checkout, kubesprayPlaybook)); err != nil || !filepath.IsAbs(k.checkout) {
		return fmt.Errorf("%s is not the absolute path of a Kubespray checkout", k.checkout)
	}
	if !filepath.IsAbs(k.playbook) {
		return errors.New("give the absolute path of Kubespray's own ansible-playbook too, since it accepts only one ansible-core")
	}
	return nil
}

func (k kubespray) tool() tool {
	return tool{name: "kubespray", does: func(j job) bool { return k.checkout != "" && !j.etcd && j.via == nil }, prepare: k.prepare}
}

// kubesprayVariables describe the lab, and switch off what kuberefit does not do either: the runtime and the network plugin.
var kubesprayVariables = variables{
	"etcd_version": "3.5.21", "kube_network_plugin": "none", "kube_proxy_mode": "iptables", "kube_proxy_conntrack_max_per_core": 0,
	"deploy_container_engine": false, "kubelet_cgroup_driver": "systemd", "skip_downloads": true, "local_release_dir": "/opt/releases",
	"resolvconf_mode": "none", "override_system_hostname": false, "ping_access_ip": false, "ip": "{{ ansible_host }}",
	"enable_nodelocaldns": false, "enable_dns_autoscaler": false, "upstream_dns_servers": []string{"10.77.0.1"}, "drain_grace_period": 5,
	// With the kubelet's own thresholds, a machine whose disk is 85% full would evict the pods and stall a drain.
	"eviction_hard": variables{"memory.available": "100Mi", "nodefs.available": "500Mi"}, "kubelet_image_gc_high_threshold": 100,
	"eviction_hard_control_plane": variables{"memory.available": "100Mi", "nodefs.available": "500Mi"},
}

// prepare downloads the programs for Kubespray, whose checksums are not those of the lab's builds. Its check mode expects its group.
func (k kubespray) prepare(ctx context.Context, c *lab.Cluster, j job) (*exec.Cmd, error) {
	script := fmt.Sprintf(`groupadd -rf kube-cert; mkdir -p /opt/releases /etc/bash_completion.d; cd /opt/releases
		for name in kubeadm kubelet kubectl; do curl -fsSo $name-%[2]s-amd64 %[1]s/release/v%[2]s/bin/linux/amd64/$name; done
		install kubeadm-%[2]s-amd64 /usr/local/bin/kubeadm`, lab.BaseURL, j.target(c.Spec))
	problems := []error{setVariables(c, "a-kubespray", kubesprayVariables), setVariables(c, "job", j.variables(c.Spec))}
	for _, node := range c.Spec.Nodes() {
		_, err := c.Exec(ctx, node.Name, "sh", "-ec", script)
		problems = append(problems, err)
	}
	// The lab's snapshot only resembles what Kubespray builds, so its first run there has something to do.
	if !j.flag && errors.Join(problems...) == nil {
		if output, err := k.command(ctx, c, j).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("adopting the cluster: %w\n%s", err, output[max(0, len(output)-4000):])
		}
		problems = append(problems, c.WaitHealthy(ctx))
	}
	return k.command(ctx, c, j), errors.Join(problems...)
}

func (k kubespray) command(ctx context.Context, c *lab.Cluster, j job) *exec.Cmd {
	argv := []string{k.playbook, "-i", c.Inventory(), filepath.Join(k.checkout, kubesprayPlaybook), "--become", "--skip-tags", "system-packages,etcdctl,etcdutl"}
	command := c.Hub(ctx, append(argv, j.ansibleFlags()...)...)
	command.Env = append(slices.DeleteFunc(command.Env, func(variable string) bool { return strings.HasPrefix(variable, "ANSIBLE_") }),
		"ANSIBLE_CONFIG="+filepath.Join(k.checkout, "ansible.cfg"), "ANSIBLE_CACHE_PLUGIN_CONNECTION="+filepath.Join(c.Inventory(), "..", "facts"))
	return command
}
