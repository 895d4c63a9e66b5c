//go:build lab

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/kuberefit/kuberefit/tests/lab"
)

const (
	etcdIsParked = "[ -e /etc/kubernetes/manifests/.etcd.yaml.parked ]"
	killModule   = "pkill -KILL -f '^/var/lib/kuberefit/modules/'"
)

// interrupt starts a run, waits until a condition holds on a node, and does harm there. With no harm, the controller dies.
func (c cluster) interrupt(node, condition, harm string) outcome {
	c.t.Helper()
	ctx, killController := context.WithCancel(c.t.Context())
	defer killController()
	waiting, stopWaiting := context.WithCancel(ctx)
	var run outcome
	var playing sync.WaitGroup
	playing.Go(func() {
		defer stopWaiting()
		run = c.tryPlaybook(ctx, upgradePlaybook)
	})
	output, _ := c.Command(waiting, node, "sh", "-c", "until "+condition+"; do sleep 0.1; done; echo struck; "+harm).Output()
	if harm == "" {
		killController()
	}
	playing.Wait()
	require.Contains(c.t, string(output), "struck", run.text)
	return run
}

// keepWriting creates objects until stop is called, which returns the names of those that the API acknowledged,
// and the fewest etcd members that ran at one time.
func (c cluster) keepWriting() (stop func() ([]string, int)) {
	members := c.etcdHosts()
	fewest := len(members)
	config, err := c.RESTConfig()
	require.NoError(c.t, err)
	config.Timeout = 5 * time.Second
	client, err := rest.HTTPClientFor(config)
	require.NoError(c.t, err)
	ctx, cancel := context.WithCancel(c.t.Context())
	var names []string
	var writing sync.WaitGroup
	writing.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			name := fmt.Sprint("write-", i)
			response, err := client.Post(config.Host+"/api/v1/namespaces/default/configmaps", "application/json", strings.NewReader(`{"metadata":{"name":"`+name+`"}}`))
			if err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusCreated {
				names = append(names, name)
			}
			fewest = min(fewest, len(slices.DeleteFunc(slices.Clone(members), func(node string) bool {
				_, err := c.Process(node, lab.Etcd)
				return err != nil
			})))
			time.Sleep(500 * time.Millisecond)
		}
	})
	return func() ([]string, int) {
		cancel()
		writing.Wait()
		return names, fewest
	}
}

