//go:build lab

package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/tests/lab"
)

const (
	backups      = "/var/lib/kuberefit/backups"
	w1IsCordoned = "kubectl get node w1 | grep -q SchedulingDisabled"
)

type pastRun struct {
	ID, Change, User, Machine, Kuberefit, From, To, Reached, Outcome, Backup string
	Variables                                                                []string
}

func (c cluster) history() []pastRun {
	var stored struct{ Runs []pastRun }
	require.NoError(c.t, json.Unmarshal([]byte(c.kubectl(`-n kube-system get configmap kuberefit-history -o 'jsonpath={.data.runs\.json}'`)), &stored))
	return stored.Runs
}

// assertInService requires no cordon, taint or lock of ours, and this outcome of the last run.
func (c cluster) assertInService(outcome string) {
	c.t.Helper()
	assert.NotRegexp(c.t, "true|kuberefit", c.kubectl("get nodes -o 'jsonpath={..spec.unschedulable}{..taints}'")+c.kubectl("-n kube-system get leases -o name"))
	runs := c.history()
	assert.Equal(c.t, outcome, runs[len(runs)-1].Outcome)
}

func (c cluster) maxPods() string {
	return c.kubectl("get nodes w1 w2 -o 'jsonpath={..status.capacity.pods}'")
}

// signalInDrain sends a signal, as a terminal does or to ansible-playbook alone, once w1's drain has begun. It returns when that was.
func (c cluster) signalInDrain(signal syscall.Signal, toGroup bool) time.Time {
	command := c.Hub(c.t.Context(), "ansible-playbook", "-i", c.Inventory(), upgradePlaybook, "--limit", "w1,w2")
	var output bytes.Buffer
	command.Stdout, command.Stderr, command.SysProcAttr = &output, &output, &syscall.SysProcAttr{Setpgid: true}
	pods := "kubectl get pods -l app=slow --field-selector spec.nodeName=w1 -o name"
	before := c.sh("cp1", pods)
	require.NoError(c.t, command.Start())
	c.eventually("cp1", w1IsCordoned+` && [ "$(`+pods+`)" != '`+before+"' ]")
	sent := time.Now()
	require.NoError(c.t, syscall.Kill(map[bool]int{false: 1, true: -1}[toGroup]*command.Process.Pid, signal))
	require.Error(c.t, command.Wait(), output.String())
	return sent
}

