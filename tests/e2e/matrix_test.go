//go:build lab

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/tests/lab"
)

// hops takes etcd to the patch release that each of its minor versions needs first.
var hops = []struct{ kubernetes, etcd string }{
	{"1.30.3", "3.5.21"}, {"1.31.4", "3.5.21"}, {"1.32.3", "3.5.21"}, {"1.33.4", "3.5.32"},
	{"1.34.3", "3.6.5"}, {"1.35.12", "3.6.5"}, {"1.36.8", "3.6.12"}, {"1.37.3", "3.7.0"},
}

func TestMatrix(t *testing.T) {
	spec := lab.Spec{Layout: lab.Kubespray, Workers: 2, From: "1.29.4", To: hops[len(hops)-1].kubernetes}
	for _, hop := range hops {
		spec.Via, spec.ExtraEtcd = append(spec.Via, hop.kubernetes), append(spec.ExtraEtcd, hop.etcd)
	}
	c := start(t, spec)
	_, controlPlanes := c.nodes()
	c.kubectl("create configmap oldest")
	for i, hop := range hops {
		c.step(hop.kubernetes, func(t *testing.T, c cluster) {
			c.Spec.To = hop.kubernetes
			flag := fmt.Sprintf("%dh", i+2)
			variables := vars{"kube_version": hop.kubernetes, "etcd_version": hop.etcd, "kube_apiserver_node_port_range": portRange, "event_ttl_duration": flag, "dns_mode": "coredns"}
			if hop.kubernetes >= "1.35" { // The lab's machine may have cgroup v1.
				variables = with(variables, vars{"kubelet_fail_cgroup_v1": false, "kubeadm_ignore_preflight_errors": []string{"SystemVerification"}})
			}
			c.set(variables)
			var run outcome
			var report lab.Report
			assert.Empty(t, c.failedRequests(func() { report = c.watch(func() { run = c.playbook() }) }))
			assert.NotContains(t, run.text, "[etcd-version]")
			c.assertUpgraded()
			for _, node := range controlPlanes {
				assert.Contains(t, c.commandLine(node, lab.APIServer), "--event-ttl="+flag)
				assert.Contains(t, c.runningVersion(node, lab.Etcd), "etcd Version: "+hop.etcd)
				assert.Contains(t, []int{1, 2}, report.Starts(node, lab.APIServer), node)
			}
			assert.Equal(t, 1, report.MaxAPIServersDown)
			assert.Empty(t, report.Skews)
			require.Equal(t, "configmap/oldest", c.kubectl("get configmap oldest -o name"))
			c.Spec.From = hop.kubernetes
		})
	}
	c.assertNothingToDo()
}

// eightMinorVersions starts a cluster at 1.29, with the variables that take it to 1.37.
func eightMinorVersions(t *testing.T) cluster {
	last := hops[len(hops)-1]
	spec := lab.Spec{Layout: lab.Kubespray, Workers: 2, From: "1.29.4", To: last.kubernetes, ExtraEtcd: []string{"3.5.32", "3.6.11", last.etcd}}
	for _, hop := range hops[:len(hops)-1] {
		spec.Via = append(spec.Via, hop.kubernetes)
	}
	c := start(t, spec)
	c.set(vars{
		"kube_version": last.kubernetes, "refit_via": spec.Via, "etcd_version": last.etcd, "kube_apiserver_node_port_range": portRange, "dns_mode": "coredns",
		"kubelet_fail_cgroup_v1": false, "kubeadm_ignore_preflight_errors": []string{"SystemVerification"},
	})
	return c
}

func TestMatrixInOneRun(t *testing.T) {
	c := eightMinorVersions(t)
	c.walk(3)
	assert.Contains(t, c.runningVersion("cp1", lab.Etcd), "etcd Version: "+hops[len(hops)-1].etcd)
}

func TestMatrixKilledInEachHop(t *testing.T) {
	c := eightMinorVersions(t)
	c.survives(3, [][3]string{
		{"cp1", manifestAt("1.30.3"), killModule},
		{"cp1", "kubectl -n kube-system get daemonset kube-proxy -o wide | grep -q v1.31.4", ""},
		{"w1", "kubelet --version | grep -q v1.32.3", ""},
		{"cp2", manifestAt("1.33.4"), ""},
		{"cp3", manifestAt("1.34.3"), killModule},
		{"cp2", "kubelet --version | grep -q v1.35.12", killModule},
		{"cp3", manifestAt("1.36.8"), ""},
		{"cp1", "[ -n \"$(kubectl get node w2 -o 'jsonpath={.spec.unschedulable}')\" ] && " + manifestAt("1.37.3"), ""},
	})
}
