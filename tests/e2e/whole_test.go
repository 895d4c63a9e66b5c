//go:build lab

package e2e

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/tests/lab"
)

const (
	nextEtcd       = "3.6.5"
	nextContainerd = "2.2.3"
	nextPause      = "registry.k8s.io/pause:3.10.1"
	bootID         = "cat /proc/sys/kernel/random/boot_id"
)

func wholeSpec(etcdHosts int) lab.Spec {
	return lab.Spec{Layout: lab.KubesprayHostEtcd, Workers: 2, EtcdHosts: etcdHosts, ExtraEtcd: []string{nextEtcd}, Containerd: []string{nextContainerd}, Etcdutl: true}
}

func (c cluster) everything(more vars) vars {
	all := vars{
		"kube_version": c.Spec.To, "etcd_version": nextEtcd, "etcd_snapshot_count": 20000, "containerd_version": nextContainerd, "runc_version": "1.4.0", "cni_version": "1.9.1",
		"pod_infra_version": "3.10.1", "coredns_version": "1.12.1", "nginx_image_tag": "1.28.1-alpine", "system_upgrade": true,
	}
	maps.Copy(all, more)
	return all
}

func (c cluster) onEveryNode(script string) (outputs []string) {
	all, _ := c.nodes()
	for _, node := range all {
		outputs = append(outputs, c.sh(node, script))
	}
	return outputs
}

func TestWholeUpgrade(t *testing.T) {
	for name, etcdHosts := range map[string]int{"etcd on the control plane": 0, "hosts that run only etcd": 3} {
		t.Run(name, func(t *testing.T) {
			c := start(t, wholeSpec(etcdHosts))
			c.kubectl("create configmap before")
			c.step("upgrade", wholeUpgrade)
			c.step("restore", restoreAfterUpgrade)
		})
	}
}

func wholeUpgrade(t *testing.T, c cluster) {
	all, _ := c.nodes()
	// One of the two layouts has the controller fetch the files.
	byController := c.Spec.EtcdHosts > 0
	c.set(c.everything(vars{"download_run_once": byController, "download_cache_dir": t.TempDir()}))
	boots, before := c.onEveryNode(bootID), c.fingerprint()
	preview, planned := c.preview()
	require.Equal(t, before, c.fingerprint(), "the preview wrote something")
	assert.Contains(t, preview.text, "etcd-v3.5.32-linux-amd64.tar.gz")
	assert.Contains(t, preview.text, "lab-os: 1.0 -> 2.0")

	var run outcome
	var report lab.Report
	stopWriting := c.keepWriting()
	failed := c.failedRequests(func() { report = c.watch(func() { run = c.playbook() }) })
	c.assertNoWriteIsLost(stopWriting)
	assert.Empty(t, failed)
	assert.ElementsMatch(t, required(planned), required(run.steps()))
	assert.Empty(t, regexp.MustCompile(`.*(already fails before the change|The controller cannot fetch).*`).FindAllString(run.text, -1))
	assert.Equal(t, 1, report.MaxAPIServersDown)
	for i, node := range all {
		assert.Len(t, slices.DeleteFunc(run.steps(), func(step string) bool { return step != node+": drain" }), 1, node)
		assert.NotEqual(t, boots[i], c.sh(node, bootID), node)
	}
	c.assertAllIsNew()
	c.assertNothingToDo()
	if byController {
		assert.NotRegexp(t, `(?m)^.* 10\.77\.0\.\d\d:\d+ GET /(etcd-io|containerd|opencontainers|containernetworking|release/.*/kube(adm|let|ctl)$)`, c.hubLog())
	}
}

func (c cluster) hubLog() string {
	text, err := c.Hub(c.t.Context(), "cat", c.HubLog()).Output()
	require.NoError(c.t, err)
	return string(text)
}