func TestStopping(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubespray, Workers: 2})
	draining := func(maxPods int, more vars) {
		c.set(with(vars{"kubelet_max_pods": maxPods, "upgrade_node_always_cordon": true}, more))
	}
	workers := []string{"--limit", "w1,w2"}

	c.step("Ctrl-C in a drain, and a kill", func(t *testing.T, c cluster) {
		// Its budget lets one pod go every few seconds.
		c.kubectl("cordon w2")
		c.deploy("slow", 10, vars{"containers": []vars{{"name": "main", "image": "registry.lab.test/web:1", "readinessProbe": vars{"tcpSocket": vars{"port": 8080}, "initialDelaySeconds": 2, "periodSeconds": 1}}}})
		c.kubectl("uncordon w2")
		c.kubectl("create poddisruptionbudget slow --selector app=slow --max-unavailable 1")
		draining(101, nil)
		for signal, toGroup := range map[syscall.Signal]bool{syscall.SIGINT: true, syscall.SIGKILL: false} {
			var sent time.Time
			report := c.watch(func() {
				sent = c.signalInDrain(signal, toGroup)
				time.Sleep(time.Until(sent.Add(12 * time.Second)))
			})
			require.NotEmpty(t, report.Evictions)
			assert.Less(t, report.Evictions[len(report.Evictions)-1].At.Sub(sent), 5*time.Second, signal)
			assert.NotEmpty(t, c.kubectl("get pods -l app=slow --field-selector spec.nodeName=w1 -o name"), "the drain had more to evict")
		}
		preview, _ := c.preview(workers...)
		assert.Regexp(t, `(?s)the run that root on \S+ began at \S+ was interrupted.*w1: an earlier run has cordoned it`, preview.text)
		elsewhere := c.Hub(t.Context(), "env", "ANSIBLE_HOME="+t.TempDir(), "ansible-playbook", "-i", c.Inventory(), upgradePlaybook, "--check", "--diff", "--limit", "w1,w2")
		text, err := elsewhere.CombinedOutput()
		require.NoError(t, err, string(text))
		assert.Regexp(t, `lock is held by root on \S+ since \S+, run \w+; unless that run renews it, the lock expires in \d`, string(text))

		c.kubectl("delete poddisruptionbudget/slow deployment/slow")
		began := time.Now()
		report := c.watch(func() { c.playbook(workers...) })
		t.Logf("the rerun restarted its first kubelet after %s", report.Started[0].At.Sub(began))
		c.assertInService("done")
		runs := c.history()
		assert.Equal(t, []string{"interrupted", "interrupted", "done"}, []string{runs[0].Outcome, runs[1].Outcome, runs[2].Outcome})
		assert.Equal(t, runs[0].ID, runs[2].Change)
		assert.Equal(t, []string{"kubelet_max_pods"}, runs[2].Variables)
	})
	c.step("a requested stop", func(t *testing.T, c cluster) {
		assert.Contains(t, c.tryPlaybook(t.Context(), "kuberefit.kubeadm.stop").text, "No run is under way.")
		draining(102, vars{"upgrade_node_post_upgrade_pause_seconds": 5})
		var asking sync.WaitGroup
		asking.Go(func() {
			c.eventually("cp1", w1IsCordoned)
			assert.Contains(t, c.tryPlaybook(t.Context(), "kuberefit.kubeadm.stop").text, "is asked to stop after the hosts in progress")
		})
		assert.Regexp(t, `Stopped after .*: no further host is begun, since root on \S+ has asked`, c.failingPlaybook(workers...))
		asking.Wait()
		assert.Equal(t, "102 101", c.maxPods())
		c.assertInService("stopped")
	})
	c.step("a deadline", func(t *testing.T, c cluster) {
		draining(103, vars{"upgrade_node_post_upgrade_pause_seconds": 10, "refit_deadline": "12s"})
		assert.Contains(t, c.failingPlaybook(workers...), "since refit_deadline passed at")
		assert.Equal(t, "103 101", c.maxPods())
		c.assertInService("stopped")
	})
	c.step("a clean rollback", func(t *testing.T, c cluster) {
		c.sh("w1", `mkdir -p /run/systemd/system/kubelet.service.d; cat >/run/systemd/system/kubelet.service.d/picky.conf <<'END'
[Service]
ExecStartPre=/bin/sh -c '! grep -q "maxPods: 104" /etc/kubernetes/kubelet-config.yaml'
END
			systemctl daemon-reload`)
		draining(104, nil)
		assert.Contains(t, c.failingPlaybook(workers...), "runs with its earlier settings again")
		c.assertInService("failed and rolled back")
	})
	c.step("an abandoned change", func(t *testing.T, c cluster) {
		draining(105, vars{"refit_hooks_while_drained": c.hook("cp1", "false")})
		c.failingPlaybook(workers...)
		assert.Contains(t, c.tryPlaybook(t.Context(), "kuberefit.kubeadm.abandon", "--check").text, "The cordon of kuberefit is lifted from w1. No node has the taint")
		c.sh("cp1", w1IsCordoned)
		run := c.tryPlaybook(t.Context(), "kuberefit.kubeadm.abandon")
		require.NoError(t, run.err, run.text)
		c.assertInService("abandoned")
		assert.Contains(t, c.tryPlaybook(t.Context(), "kuberefit.kubeadm.abandon").text, "There is no change to abandon.")
	})
}

func TestAPatchReleaseGoesUpAndDown(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubespray, Workers: 2, From: "1.32.2", To: "1.32.3"})
	for range 2 {
		c.set(vars{"kube_version": c.Spec.To, "kube_apiserver_node_port_range": portRange})
		var report lab.Report
		assert.Empty(t, c.failedRequests(func() { report = c.watch(func() { c.playbook() }) }))
		assert.Empty(t, report.Evictions)
		c.assertUpgraded()
		c.Spec.From, c.Spec.To = c.Spec.To, c.Spec.From
	}
}

