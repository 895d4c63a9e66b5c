//go:build shipping

package shipping

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

// python returns the arguments that print an expression over plugin_utils/kubespray.py as JSON.
func python(expression string) []string {
	return []string{"-B", "-c", fmt.Sprintf(`
import json, sys
from pathlib import Path
from ansible.parsing.dataloader import DataLoader
sys.path.insert(0, %q)
from kubespray import *
print(json.dumps(%s))`, checkout+"/plugins/plugin_utils", expression)}
}

func TestChecksumsOfEachKubesprayLayout(t *testing.T) {
	c := newController(t)
	tables := func(dir string) []string {
		return python(fmt.Sprintf("checksums(defaults(Path(%q), DataLoader().load_from_file))", c.path(dir)))
	}
	c.write("2.22/roles/download/defaults/main/checksums.yml", "crictl_checksums: {arm: }")
	for dir, file := range map[string]string{
		"2.22": "download/defaults/main.yml", "2.23": "download/defaults/main/checksums.yml",
		"2.24": "kubespray-defaults/defaults/main/checksums.yml", "2.28": "kubespray_defaults/vars/main/checksums.yml",
	} {
		c.write(dir+"/roles/"+file, `
other: "{{ undefined }}"
kubeadm_checksums: {amd64: {v1.26.1: aa}, arm: {v1.26.1: 0}}
kubelet_checksums: {amd64: {1.33.4: "sha256:bb"}}
kubectl_checksums: {}`)
		assert.JSONEq(t, `{"kubeadm_checksums": {"amd64": {"v1.26.1": "aa"}, "arm": {}}, "kubelet_checksums": {"amd64": {"1.33.4": "sha256:bb"}}, "kubectl_checksums": {}}`,
			c.run("python3", tables(dir)...), dir)
	}
	assert.Contains(t, c.fail("python3", tables("absent")...), "absent is not a Kubespray checkout")
	c.write("empty/roles/download/defaults/main.yml", "")
	assert.Contains(t, c.fail("python3", tables("empty")...), "has no table kubeadm_checksums")
}

func TestMirrorsOnTheClustersHostsAreFound(t *testing.T) {
	c := newController(t)
	const variables = `{"inventory_hostname": "cp1", "groups": {"kube_control_plane": ["cp1"], "kube_node": ["w1"]},
		"hostvars": {"cp1": {"loadbalancer_apiserver": {"address": "192.0.2.9"}}, "w1": {"ip": "192.0.2.2"}}}`
	const urls = `"dl_k8s_io_url": "http://me:pw@192.0.2.2:8080/k8s", "kubeadm_download_url": "http://cp1/kubeadm",
		"kubelet_download_url": "https://192.0.2.9/kubelet", "kubectl_download_url": "https://mirror.example/kubectl"`
	for proxy, want := range map[string]string{
		`"https_proxy": "proxy"`: `["192.0.2.2", "192.0.2.9", "cp1"]`, `"https_proxy": "proxy", "no_proxy": "other"`: `[]`, ``: `[]`,
	} {
		assert.JSONEq(t, want, c.run("python3", python("mirrors_in_cluster({"+urls+", "+proxy+"}, "+variables+")")...), proxy)
	}
}
