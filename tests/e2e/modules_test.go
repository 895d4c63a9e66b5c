//go:build lab

package e2e

import (
	"fmt"
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/tests/lab"
)

const configFile = "/etc/kubernetes/kubeadm-config.yaml"

// editConfig changes the file as a fork's template task would.
func (c cluster) editConfig(script string, nodes ...string) {
	for _, node := range nodes {
		c.sh(node, "sed -i '"+script+"' "+configFile)
	}
}

// converge checks that a preview writes nothing and agrees with the run, and that a second run does nothing.
func (c cluster) converge(host, name string, options vars) (answer, string) {
	c.t.Helper()
	before := c.fingerprint()
	preview, diff := c.module(host, name, options, "--check")
	require.False(c.t, preview.Failed, diff)
	require.Equal(c.t, before, c.fingerprint(), "the preview wrote something")
	done, text := c.module(host, name, options)
	require.False(c.t, done.Failed, text)
	assert.True(c.t, preview.Changed && done.Changed, text)
	assert.Equal(c.t, preview.Steps, done.Steps)
	assert.Equal(c.t, preview.Restarted, done.Restarted)
	again, text := c.module(host, name, options)
	assert.False(c.t, again.Changed || again.Failed, text)
	assert.Empty(c.t, again.Stdout, "kubeadm ran with nothing to do")
	return done, diff
}

// TestModulesInAFork calls kubeadm_upgrade as Kubespray's control-plane role would.
func TestModulesInAFork(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.KubesprayHostEtcd, Workers: 2})
	_, controlPlanes := c.nodes()
	options := vars{"config": configFile, "bin_dir": "/usr/local/bin"}

	c.step("an untouched cluster needs nothing", func(t *testing.T, c cluster) {
		for _, node := range controlPlanes {
			result, text := c.module(node, "kubeadm_upgrade", options)
			assert.False(t, result.Changed || result.Failed, text)
		}
	})

	c.step("an upgrade with a flag and a kube-proxy setting", func(t *testing.T, c cluster) {
		coreDNS := c.kubectl("-n kube-system get deployment coredns -o 'jsonpath={.metadata.generation}'")
		c.editConfig("s/"+c.Spec.From+"/"+c.Spec.To+"/; s/30000-32767/"+portRange+"/; s/oomScoreAdj: .*/oomScoreAdj: -998/", controlPlanes...)
		for _, node := range controlPlanes {
			c.sh(node, fmt.Sprintf(`python3 -c 'import urllib.request as u; u.urlretrieve("%s/release/v%s/bin/linux/amd64/kubeadm", "/usr/local/bin/kubeadm")'
				mkdir -p /root/.kube/cache/discovery`, lab.BaseURL, c.Spec.To))
		}
		options := maps.Clone(options)
		options["version"], options["remove_anonymous_access"], options["clear_kubectl_cache"] = c.Spec.To, "yes", true
		steps := map[string][]string{}
		// The order is not the inventory's: the cluster's state chooses the command.
		report := c.watch(func() {
			for _, node := range []string{"cp2", "cp3", "cp1"} {
				done, _ := c.converge(node, "kubeadm_upgrade", options)
				steps[node] = done.Steps
			}
		})
		assert.Subset(t, steps["cp2"], []string{"cp2: upgrade-apply", "cp2: clean-up anonymous-binding", "cp2: clean-up kubectl-cache"})
		assert.Contains(t, steps["cp3"], "cp3: upgrade-node")
		assert.NotContains(t, steps["cp3"], "update-addon kube-proxy")
		assert.Contains(t, steps["cp1"], "update-addon kube-proxy")
		for _, node := range controlPlanes {
			assert.Equal(t, 1, report.Starts(node, lab.APIServer), node)
			assert.Equal(t, "Kubernetes v"+c.Spec.To, c.runningVersion(node, lab.APIServer))
			assert.Subset(t, c.commandLine(node, lab.APIServer), []string{portRangeFlag, "--etcd-certfile=/etc/ssl/etcd/ssl/node-" + node + ".pem"})
		}
		assert.Equal(t, 1, report.MaxAPIServersDown)
		proxy := c.kubectl("-n kube-system get configmap kube-proxy -o yaml")
		assert.Contains(t, proxy, "oomScoreAdj: -998")
		assert.Contains(t, proxy, "server: https://127.0.0.1:6443")
		assert.Equal(t, coreDNS, c.kubectl("-n kube-system get deployment coredns -o 'jsonpath={.metadata.generation}'"))
		assert.NotContains(t, c.kubectl("-n kube-public get rolebindings -o name"), "bootstrap-signer-clusterinfo")
	})
}

