//go:build lab

package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kuberefit/kuberefit/tests/lab"
)

// TestKubespraysContracts holds the playbook to what Kubespray's variables promise.
func TestKubespraysContracts(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.KubesprayHostEtcd, ControlPlanes: 1, Workers: 1})

	c.step("what is left to Kubespray and differs is drift", func(t *testing.T, c cluster) {
		c.set(vars{"loadbalancer_apiserver_localhost": false, "container_manager": "crio", "kube_version": c.Spec.From + "-1.1"})
		run := c.tryPlaybook(t.Context(), upgradePlaybook, "--check", "-e", "refit_fail_on_drift=true")
		assert.Error(t, run.err)
		for _, want := range []string{
			"w1: loadbalancer_apiserver_localhost: inventory False; running true",
			"cp1, w1: container_manager: inventory crio; running containerd", "loadbalancer_apiserver_localhost: for the local load balancer",
		} {
			assert.Contains(t, run.text, want)
		}
	})

	c.step("variables may refer to Kubespray's names and to facts", func(t *testing.T, c cluster) {
		c.set(vars{
			"kube_vip_interface": "{{ vip_nic }}", "coredns_image_repo": "{{ kube_image_repo }}/coredns/coredns",
			"kube_kubeadm_scheduler_extra_args": vars{"bind-address": "{{ etcd_address }}", "profiling": "{{ kube_profiling }}"},
			"node_labels": vars{
				"minor": "{{ kube_major_version }}", "memory": "{{ ansible_memtotal_mb > 0 }}", "pods": "{{ kubelet_max_pods }}",
				"peer": "{{ hostvars.w1.ansible_eth0.ipv4.address }}",
			},
		})
		preview, _ := c.preview("--limit", "cp1")
		for _, want := range []string{"-> 10.77.0.11 [kube_kubeadm_scheduler_extra_args]", `minor: (unset) -> "1.33"`, `memory: (unset) -> "True"`, `pods: (unset) -> "110"`, `peer: (unset) -> "10.77.0.21"`} {
			assert.Contains(t, preview.text, want)
		}
		c.set(vars{"kubelet_max_pods": "{{ 'sesame-open' | no_such_filter }}"})
		run := c.tryPlaybook(t.Context(), upgradePlaybook, "--check")
		assert.Contains(t, run.text, "kubelet_max_pods cannot be evaluated")
		assert.NotContains(t, run.text, "sesame")
	})

	settings := vars{
		"kubelet_max_pods": 100, "kube_apiserver_enable_admission_plugins": []string{"NodeRestriction"},
		"kube_kubeadm_apiserver_extra_args": vars{"enable-admission-plugins": "DenyServiceExternalIPs"},
	}
	c.step("a hook runs on a drained node, and a prompt comes before the first change", func(t *testing.T, c cluster) {
		c.kubectl("delete poddisruptionbudgets --all")
		hook := filepath.Join(t.TempDir(), "hook.yml")
		write(t, hook, fmt.Sprintf(loggingHook, "hook"))
		c.set(with(settings, vars{"post_upgrade_hooks": []string{hook}, "upgrade_node_confirm": true}))
		run := c.playbook()
		assert.Equal(t, "cp1 hook true\nw1 hook true", c.sh("cp1", "cat /run/hooks.log"))
		assert.Regexp(t, `(?s)Wait for the operator.*"steps": \[[^]]*"cp1: restart kube-apiserver"`, run.text)
		assert.Contains(t, c.commandLine("cp1", lab.APIServer), "--enable-admission-plugins=NodeRestriction,DenyServiceExternalIPs")
	})

	c.step("a mistyped variable undoes nothing", func(_ *testing.T, c cluster) {
		delete(settings, "kubelet_max_pods")
		c.refused(with(settings, vars{"kubelet_max_psod": 100}), "misspelling of kubelet_max_pods, which an earlier run applied", "kubelet_max_psod")
	})
}
