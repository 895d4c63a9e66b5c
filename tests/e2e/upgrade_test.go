//go:build lab

package e2e

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/tests/lab"
)

const (
	portRange     = "30001-32766"
	portRangeFlag = "--service-node-port-range=" + portRange
)

func TestUpgrade(t *testing.T) {
	for name, spec := range map[string]lab.Spec{
		"kubespray":           {Layout: lab.Kubespray, Workers: 2},
		"kubespray-host-etcd": {Layout: lab.KubesprayHostEtcd, Workers: 2},
		"kubeadm":             {Layout: lab.Kubeadm, Workers: 2, ExtraEtcd: []string{"3.7.0"}},
		"single-node":         {Layout: lab.Kubespray, ControlPlanes: 1},
	} {
		t.Run(name, func(t *testing.T) { upgrade(t, start(t, spec)) })
	}
}

func upgrade(t *testing.T, c cluster) {
	_, controlPlanes := c.nodes()
	c.set(vars{"kube_version": c.Spec.To, "kube_apiserver_node_port_range": portRange, "dl_k8s_io_url": lab.BaseURL, "dns_mode": "coredns"})
	kept := c.plantLocalSettings()
	elections := func() int { return 0 }
	if c.Spec.Layout != lab.KubesprayHostEtcd {
		c.makeLeader("cp1")
		first := c.etcdStatus("cp1").Term
		elections = func() int { return c.etcdStatus("cp1").Term - first }
	}

	before := c.fingerprint()
	var preview outcome
	var planned []string
	quiet := c.watch(func() { preview, planned = c.preview() })
	require.Equal(t, before, c.fingerprint(), "the preview wrote something")
	assert.Empty(t, quiet.Started)
	assert.Contains(t, preview.text, " -> "+portRange+" [kube_apiserver_node_port_range]")

	var run outcome
	var report lab.Report
	failed := c.failedRequests(func() { report = c.watch(func() { run = c.playbook() }) })
	// Staging runs on all hosts at once, so only there the order is open.
	isStage := func(step string) bool { return strings.HasSuffix(step, ": stage") }
	planned, done := required(planned), required(run.steps())
	assert.ElementsMatch(t, planned, done)
	assert.Equal(t, slices.DeleteFunc(planned, isStage), slices.DeleteFunc(done, isStage))

	c.assertUpgraded()
	assert.Equal(t, kept, c.localSettings())
	passes := 2
	if c.Spec.Layout == lab.Kubeadm { // Only there does etcd go to 3.6.
		passes++
		assert.Contains(t, preview.text, "registry.k8s.io/etcd:3.5.21-0 -> registry.k8s.io/etcd:3.5.32-0")
	}
	c.assertNoProbeIsLeft()
	assert.NotContains(t, run.text, "already fails before the change")
	starts := 0
	for _, node := range controlPlanes {
		starts += report.Starts(node, lab.APIServer)
		assert.LessOrEqual(t, report.Starts(node, lab.Etcd), report.Starts(node, lab.APIServer), node)
		assert.Regexp(t, node+` \(control-plane node \d of \d\): .*restart .*kube-apiserver`, run.text)
		assert.Subset(t, strings.Fields(c.kubectl("get events --field-selector source=kuberefit,involvedObject.name="+node+" -o 'jsonpath={..reason}'")), []string{"Updated"})
	}
	assert.Equal(t, (passes-1)*len(controlPlanes)+min(1, len(controlPlanes)-1), starts, "for etcd's patch release, for version and flag, and for the first of several nodes' kubelet")
	assert.Equal(t, 1, report.MaxAPIServersDown)
	assert.Empty(t, report.Skews)
	if len(controlPlanes) > 1 {
		assert.Equal(t, 2, report.MinWebReady, "the drains evict one pod at a time")
		assert.Empty(t, failed)
		assert.LessOrEqual(t, elections(), map[int]int{2: 2, 3: 4}[passes], "the leadership moves once in a pass, and twice in a third, which begins on the leader's node")
	}
	c.assertNothingToDo()
	if len(c.Spec.ExtraEtcd) > 0 {
		c.step("etcd 3.7", toEtcd37)
	}
}

// toEtcd37 starts from members that have taken no raft snapshot since 3.5.
func toEtcd37(t *testing.T, c cluster) {
	c.set(vars{"kube_version": c.Spec.To, "kube_apiserver_node_port_range": portRange, "dl_k8s_io_url": lab.BaseURL, "dns_mode": "coredns", "etcd_version": "3.7.0"})
	_, planned := c.preview()
	assert.Subset(t, planned, []string{"cp1: patch-etcd", "cp1: snapshot-raft", "cp3: patch-etcd", "cp3: snapshot-raft"})
	assert.Empty(t, c.failedRequests(func() { c.playbook() }))
	for _, node := range []string{"cp1", "cp2", "cp3"} {
		assert.Contains(t, c.runningVersion(node, lab.Etcd), "etcd Version: 3.7.0")
	}
}

// plantLocalSettings adds what a careless upgrade would lose, and returns it with what was there already.
func (c cluster) plantLocalSettings() string {
	c.kubectl("-n kube-public delete rolebinding kubeadm:bootstrap-signer-clusterinfo")
	if c.Spec.Layout == lab.Kubeadm {
		c.sh("w1", "echo 'maxPods: 77' >>/var/lib/kubelet/config.yaml")
		c.sh("cp2", "echo 'maxPods: 88' >>/var/lib/kubelet/config.yaml")
	}
	return c.localSettings()
}