func TestRollingBack(t *testing.T) {
	for name, layout := range map[string]lab.Layout{"stacked etcd": lab.Kubespray, "host etcd": lab.KubesprayHostEtcd} {
		t.Run(name, func(t *testing.T) {
			c := start(t, lab.Spec{Layout: layout, Workers: 2, ExtraEtcd: []string{nextEtcd}, Etcdutl: true})
			before := vars{"kube_version": c.Spec.From, "kube_encrypt_secret_data": true, "github_url": lab.BaseURL}
			after := with(before, vars{"kube_version": c.Spec.To, "etcd_version": nextEtcd, "kube_apiserver_node_port_range": portRange, "refit_backup_copy_dir": t.TempDir()})
			c.step("upgrade, interrupted once", func(t *testing.T, c cluster) {
				c.set(before)
				assert.Contains(t, c.playbook().text, "keep a copy of that file")
				c.kubectl("create secret generic before --from-literal word=hunter2")
				c.kubectl("create configmap before")
				c.set(after)
				require.Error(t, c.interrupt("cp2", "grep -qs kube-apiserver:v"+c.Spec.To+" /etc/kubernetes/manifests/kube-apiserver.yaml", "").err)
				assert.Contains(t, c.playbook().text, "is from before this change and is kept")
				c.assertOneBackup(after["refit_backup_copy_dir"].(string))
			})
			c.step("go back", func(_ *testing.T, c cluster) { c.rollBack(before) })
			c.step("upgrade again", func(t *testing.T, c cluster) {
				c.set(after)
				assert.Empty(t, c.failedRequests(func() { c.playbook() }))
				c.assertUpgraded()
			})
			if layout == lab.Kubespray {
				c.step("restore the data alone", restoreAfterUpgrade)
			}
		})
	}
}

func (c cluster) assertOneBackup(copies string) {
	name := c.history()[1].Backup
	_, controlPlanes := c.nodes()
	for _, node := range controlPlanes {
		assert.Equal(c.t, name, c.sh(node, "ls "+backups), node)
		assert.Regexp(c.t, `(?s)kuberefit-versions.json.*kube-apiserver.yaml.*/ca.key.*secrets_encryption.yaml`, c.sh(node, "tar tf "+backups+"/*/files-cp1.tar.gz"), node)
		assert.Empty(c.t, c.sh(node, "find "+backups+" -perm /077"))
	}
	assert.True(c.t, strings.HasSuffix(name, "-v"+c.Spec.From), name)
	info, err := os.Stat(filepath.Join(copies, name, "backup.tar"))
	require.NoError(c.t, err)
	assert.Equal(c.t, os.FileMode(0o600), info.Mode())
}

func (c cluster) rollBack(earlier vars) {
	const playbook = "kuberefit.kubeadm.roll_back"
	t, name := c.t, c.sh("cp1", "ls "+backups+"; rm -r "+backups)
	c.kubectl("create secret generic lost")
	c.set(earlier)
	assert.Contains(t, c.failingPlaybook("--check"), playbook)

	args, untouched := []string{"-e", "refit_restore_backup=" + name}, c.fingerprint()
	preview := c.tryPlaybook(t.Context(), playbook, append(args, "--check")...)
	require.NoError(t, preview.err, preview.text)
	assert.Regexp(t, `(?s)from cp2: Kubernetes v`+c.Spec.From+`.*secrets: default/lost\n`, preview.text)
	assert.Contains(t, c.tryPlaybook(t.Context(), playbook, args...).text, "the rollback was not confirmed")
	require.Equal(t, untouched, c.fingerprint())

	run := c.tryPlaybook(t.Context(), playbook, append(args, "-e", "refit_roll_back_confirm="+name)...)
	require.NoError(t, run.err, run.text)
	require.NoError(t, c.WaitHealthy(t.Context()))
	assert.Equal(t, "hunter2", c.kubectl("get secret before -o 'jsonpath={.data.word}' | base64 -d"))
	assert.Contains(t, c.try("get secret lost"), "NotFound")
	all, controlPlanes := c.nodes()
	for _, node := range all {
		assert.Equal(t, "Kubernetes v"+c.Spec.From, c.runningVersion(node, lab.Kubelet), node)
	}
	for _, node := range controlPlanes {
		assert.Equal(t, "Kubernetes v"+c.Spec.From, c.runningVersion(node, lab.APIServer), node)
		assert.Contains(t, c.runningVersion(node, lab.Etcd), "etcd Version: 3.5.21", node)
	}
	c.assertInService("restored")
	assert.Len(t, c.history(), 4)
	c.kubectl("-n kube-system rollout status daemonset kube-proxy --timeout 2m")
	assert.Contains(t, c.playbook("--check").text, "Nothing to do.")
}