func TestModulesOnOneNode(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubespray, ControlPlanes: 1})
	phase := func(name string) vars { return vars{"phase": name, "config": configFile} }
	stored := func(c cluster) string { return c.kubectl("-n kube-system get configmap kubeadm-config -o yaml") }

	c.step("no phase has work on an untouched node", func(t *testing.T, c cluster) {
		for _, name := range []string{"control-plane all", "etcd local", "upload-config all", "addon all", "certs all"} {
			result, text := c.module("cp1", "kubeadm_phase", phase(name))
			assert.False(t, result.Changed || result.Failed, text)
		}
	})

	c.step("control-plane and upload-config", func(t *testing.T, c cluster) {
		c.editConfig("s/30000-32767/"+portRange+"/", "cp1")
		done, diff := c.converge("cp1", "kubeadm_phase", phase("control-plane all"))
		assert.Equal(t, []string{lab.APIServer}, done.Restarted)
		assert.Contains(t, diff, "+--service-node-port-range: "+portRange)
		assert.Contains(t, c.commandLine("cp1", lab.APIServer), portRangeFlag)
		c.converge("cp1", "kubeadm_phase", phase("upload-config all"))
		assert.Contains(t, stored(c), portRange)
	})

	c.step("etcd", func(t *testing.T, c cluster) {
		c.editConfig(`s/"100000"/"90000"/`, "cp1")
		done, _ := c.converge("cp1", "kubeadm_phase", phase("etcd local"))
		assert.Equal(t, []string{lab.Etcd, lab.APIServer}, done.Restarted)
		assert.Contains(t, c.commandLine("cp1", lab.Etcd), "--snapshot-count=90000")
	})

	c.step("addon and certs", func(t *testing.T, c cluster) {
		c.editConfig("s/oomScoreAdj: .*/oomScoreAdj: -998/", "cp1")
		report := c.watch(func() { c.converge("cp1", "kubeadm_phase", phase("addon kube-proxy")) })
		assert.Equal(t, 1, report.Starts("cp1", lab.Proxy))
		c.editConfig("s/^  certSANs:$/&\\n  - api.example.test/", "cp1")
		c.converge("cp1", "kubeadm_phase", phase("certs apiserver"))
		c.kubectl("--tls-server-name api.example.test get --raw /version")
	})

	c.step("any other phase runs, with its secrets masked", func(t *testing.T, c cluster) {
		result, text := c.module("cp1", "kubeadm_phase", vars{"phase": "upload-certs", "config": configFile, "args": "--upload-certs"})
		require.True(t, result.Changed && !result.Failed, text)
		assert.Contains(t, result.Stdout, "certificate key")
		assert.NotRegexp(t, "[0-9a-f]{64}", text)
		result, _ = c.module("cp1", "kubeadm_phase", phase("control-plane everything"))
		assert.Contains(t, result.Msg, "all, apiserver, controller-manager, scheduler")
	})

	c.step("a flag that the API server rejects is rolled back", func(t *testing.T, c cluster) {
		before := stored(c)
		c.sh("cp1", "cp "+configFile+" /tmp/good.yaml")
		c.editConfig("s/name: event-ttl/name: no-such-flag/", "cp1")
		result, text := c.module("cp1", "kubeadm_upgrade", vars{"config": configFile})
		require.True(t, result.Failed, text)
		assert.Contains(t, result.Msg, "unknown flag: --no-such-flag")
		assert.Contains(t, result.Msg, "is back and ready")
		assert.NotContains(t, stored(c), "no-such-flag")
		assert.Contains(t, before, "event-ttl")
		assert.Contains(t, c.commandLine("cp1", lab.APIServer), "--event-ttl=1h0m0s")
		c.sh("cp1", "mv /tmp/good.yaml "+configFile)
	})

	c.step("CoreDNS that is not kubeadm's is skipped, or scaled down", func(t *testing.T, c cluster) {
		c.editConfig("/addon\\/coredns/d; /disabled: true/d", "cp1")
		_, text := c.converge("cp1", "kubeadm_upgrade", vars{"config": configFile, "scale_down_coredns": true})
		assert.Contains(t, text, "kubeadm does not manage CoreDNS")
		assert.Equal(t, "0", c.kubectl("-n kube-system get deployment coredns -o 'jsonpath={.spec.replicas}'"))
	})
}