func (c cluster) localSettings() string {
	settings := c.kubectl("-n kube-system get configmap kube-proxy -o 'jsonpath={.data}'") + c.kubectl("-n kube-public get rolebindings -o name")
	all, controlPlanes := c.nodes()
	for _, node := range all {
		if c.Spec.Layout == lab.Kubeadm {
			settings += c.sh(node, "apt-mark showhold; grep maxPods /var/lib/kubelet/config.yaml || true; ls /etc/kubernetes/*.yaml /usr/local/bin 2>/dev/null || true")
		} else {
			settings += c.sh(node, "cat /etc/kubernetes/kubelet.env /etc/kubernetes/kubelet-config.yaml /etc/systemd/system/kubelet.service; grep server: /etc/kubernetes/kubelet.conf")
		}
	}
	for _, node := range controlPlanes {
		settings += c.sh(node, "cd /etc/kubernetes/manifests; cat *.yaml | grep -E -- '--(initial-cluster|etcd-certfile)' | sort")
	}
	if c.Spec.Layout != lab.Kubeadm {
		settings += c.kubectl("-n kube-system get deployment coredns -o 'jsonpath={.metadata.generation}'") +
			c.kubectl("-n kube-system get configmap kubeadm-config -o yaml | grep -E '^ +(controlPlaneEndpoint|certFile):'")
	}
	return settings
}

func (c cluster) assertUpgraded() {
	t, to := c.t, "v"+c.Spec.To
	require.NoError(t, c.WaitHealthy(t.Context()))
	all, controlPlanes := c.nodes()

	stored := c.kubectl("-n kube-system get configmap kubeadm-config -o 'jsonpath={.data.ClusterConfiguration}'")
	assert.Contains(t, stored, "kubernetesVersion: "+to)
	assert.Contains(t, stored, portRange)
	for _, node := range all {
		assert.Equal(t, to, c.kubectl("get node "+node+" -o 'jsonpath={.status.nodeInfo.kubeletVersion}{.spec.unschedulable}{.metadata.annotations.kuberefit\\.io/cordon}'"), node)
		assert.Equal(t, to, c.sh(node, "kubeadm version -o short"), node)
		assert.Equal(t, "Kubernetes "+to, c.runningVersion(node, lab.Kubelet), node)
		assert.Contains(t, c.kubectl("-n kube-system get pods -l k8s-app=kube-proxy --field-selector spec.nodeName="+node+" -o 'jsonpath={..status.containerStatuses[0].image}'"), ":"+to, node)
		assert.Empty(t, c.sh(node, "ls -A /var/lib/kuberefit/stage /var/lib/kuberefit/upgrade.json /etc/kubernetes/manifests/.[a-z]* 2>/dev/null || true"), node)
		if c.Spec.Layout == lab.Kubeadm {
			assert.Equal(t, strings.Repeat(c.Spec.To+"-1.1 ", 3), c.sh(node, "dpkg-query -Wf '${Version} ' kubeadm kubelet kubectl; dpkg --verify kubeadm kubelet kubectl")+" ", node)
		}
	}
	for _, node := range controlPlanes {
		for _, program := range []string{lab.APIServer, lab.ControllerManager, lab.Scheduler} {
			assert.Contains(t, c.sh(node, "cat /etc/kubernetes/manifests/"+program+".yaml"), program+":"+to, node)
			assert.Equal(t, "Kubernetes "+to, c.runningVersion(node, program), "%s on %s", program, node)
		}
		assert.Contains(t, c.sh(node, "cat /etc/kubernetes/manifests/kube-apiserver.yaml"), portRangeFlag, node)
		assert.Contains(t, c.commandLine(node, lab.APIServer), portRangeFlag, node)
		if c.Spec.Layout != lab.Kubeadm {
			file := c.sh(node, "kubeadm config validate --config /etc/kubernetes/kubeadm-config.yaml; cat /etc/kubernetes/kubeadm-config.yaml")
			assert.Contains(t, file, portRange, node)
			assert.NotContains(t, file, c.Spec.From, node)
		}
	}
	if c.Spec.Layout == lab.Kubeadm {
		wanted := c.sh("cp1", "kubeadm config images list --kubernetes-version "+to)
		assert.Contains(t, wanted, c.kubectl("-n kube-system get deployment coredns -o 'jsonpath={.spec.template.spec.containers[0].image}'"))
		assert.Contains(t, wanted, c.sh("cp3", "sed -n 's/^ *image: //p' /etc/kubernetes/manifests/etcd.yaml"))
	}
	assert.Contains(t, c.sh("cp1", "kubectl create service nodeport outside --tcp 80 --node-port 30000 2>&1 || true"), portRange)
	c.kubectl("logs deployment/web")
}

// runningVersion asks the very file that a process runs.
func (c cluster) runningVersion(node, program string) string {
	process, err := c.Process(node, program)
	require.NoError(c.t, err)
	return c.sh(node, "/proc/"+strconv.Itoa(process.PID)+"/exe --version")
}

func (c cluster) assertNothingToDo() {
	before := c.fingerprint()
	var run outcome
	report := c.watch(func() { run = c.playbook() })
	all, _ := c.nodes()
	for _, node := range all {
		assert.Equal(c.t, "0", run.changed()[node], node)
	}
	assert.Contains(c.t, run.text, "Nothing to do.")
	assert.Empty(c.t, report.Started)
	assert.Equal(c.t, before, c.fingerprint())
}