func (c cluster) assertNoWriteIsLost(stopWriting func() ([]string, int)) {
	acknowledged, fewest := stopWriting()
	c.t.Logf("%d writes were acknowledged", len(acknowledged))
	require.NotEmpty(c.t, acknowledged)
	assert.Subset(c.t, strings.Fields(c.kubectl("get configmaps -o 'jsonpath={..metadata.name}'")), acknowledged)
	assert.GreaterOrEqual(c.t, fewest, 2, "etcd kept its quorum")
}

func (c cluster) assertAllIsNew() {
	t := c.t
	require.NoError(t, c.WaitHealthy(t.Context()))
	all, _ := c.nodes()
	for _, node := range all {
		assert.Regexp(t, "^v"+c.Spec.To+" containerd://"+nextContainerd+`\S*$`, c.kubectl("get node "+node+" -o 'jsonpath={.status.nodeInfo.kubeletVersion} {.status.nodeInfo.containerRuntimeVersion}{.spec.unschedulable}'"), node)
		assert.Regexp(t, `(?s)runc version 1\.4\.0.*bridge plugin v1\.9\.1.*`+nextPause+`.*\n2\.0$`, c.sh(node, "runc --version; /opt/cni/bin/bridge 2>&1; cat /etc/containerd/config.toml; dpkg-query -Wf '${Version}' lab-os"), node)
		assert.Empty(t, c.sh(node, "cd /var/lib/kuberefit; find reboot.json packages stage rollback-v1 /etc/systemd/system/kuberefit* -type f 2>/dev/null || true"), node)
	}
	assert.Contains(t, c.sh("w1", "cat /etc/kubernetes/manifests/nginx-proxy.yml"), "nginx:1.28.1-alpine")
	assert.Contains(t, c.kubectl("-n kube-system get pods -l k8s-app=kube-dns -o 'jsonpath={..spec.containers[0].image}'"), ":v1.12.1")
	for _, host := range c.etcdHosts() {
		assert.Contains(t, c.runningVersion(host, lab.Etcd), "etcd Version: "+nextEtcd, host)
		environment := c.sh(host, "tr '\\0' '\\n' </proc/$(systemctl show -P MainPID etcd)/environ")
		assert.Contains(t, environment, "ETCD_SNAPSHOT_COUNT=20000", host)
		assert.NotContains(t, environment, "ETCD_ENABLE_V2", host)
	}
	c.assertNoProbeIsLeft()
}

// restoreAfterUpgrade expects a ConfigMap "before" from before the first backup.
func restoreAfterUpgrade(t *testing.T, c cluster) {
	const playbook = "kuberefit.kubeadm.restore_etcd"
	c.kubectl("create configmap after")
	revisionOf := func(name string) int {
		revision, err := strconv.Atoi(c.kubectl("get configmap " + name + " -o 'jsonpath={.metadata.resourceVersion}'"))
		require.NoError(t, err)
		return revision
	}
	revision := revisionOf("after")
	unnamed := c.tryPlaybook(t.Context(), playbook)
	require.Error(t, unnamed.err)
	name := c.sh("cp1", "ls /var/lib/kuberefit/backups | head -1")
	assert.Contains(t, unnamed.text, name+" on cp1")

	args := []string{"-e", "refit_restore_backup=" + name, "-e", "github_url=" + lab.BaseURL}
	assert.Contains(t, c.tryPlaybook(t.Context(), playbook, append(args, "--limit", "cp1")...).text, "lacks cp2")
	before := c.fingerprint()
	preview := c.tryPlaybook(t.Context(), playbook, append(args, "--check")...)
	require.NoError(t, preview.err, preview.text)
	assert.Contains(t, preview.text, "Restore "+name+" from cp1: Kubernetes v"+c.Spec.From+", etcd v3.5.21.")
	require.Equal(t, before, c.fingerprint())

	run := c.tryPlaybook(t.Context(), playbook, args...)
	require.NoError(t, run.err, run.text)
	c.eventually("cp2", "kubectl get configmap before")
	assert.Contains(t, c.try("get configmap after"), "NotFound")
	c.kubectl("create configmap later")
	assert.Greater(t, revisionOf("later"), revision+1e9/2, "the revision has moved on")

	// The data is from before the upgrade, which the next run therefore finishes.
	c.eventually("cp1", "! kubectl get nodes | grep v"+c.Spec.From)
	c.playbook()
	require.NoError(t, c.WaitHealthy(t.Context()))
	c.assertNothingToDo()
}

