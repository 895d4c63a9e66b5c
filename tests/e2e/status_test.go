//go:build lab

package e2e

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/tests/lab"
)

func (c cluster) status(args ...string) string {
	c.t.Helper()
	run := c.tryPlaybook(c.t.Context(), "kuberefit.kubeadm.status", args...)
	require.NoError(c.t, run.err, run.text)
	c.t.Log(run.text)
	return run.text
}

// quietStatus requires that nothing is written or downloaded.
func (c cluster) quietStatus() string {
	c.t.Helper()
	downloads := func() string {
		log, err := os.ReadFile(c.HubLog())
		require.NoError(c.t, err)
		return string(log)
	}
	before := c.fingerprint() + downloads()
	text := c.status()
	assert.Equal(c.t, before, c.fingerprint()+downloads())
	return text
}

func TestStatus(t *testing.T) {
	c := start(t, lab.DefaultSpec())
	c.step("a healthy cluster", func(t *testing.T, c cluster) {
		text := c.status()
		assert.Contains(t, text, "\n  No problem was found. The cluster matches the inventory.\n")
		assert.Regexp(t, `v1.33.4 +v1.33.4 +v3.5.21 +containerd \d.* cp1, cp2, cp3\n +v1.33.4 +- +- +containerd \d.* w1, w2\n`, text)
		assert.Regexp(t, `(?s)healthy, leader.*control plane +20\d\d-.*No run is recorded`, text)
	})
	c.step("a newer version and drift, after a run", func(t *testing.T, c cluster) {
		c.set(vars{"node_labels": vars{"tier": "a"}})
		c.playbook()
		c.set(vars{"kube_version": "1.36.8", "node_labels": vars{"tier": "b"}, "kube_apiserver_node_port_range": portRange, "kubelet_max_pods": "{{ 120 if ansible_hostname == 'w1' else omit }}"})
		text := c.quietStatus()
		assert.Contains(t, text, "cp1, cp2, cp3, w1, w2: Kubernetes: v1.33.4 -> v1.36.8 [kube_version]")
		assert.Regexp(t, `cp1, cp2, cp3: kube-apiserver --service-node-port-range: \S+ -> "?`+portRange, text)
		assert.Regexp(t, `\n  w1: kubelet maxPods: \S+ -> 120 \[kubelet_max_pods\]`, text)
		assert.Regexp(t, `(?s)label tier: "a" -> "b".* done +node_labels`, text)
	})
	c.step("no API, no SSH to w2, and a bad variable on w1", func(t *testing.T, c cluster) {
		c.set(vars{"ansible_port": only("w2", 1), "refit_timeuot": only("w1", "1m")})
		_, controlPlanes := c.nodes()
		for _, node := range controlPlanes {
			c.sh(node, "cd /etc/kubernetes/manifests; mv kube-apiserver.yaml .kube-apiserver.yaml.parked")
		}
		for _, node := range controlPlanes {
			c.eventually(node, "! kubectl get --raw /readyz --request-timeout 2s")
		}
		text := c.status()
		for _, line := range []string{
			"Kubernetes v1.33.4, read from 4 of 5 hosts", "Ansible cannot read w2", "The API cannot be read", "w1: unknown variable refit_timeuot",
			"cp1, cp2, cp3: a run has stopped kube-apiserver", "healthy, leader", "The Nodes, the lock, the history",
		} {
			assert.Contains(t, text, line)
		}
	})
}

func TestStatusOfEtcdServices(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.KubesprayHostEtcd, Workers: 2})
	c.set(vars{"etcd_version": nextEtcd})
	assert.Contains(t, c.quietStatus(), "cp1, cp2, cp3: etcd version: v3.5.21 -> v"+nextEtcd)

	// With other groups, the same machine stands for a host that runs only etcd.
	c.set(nil)
	c.sh("cp3", "systemctl stop etcd")
	hosts := t.TempDir() + "/hosts.ini"
	require.NoError(t, os.WriteFile(hosts, []byte("[etcd]\ne2 ansible_host="+c.Spec.Nodes()[1].IP+"\n"), 0o644))
	text := c.status("-i", hosts, "--limit", "e2,cp3")
	assert.Regexp(t, `\n  - +- +v3.5.21 +- +Debian.* e2\n`, text)
	assert.Regexp(t, `(?s)etcd member \S+ is not healthy.*cp3: etcd.service is not running.*etcd service +2\d\d\d-`, text)
}
