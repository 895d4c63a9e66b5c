//go:build lab

package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/tests/lab"
)

// required leaves out the raft snapshots, since the entries that make one member take one may do so for the others too.
func required(steps []string) []string {
	return slices.DeleteFunc(steps, func(step string) bool { return strings.Contains(step, "snapshot-raft") })
}

// walk runs once, and holds the run to its preview, to the skew policy and to so many drains for each node.
func (c cluster) walk(drains int) {
	t := c.t
	all, controlPlanes := c.nodes()
	before := c.fingerprint()
	preview, planned := c.preview()
	require.Equal(t, before, c.fingerprint(), "the preview wrote something")
	assert.Contains(t, preview.text, "Kubernetes v"+strings.Join(c.Spec.Versions(), " -> v")+".")
	assert.NotContains(t, preview.text, "unverified")

	var run outcome
	var report lab.Report
	assert.Empty(t, c.failedRequests(func() { report = c.watch(func() { run = c.playbook() }) }))
	assert.ElementsMatch(t, required(planned), required(run.steps()))
	assert.Empty(t, report.Skews)
	assert.Equal(t, 1, report.MaxAPIServersDown)
	for _, node := range all {
		assert.Len(t, slices.DeleteFunc(run.steps(), func(step string) bool { return step != node+": drain" }), drains, node)
		assert.Equal(t, drains, report.Starts(node, lab.Kubelet), node)
	}
	for _, node := range controlPlanes {
		assert.GreaterOrEqual(t, report.Starts(node, lab.APIServer), len(c.Spec.Via)+1, node)
	}
	c.assertUpgraded()
	c.assertNothingToDo()
}

func TestThreeMinorVersions(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubespray, Workers: 2, From: "1.31.4", Via: []string{"1.32.3", "1.33.4"}, ExtraEtcd: []string{nextEtcd}})
	wanted := vars{"kube_version": c.Spec.To, "kube_apiserver_node_port_range": portRange, "dns_mode": "coredns"}
	c.step("a gate that only the last version rejects", func(t *testing.T, c cluster) {
		c.set(with(wanted, vars{"kube_apiserver_feature_gates": []string{"PodDisruptionConditions=true"}}))
		var text string
		assert.Empty(t, c.watch(func() { text = c.failingPlaybook() }).Started)
		assert.Contains(t, text, "kube-apiserver v1.34.3 has no feature gate PodDisruptionConditions; correct kube_apiserver_feature_gates")
	})
	c.step("a mirror that lists no releases", func(t *testing.T, c cluster) {
		c.set(with(wanted, vars{"dl_k8s_io_url": lab.BaseURL + "/mirror"}))
		assert.Contains(t, c.failingPlaybook("--check"), "in the form refit_via: [")
	})
	c.step("staging alone", func(t *testing.T, c cluster) {
		c.set(with(wanted, vars{"refit_via": c.Spec.Via}))
		assert.Empty(t, c.watch(func() { c.playbook("--tags", "download") }).Started)
		assert.Equal(t, "v1.32.3 v1.33.4 v1.34.3", c.sh("cp2", "cd /var/lib/kuberefit/stage; echo v*"))
	})
	c.step("with settings that only later versions have", func(t *testing.T, c cluster) {
		c.set(with(wanted, vars{
			"etcd_version": nextEtcd, "kube_feature_gates": []string{"HostnameOverride=true"}, "kube_kubeadm_apiserver_extra_args": vars{"emulation-forward-compatible": "false"},
		}))
		c.walk(1)
		assert.Subset(t, c.commandLine("cp2", lab.APIServer), []string{"--emulation-forward-compatible=false", "--feature-gates=HostnameOverride=true"})
		assert.Contains(t, c.runningVersion("cp2", lab.Etcd), "etcd Version: "+nextEtcd)
	})
}

// survives interrupts a run once for each node, condition and harm, and then lets one finish with so many drains of a worker.
func (c cluster) survives(drains int, blows [][3]string) {
	report := c.watch(func() {
		for _, each := range blows {
			require.Error(c.t, c.interrupt(each[0], each[1], each[2]).err)
		}
		c.playbook()
	})
	assert.Empty(c.t, report.Skews)
	assert.Equal(c.t, 1, report.MaxAPIServersDown)
	assert.Equal(c.t, drains, report.Starts("w2", lab.Kubelet))
	c.assertUpgraded()
	c.assertNothingToDo()
}

func manifestAt(v string) string {
	return "grep -qs kube-apiserver:v" + v + " /etc/kubernetes/manifests/kube-apiserver.yaml"
}

// TestFaultsThatInterruptEachHop has packages, whose repository names the releases, and kubelets that move twice.
func TestFaultsThatInterruptEachHop(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubeadm, Workers: 2, From: "1.29.4", Via: []string{"1.30.3", "1.31.4", "1.32.3", "1.33.4"}})
	wanted, ticket := vars{"kube_version": c.Spec.To, "kube_apiserver_node_port_range": portRange}, filepath.Join(t.TempDir(), "plan.json")
	c.set(wanted)
	c.playbook("--check", "-e", "refit_plan_file="+ticket)
	c.set(with(wanted, vars{"refit_approved_plan": ticket}))
	c.survives(2, [][3]string{
		{"cp1", manifestAt("1.30.3"), killModule},
		{"cp1", "kubectl -n kube-system get daemonset kube-proxy -o wide | grep -q v1.31.4", ""},
		{"w1", "kubelet --version | grep -q v1.32.3", ""},
		{"cp2", manifestAt("1.33.4"), ""},
		{"cp3", manifestAt("1.34.3"), killModule},
	})
}

func TestTwoMinorVersionsOfAnEtcdService(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.KubesprayHostEtcd, Workers: 2, ExtraEtcd: []string{"3.5.32", "3.6.11", "3.7.0"}})
	c.set(vars{"etcd_version": "3.7.0"})
	_, planned := c.preview()
	stopWriting := c.keepWriting()
	assert.ElementsMatch(t, required(planned), required(c.playbook().steps()))
	written, fewestMembers := stopWriting()
	assert.GreaterOrEqual(t, fewestMembers, 2)
	assert.Subset(t, strings.Fields(c.kubectl("get configmaps -o 'jsonpath={..metadata.name}'")), written)
	for _, host := range c.etcdHosts() {
		assert.Contains(t, c.runningVersion(host, lab.Etcd), "etcd Version: 3.7.0")
	}
	c.assertNothingToDo()
}