// TestFaultsThatInterrupt strikes one upgrade again and again, each time at a later step. Every rerun must get past the last one's wreck.
func TestFaultsThatInterrupt(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubespray, Workers: 2})
	var probes []vars
	for _, probe := range []string{"liveness", "readiness", "startup"} {
		probes = append(probes, vars{"op": "replace", "path": "/spec/containers/0/" + probe + "Probe", "value": vars{"tcpSocket": vars{"port": 6443}, "failureThreshold": 24}})
	}
	c.set(vars{
		"kube_version": c.Spec.To, "kube_apiserver_node_port_range": portRange, "refit_backups_kept": 2, "kube_image_repo": "mirror.lab.test",
		"kube_api_anonymous_auth": false, "kubeadm_patches": []vars{{"target": lab.APIServer, "type": "json", "patch": probes}},
	})
	c.kubectl("cordon cp3")
	c.makeLeader("cp3")
	stopWriting := c.keepWriting()

	c.step("the controller dies while staging", func(_ *testing.T, c cluster) {
		c.interrupt("w1", "pgrep -f '^/var/lib/kuberefit/modules/.*node_visit'", "")
		c.dropLock()
	})
	c.step("the module dies in the snapshot", func(t *testing.T, c cluster) {
		require.Error(t, c.interrupt("cp1", "[ -e /var/lib/kuberefit/backups/.partial ]", killModule).err)
		c.dropLock()
	})
	c.step("the module dies with etcd out of service", func(t *testing.T, c cluster) {
		require.Error(t, c.interrupt("cp1", etcdIsParked, killModule).err)
		c.dropLock()
	})
	c.step("kubeadm dies in its migrations", func(t *testing.T, c cluster) {
		const kubeadm = "-f '^/.*kubeadm upgrade apply v'"
		require.Error(t, c.interrupt("cp1", "pgrep "+kubeadm, "sleep 0.3; pkill -KILL "+kubeadm).err)
	})
	c.step("a node loses power in the middle of its swap", func(t *testing.T, c cluster) {
		// A lab node is back in seconds, and the same run would connect again and finish.
		c.sh("cp2", "systemctl mask ssh")
		run := c.interrupt("cp2", etcdIsParked, "systemctl reboot --force --force")
		require.Error(t, run.err)
		assert.Contains(t, run.text, "The run did not finish on cp2")
		assert.NotContains(t, run.text, "cp3 (control-plane node")
		c.eventually("cp2", "systemctl unmask ssh; systemctl start ssh; systemctl is-active kubelet")
		c.dropLock()
	})
	c.step("an SSH connection drops, and then the module dies in the rollout of kube-proxy", func(t *testing.T, c cluster) {
		var dropping sync.WaitGroup
		dropping.Go(func() {
			_, _ = c.Exec(t.Context(), "cp3", "sh", "-c", "until "+etcdIsParked+"; do sleep 0.1; done; pkill -f '^sshd: root'")
		})
		require.Error(t, c.interrupt("cp1", "kubectl -n kube-system get daemonset kube-proxy -o yaml | grep -q v"+c.Spec.To, killModule).err)
		dropping.Wait()
		c.dropLock()
	})
	c.step("the controller dies in a drain", func(_ *testing.T, c cluster) {
		c.interrupt("cp1", "[ -n \"$(kubectl get node cp1 -o 'jsonpath={.spec.unschedulable}')\" ]", "")
		c.dropLock()
	})
	c.step("the module dies around a new kubelet", func(t *testing.T, c cluster) {
		require.Error(t, c.interrupt("cp1", etcdIsParked, killModule).err)
	})
	c.step("a rerun with another order finishes", func(t *testing.T, c cluster) {
		reordered := filepath.Join(c.Inventory(), "0-order.yml")
		write(t, reordered, "all: {hosts: {w2: {}, w1: {}, cp3: {}, cp2: {}, cp1: {}}}")
		defer os.Remove(reordered)
		run := c.playbook()
		assert.NotContains(t, run.steps(), "cp3: replace-kubelet")
		assert.Equal(t, "true", c.kubectl("get node cp3 -o 'jsonpath={.spec.unschedulable}'"), "the operator's cordon stays")
		c.kubectl("uncordon cp3")
		c.assertUpgraded()
		pulls, err := os.ReadFile(c.HubLog())
		require.NoError(t, err)
		assert.NotContains(t, string(pulls), "v"+c.Spec.To+"?ns=registry.k8s.io", "the new version comes from the new registry alone")
	})
	c.step("every acknowledged write is there", func(t *testing.T, c cluster) {
		written, fewestMembers := stopWriting()
		assert.Equal(t, 2, fewestMembers, "etcd kept its quorum")
		require.Greater(t, len(written), 100)
		assert.Subset(t, strings.Fields(c.kubectl("get configmaps -o 'jsonpath={..metadata.name}'")), written)
		assert.Empty(t, c.sh("cp1", "find /var/lib/kuberefit/backups /var/lib/kuberefit/previous -perm /077"))
	})
}

func TestFaultsOnIPv6(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubeadm, IPv6: true})
	c.set(vars{
		"kube_version": c.Spec.To, "kube_apiserver_node_port_range": portRange, "dl_k8s_io_url": c.Spec.BaseURL(), "supplementary_addresses_in_ssl_keys": []string{"fd77::99"},
	})
	require.Error(t, c.interrupt("cp2", etcdIsParked, killModule).err)
	c.dropLock()
	c.playbook()
	c.assertUpgraded()
	c.kubectl("--server 'https://[fd77::12]:6443' --tls-server-name fd77::99 get --raw /version")
	c.assertNothingToDo()
}
