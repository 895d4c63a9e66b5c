//go:build lab

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/tests/lab"
)

// hook returns a task file that runs a script on a node.
func (c cluster) hook(node, script string) string {
	path := filepath.Join(c.t.TempDir(), "hook.yml")
	write(c.t, path, fmt.Sprintf("- {ansible.builtin.shell: %q, delegate_to: %s}\n", script, node))
	return path
}

// TestFaultsBetweenPlanAndRun has cases that stand alone: each leaves the cluster healthy, whatever its outcome.
func TestFaultsBetweenPlanAndRun(t *testing.T) {
	whole := start(t, lab.Spec{Layout: lab.Kubespray, Workers: 2})
	each := func(name string, run func(t *testing.T, c cluster)) {
		t.Run(name, func(t *testing.T) {
			c := cluster{whole.Cluster, t}
			c.sh("cp1", "rm -f /run/hook.log; touch /run/hook.log")
			defer func() {
				c.sh("cp3", "pkill -CONT -x etcd || true")
				c.dropLock()
				c.eventually("cp1", "kubectl uncordon cp1 cp2 cp3 w1 w2")
				require.NoError(t, c.WaitHealthy(t.Context()))
			}()
			run(t, c)
		})
	}
	logged := func(c cluster) string { return c.sh("cp1", "cat /run/hook.log") }

	each("a hand edit is found with a kubeadm of the next version installed", func(t *testing.T, c cluster) {
		const manifest = "/etc/kubernetes/manifests/kube-scheduler.yaml"
		c.sh("cp2", "cp /usr/local/bin/kubeadm "+manifest+" /root/; sed -i 's/^    - kube-scheduler$/&\\n    - --v=3/' "+manifest)
		defer c.sh("cp2", "cp /root/kubeadm /usr/local/bin/; cp /root/kube-scheduler.yaml "+manifest)
		c.sh("cp2", "python3 -c 'import sys, urllib.request as r; r.urlretrieve(*sys.argv[1:])' "+lab.BaseURL+"/release/v"+c.Spec.To+"/bin/linux/amd64/kubeadm /usr/local/bin/kubeadm")
		c.set(vars{"kube_version": c.Spec.To})
		failure := c.failingPlaybook("--check", "--limit", "cp2")
		assert.Contains(t, failure, "kube-scheduler would lose what only its manifest holds (--v: 3")
		assert.Equal(t, 1, strings.Count(failure, "[hand-edit]"), failure)
	})

	each("a node that has come to need a drain is not restarted", func(t *testing.T, c cluster) {
		defer c.kubectl("delete pods -l crowd --now")
		crowd := `for i in $(seq 12); do kubectl run crowd-$i -l crowd=1 --image registry.lab.test/web:1 --overrides '{"spec": {"nodeName": "w1"}}'; done`
		c.set(vars{"kubelet_max_pods": only("w1", 12), "refit_hooks_before_workers": c.hook("cp1", crowd)})
		assert.Contains(t, c.failingPlaybook("--limit", "cp1,w1"), "w1: drain (its pods would exceed the node's allocatable pods)")
		assert.NotContains(t, c.kubeletSettings("w1"), `"maxPods":12`)
	})

	each("an approved plan, a hook that is owed, and the lock during a hook", func(t *testing.T, c cluster) {
		const renewed = "kubectl -n kube-system get lease kuberefit -o 'jsonpath={.spec.renewTime}'"
		approved := filepath.Join(t.TempDir(), "approved.json")
		c.set(vars{"kubelet_max_pods": 101, "refit_hooks_after_uncordon": c.hook("cp1", `if [ -s /run/hook.log ]; then echo again >>/run/hook.log; exit; fi
			before=$(`+renewed+`); sleep 20; [ $before = $(`+renewed+`) ] && echo lapsing >/run/hook.log || echo renewed >/run/hook.log; false`)})
		c.playbook("--check", "--limit", "w2", "-e", "refit_plan_file="+approved)
		c.failingPlaybook("--limit", "w2")
		assert.Equal(t, "renewed", logged(c))
		c.dropLock()
		run := c.playbook("--limit", "w2")
		assert.True(t, strings.HasSuffix(logged(c), "again"), "the rerun runs the hook")
		assert.Equal(t, []string{"w2: run-hooks"}, run.steps())
		assert.Contains(t, c.playbook("--limit", "w2", "-e", "refit_approved_plan="+approved).text, "Nothing to do.")
		assert.Contains(t, c.failingPlaybook("--limit", "w1", "-e", "refit_approved_plan="+approved), "not in the file: w1: configure-kubelet")
	})

	each("a node whose drain fails keeps its pending taint", func(t *testing.T, c cluster) {
		c.deploy("held", 1, vars{"nodeName": "w1"})
		c.kubectl("create poddisruptionbudget held --selector app=held --min-available 1")
		defer c.kubectl("delete poddisruptionbudget/held deployment/held --cascade=foreground")
		c.set(vars{"kubelet_cpu_manager_policy": "static", "drain_timeout": "3s", "drain_retries": 0, "drain_pod_selector": "app=held", "refit_waive": "drain"})
		c.failingPlaybook("--limit", "w1,w2")
		assert.Equal(t, "kuberefit.io/pending", c.kubectl("get node w1 -o 'jsonpath={.spec.unschedulable}{.spec.taints[*].key}'"))
	})

	each("an etcd member that the run leaves unhealthy is not verified", func(t *testing.T, c cluster) {
		c.set(vars{"kubelet_max_pods": only("w2", 102), "refit_hooks_after_uncordon": only("w2", c.hook("cp3", "pkill -STOP -x etcd"))})
		run := c.tryPlaybook(t.Context(), upgradePlaybook, "--limit", "cp1,w2")
		assert.Error(t, run.err)
		assert.Contains(t, run.text, "etcd member cp3 is not healthy")
		assert.NotContains(t, run.text, "steps, verified")
	})

	each("no control-plane node is drained while another is down", func(t *testing.T, c cluster) {
		c.set(vars{
			"kubelet_max_pods": 103, "refit_timeout": only("cp2", "15s"),
			"refit_hooks_after_uncordon": only("cp1", c.hook("cp3", "pkill -STOP -x etcd")), "refit_hooks_while_drained": only("cp2", c.hook("cp1", "echo rebooted >/run/hook.log")),
			"kubelet_cpu_manager_policy": only("cp2", "static"),
		})
		run := c.tryPlaybook(t.Context(), upgradePlaybook, "--limit", "cp1,cp2")
		assert.Error(t, run.err)
		assert.Contains(t, run.text, "before touching cp2")
		assert.Contains(t, run.text, "2 of 6 steps were done")
		assert.Empty(t, logged(c))
		assert.Empty(t, c.kubectl("get node cp2 -o 'jsonpath={.spec.unschedulable}'"))
	})

	each("a component comes back by itself when the module dies", func(t *testing.T, c cluster) {
		const parked = "/etc/kubernetes/manifests/.kube-apiserver.yaml.parked"
		defer c.sh("cp1", "[ ! -e "+parked+" ] || mv "+parked+" /etc/kubernetes/manifests/kube-apiserver.yaml")
		c.set(vars{"event_ttl_duration": "2h"})
		require.Error(t, c.interrupt("cp1", "[ -e "+parked+" ]", killModule).err)
		assert.Empty(t, c.sh("cp1", "sleep 2; find /etc/kubernetes/manifests -name '*.parked'"))
	})
}

// TestFaultsLeftByAnEarlierRelease needs KUBEREFIT_EARLIER, a collections path that has that release.
func TestFaultsLeftByAnEarlierRelease(t *testing.T) {
	earlier := os.Getenv("KUBEREFIT_EARLIER")
	if earlier == "" {
		t.Skip("KUBEREFIT_EARLIER is not set")
	}
	c := start(t, lab.Spec{Layout: lab.Kubespray, Workers: 2, Etcdutl: true})
	c.kubectl("create configmap before")
	c.set(vars{"kube_version": c.Spec.To, "kube_apiserver_node_port_range": portRange, "kube_feature_gates": []string{"MemoryQoS=false"}})
	c.step("the earlier release is killed with a control plane out of service", func(t *testing.T, c cluster) {
		t.Setenv("ANSIBLE_COLLECTIONS_PATH", earlier)
		require.Error(t, c.interrupt("cp2", etcdIsParked, killModule).err)
		c.dropLock()
	})
	_, steps := c.preview()
	assert.Contains(t, steps, "cp2: start etcd")
	c.playbook()
	c.assertUpgraded()
	c.assertNothingToDo()
	c.step("its backup is restored", restoreAfterUpgrade)
}