// TestFaultsThatInterruptTheWholeUpgrade strikes once in each kind of step. Every rerun must get past the last one's wreck.
func TestFaultsThatInterruptTheWholeUpgrade(t *testing.T) {
	c := start(t, wholeSpec(0))
	c.set(c.everything(nil))
	const state = "/var/lib/kuberefit/"
	stopWriting := c.keepWriting()
	for _, each := range []struct{ name, node, condition, harm string }{
		{"etcd's patch release", "cp2", "[ -e " + state + "rollback-v1/etcd/usr/local/bin/etcd ]", killModule},
		{"etcd's new version", "cp1", "grep -q SNAPSHOT_COUNT /etc/etcd.env", killModule},
		{"CoreDNS", "cp1", "kubectl -n kube-system get deployment coredns -o wide | grep -q v1.12.1", killModule},
		{"the runtime", "cp1", "containerd --version | grep -q " + nextContainerd, killModule},
		{"the packages", "cp1", "pgrep -f 'dist-upgrade.*no-[d]ownload'", killModule},
		{"the reboot", "cp1", "grep -qs static_pods " + state + "reboot.json", ""},
		{"the load balancer", "w1", "grep -q 1.28.1 /etc/kubernetes/manifests/nginx-proxy.yml", killModule},
	} {
		c.step(each.name, func(t *testing.T, c cluster) {
			require.Error(t, c.interrupt(each.node, each.condition, each.harm).err)
			if each.name == "the reboot" {
				// With no run to do it, the node starts its control plane by itself.
				c.eventually("cp2", "! kubectl --server https://cp1:6443 --request-timeout 2s get --raw /readyz")
				c.eventually("cp2", "kubectl --server https://cp1:6443 --request-timeout 2s get --raw /readyz")
			}
		})
	}
	c.playbook()
	c.assertNoWriteIsLost(stopWriting)
	c.assertAllIsNew()
	c.assertNothingToDo()
}

func TestFaultsInEtcdTheRuntimeAndTheReboot(t *testing.T) {
	c := start(t, wholeSpec(0))
	c.step("a bad etcd setting", func(t *testing.T, c cluster) {
		files, processes := c.onEveryNode("cat /etc/etcd.env 2>/dev/null || true"), c.onEveryNode("systemctl show -P MainPID etcd")
		c.set(vars{"etcd_election_timeout": 100})
		assert.Regexp(t, `etcd did not start.*election-timeout.*earlier settings and is healthy`, c.failingPlaybook())
		assert.Equal(t, files, c.onEveryNode("cat /etc/etcd.env 2>/dev/null || true"))
		assert.Len(t, slices.DeleteFunc(c.onEveryNode("systemctl show -P MainPID etcd"), func(pid string) bool { return slices.Contains(processes, pid) }), 1, "one member was restarted")
	})
	c.step("the module dies while that member starts", func(t *testing.T, c cluster) {
		original := c.sh("cp2", "cat /etc/etcd.env")
		c.sh("cp2", `mkdir -p /run/systemd/system/etcd.service.d; printf '[Service]\nExecStartPre=/bin/sleep 1\n' >/run/systemd/system/etcd.service.d/slow.conf; systemctl daemon-reload`)
		c.set(vars{"etcd_election_timeout": only("cp2", 100)})
		require.Error(t, c.interrupt("cp2", "systemctl is-active etcd | grep -qx activating", killModule).err)
		c.eventually("cp2", "systemctl is-active --quiet etcd")
		assert.Equal(t, original, c.sh("cp2", "cat /etc/etcd.env"))
		c.set(nil)
		c.playbook()
	})
	c.step("the events cluster, a certificate and a deleted variable", func(t *testing.T, c cluster) {
		for _, host := range c.etcdHosts() {
			c.sh(host, `sed 's/:2379/:2383/g; s/:2380/:2382/g; s|/var/lib/etcd|&-events|' /etc/etcd.env >/etc/etcd-events.env
				sed 's/etcd.env/etcd-events.env/' /etc/systemd/system/etcd.service >/etc/systemd/system/etcd-events.service
				systemctl enable etcd-events; systemctl start --no-block etcd-events`)
		}
		c.sh("cp2", `cd /etc/ssl/etcd/ssl; systemctl start etcd-events
			openssl req -new -key admin-cp2-key.pem -subj /CN=admin | openssl x509 -req -CA ca.pem -CAkey ca-key.pem -set_serial 9 -days -1 -out admin-cp2.pem`)
		original := c.sh("cp1", "cat /etc/etcd.env")
		c.set(vars{"etcd_version": "3.5.32", "etcd_heartbeat_interval": 200, "etcd_extra_vars": vars{"ETCD_MAX_WALS": 7}})
		_, planned := c.preview("--tags", "etcd")
		assert.Subset(t, planned, []string{"snapshot-etcd", "cp1: restart etcd", "cp1: restart etcd-events", "cp2: renew-certificates etcd"})
		assert.Empty(t, c.failedRequests(func() { c.playbook("--tags", "etcd") }))
		assert.Contains(t, c.sh("cp3", "p=/proc/$(systemctl show -P MainPID etcd-events); $p/exe --version; cat $p/environ"), "3.5.32")
		c.sh("cp2", "cd /etc/ssl/etcd/ssl; openssl verify -CAfile ca.pem admin-cp2.pem; openssl x509 -in admin-cp2.pem -checkend 31536000")
		c.set(nil)
		c.playbook()
		assert.Equal(t, original, c.sh("cp1", "cat /etc/etcd.env"))
		c.assertNothingToDo()
	})
	c.step("a configuration that the new containerd cannot serve", func(t *testing.T, c cluster) {
		c.sh("w1", `cp /etc/containerd/config.toml /root; sed -i '1a disabled_plugins = ["io.containerd.cri.v1.images"]' /etc/containerd/config.toml`)
		c.set(vars{"containerd_version": nextContainerd})
		assert.Regexp(t, `w1: containerd v2.2.3 does not serve CRI with /etc/containerd/config.toml`, c.failingPlaybook("--check"))
		c.sh("w1", "cp /root/config.toml /etc/containerd")
	})
	c.step("a containerd that does not start", func(t *testing.T, c cluster) {
		c.set(vars{"containerd_version": nextContainerd})
		c.sh("w1", `cd /etc/systemd/system/containerd.service.d; cat >zz-broken.conf <<'END'
[Service]
SyslogIdentifier=containerd
ExecStartPre=/bin/sh -c '! containerd --version | grep -q `+nextContainerd+` || { echo failed to find the plugin; exit 1; }'
END
			systemctl daemon-reload`)
		assert.Regexp(t, `containerd did not start.*failed to find the plugin.*earlier runtime again`, c.failingPlaybook("--limit", "w1,w2", "--tags", "container-engine"))
		assert.Contains(t, c.sh("w2", "ctr version"), "1.6.20")
		assert.NotContains(t, c.sh("w1", "ctr version"), nextContainerd)
	})
	c.step("a host that does not come back", func(t *testing.T, c cluster) {
		c.sh("w1", `mkdir -p /etc/systemd/system/systemd-reboot.service.d; printf '[Unit]\nSuccessAction=poweroff-force\n' >/etc/systemd/system/systemd-reboot.service.d/off.conf; systemctl daemon-reload`)
		c.set(vars{"system_upgrade": true, "refit_reboot_timeout": 30})
		assert.Regexp(t, `\[w1\].*did not come back within 30 s of its reboot`, c.failingPlaybook("--limit", "w1,w2"))
		assert.Equal(t, "1.0", c.sh("w2", "dpkg-query -Wf '${Version}' lab-os"))
		assert.Equal(t, "true", c.kubectl("get nodes -o 'jsonpath={..unschedulable}'"))
	})
}
