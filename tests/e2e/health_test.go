//go:build lab

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/tests/lab"
)

func (c cluster) apply(object vars) {
	c.t.Helper()
	text, err := json.Marshal(object)
	require.NoError(c.t, err)
	c.sh("cp1", "kubectl apply -f - <<'END'\n"+string(text)+"\nEND")
}

// deployment has pods with the label app=name, and these fields in their spec.
func deployment(name string, replicas int, spec vars) vars {
	labels := vars{"app": name}
	spec = with(vars{"terminationGracePeriodSeconds": 0, "containers": []vars{{"name": "main", "image": "registry.lab.test/web:1"}}}, spec)
	return vars{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": vars{"name": name}, "spec": vars{
		"replicas": replicas, "selector": vars{"matchLabels": labels}, "template": vars{"metadata": vars{"labels": labels}, "spec": spec},
	}}
}

func on(node string) vars { return vars{"nodeSelector": vars{"kubernetes.io/hostname": node}} }

func (c cluster) deploy(name string, replicas int, spec vars) {
	c.apply(deployment(name, replicas, spec))
	c.kubectl("rollout status deployment " + name + " --timeout 1m")
}

func (c cluster) assertNoProbeIsLeft() {
	c.t.Helper()
	c.eventually("cp1", "! kubectl get pods,deployments,replicasets,services,endpointslices,roles,rolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings -A -o name | grep kuberefit")
	assert.NotContains(c.t, c.kubectl("get nodes --show-labels; kubectl -n kube-system get daemonset kube-proxy -o yaml"), "kuberefit.io/update-strategy")
	all, _ := c.nodes()
	for _, node := range all {
		assert.NotContains(c.t, c.sh(node, "ls -A /etc/kubernetes/manifests"), "kuberefit", node)
	}
}

// each runs a subtest that does not depend on those before it.
func (c cluster) each(name string, run func(t *testing.T, c cluster)) {
	c.t.Run(name, func(t *testing.T) { run(t, cluster{c.Cluster, t}) })
}

func TestHealthRefusals(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubespray, Workers: 2})
	c.sh("w2", "cp /proc/sys/kernel/panic /run/panic; echo 0 >/proc/sys/kernel/panic")
	defer c.sh("w2", "cat /run/panic >/proc/sys/kernel/panic")
	c.refused(vars{
		"enable_nodelocaldns": true, "kube_resolv_conf": "/run/systemd/resolve/resolv.conf",
		"kube_oidc_auth": true, "kube_oidc_url": "https://10.77.0.1:8443", "kube_oidc_client_id": "k8s",
		"kube_webhook_token_auth": true, "kube_webhook_token_auth_url": "http://10.77.0.1:8099/tokens",
		"kubelet_rotate_server_certificates": true, "kubelet_csr_approver_enabled": false, "refit_health_watch": "default/deployment/wbe",
	},
		"cp1, cp2, cp3, w1, w2: the kubelet would give pods the DNS address 169.254.25.10", "correct enable_nodelocaldns",
		"cp1, cp2, cp3, w1, w2: the kubelet's resolvConf names /run/systemd/resolve/resolv.conf, which is not on the node; correct kube_resolv_conf",
		"cp1, cp2, cp3: the API server could not use the OIDC issuer https://10.77.0.1:8443 (connect: connection refused)",
		"cp1, cp2, cp3: the API server could not use the webhook http://10.77.0.1:8099/tokens",
		"cp1, cp2, cp3, w1, w2: with kubelet_rotate_server_certificates", "w2: with protectKernelDefaults the kubelet would not start, since kernel.panic is 0",
		"does not have: default/deployment/wbe",
	)
}

// TestHealthUndoesABreakingSetting has settings that every component starts with, and that no check before the run can know to be wrong.
func TestHealthUndoesABreakingSetting(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubespray, Workers: 2})
	api := func(flag, value string) vars { return vars{"kube_kubeadm_apiserver_extra_args": vars{flag: value}} }
	kubelet := func(field string, value any) vars { return vars{"kubelet_config_extra_args": vars{field: value}} }
	for _, each := range []struct {
		name, limit, program, broke string
		variables                   vars
	}{
		{"no logs on a worker", "w1,w2", lab.Kubelet, "the API server to read a pod's log from w1", kubelet("enableDebuggingHandlers", false)},
		{"another cluster domain", "all", lab.Kubelet, "to resolve a Service's name", kubelet("clusterDomain", "wrong.test")},
		{"a kubelet on loopback", "w1,w2", lab.Kubelet, "the API server to read a pod's log from w1", vars{"kubelet_bind_address": "127.0.0.1"}},
		{"no static pods", "w1,w2", lab.Kubelet, "w1", kubelet("staticPodPath", "/etc/cni")},
		{"no Node authorizer", "all", lab.APIServer, "to accept the kubelet", vars{"authorization_modes": []string{"RBAC"}}},
		{"another key for tokens", "all", lab.APIServer, "token", api("service-account-key-file", "/etc/kubernetes/ssl/front-proxy-client.key")},
		{"kubelets' certificates are verified", "all", lab.APIServer, "to reach the kubelet on", api("kubelet-certificate-authority", "/etc/kubernetes/ssl/ca.crt")},
		{"no privileged pods", "all", lab.APIServer, "to admit a pod of kube-system/daemonset/", api("allow-privileged", "false")},
		{"no ReplicaSet controller", "all", lab.ControllerManager, "the controller manager has not created the pod", vars{"kube_kubeadm_controller_extra_args": vars{"controllers": "*,-replicaset-controller"}}},
		{"no default scheduler", "all", lab.Scheduler, "the scheduler has not assigned the pod to a node", vars{"kube_scheduler_profiles": []vars{{"schedulerName": "other"}}}},
		{"a kube-proxy that hardly syncs", "all", lab.Proxy, "a new Service to answer", vars{"kube_proxy_sync_period": "2h", "kube_proxy_min_sync_period": "1h"}},
	} {
		c.each(each.name, func(t *testing.T, c cluster) {
			c.set(with(each.variables, vars{"refit_timeout": map[bool]string{true: "15s", false: "25s"}[each.program == lab.Kubelet || each.program == lab.Proxy]}))
			var failure string
			report := c.watch(func() { failure = c.failingPlaybook("--limit", each.limit) })
			assert.Contains(t, failure, each.broke)
			assert.Regexp(t, "is back and ready|runs with its earlier settings again|runs as it did before", failure)
			all, _ := c.nodes()
			var changed []string
			for _, node := range all {
				// A leader that gives way starts once.
				if starts := report.Starts(node, each.program); starts > 1 || starts == 1 && each.program != lab.ControllerManager && each.program != lab.Scheduler {
					changed = append(changed, fmt.Sprint(node, ":", starts))
				}
			}
			assert.Len(t, changed, 1, failure)
		})
	}
	require.NoError(t, c.WaitHealthy(t.Context()))
	c.set(vars{})
	run, _ := c.preview()
	assert.NotContains(t, run.text, "Disruption")
	c.assertNoProbeIsLeft()
	c.deploy("afterwards", 1, nil)
	c.eventually("cp1", "kubectl exec deployment/afterwards -- busybox nslookup web.default.svc.cluster.local && kubectl logs deployment/afterwards")
}

func TestHealthAndDrains(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubespray, Workers: 2})
	draining := func(policy string) vars { return vars{"kubelet_topology_manager_policy": policy, "drain_retries": 0} }
	const excluded = "get node w1 -o 'jsonpath={.spec.unschedulable}{.metadata.labels.node\\.kubernetes\\.io/exclude-from-external-load-balancers}'"

	c.each("a budget that an operator lifts", func(t *testing.T, c cluster) {
		c.deploy("engine", 1, on("w1"))
		defer c.kubectl("delete deployment engine")
		owner := vars{"apiVersion": "apps/v1", "kind": "Deployment", "name": "engine", "controller": true, "uid": c.kubectl("get deployment engine -o 'jsonpath={.metadata.uid}'")}
		c.apply(vars{"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": vars{"name": "engine", "ownerReferences": []vars{owner}},
			"spec": vars{"minAvailable": 1, "selector": vars{"matchLabels": vars{"app": "engine"}}}})
		c.set(with(draining("best-effort"), vars{"drain_timeout": "4s"}))
		assert.Contains(t, c.failingPlaybook("--limit", "w1"), "The disruption budget engine needs 1 healthy pods")
		assert.Empty(t, c.kubectl(excluded))

		c.set(draining("best-effort"))
		c.sh("cp1", "cat >/run/operator <<'END'\nuntil kubectl get node w1 | grep -q Disabled; do sleep 1; done; kubectl "+excluded+" >/run/seen; sleep 5; kubectl delete poddisruptionbudget engine\nEND\n"+
			"systemd-run -E HOME=/root sh /run/operator")
		run := c.playbook("--limit", "w1")
		assert.Contains(t, run.text, "the drain waits for its operator")
		assert.Contains(t, run.text, "has nowhere to go (on the other nodes: its node selector does not match)")
		assert.Equal(t, "truekuberefit", c.sh("cp1", "cat /run/seen"))
		assert.Empty(t, c.kubectl(excluded))
		assert.Equal(t, "1", c.kubectl("get deployment engine -o 'jsonpath={.status.readyReplicas}'"), "the run has waited for the replacement")
	})

	c.each("a preview rehearses the drain", func(t *testing.T, c cluster) {
		never := []vars{{"name": "main", "image": "registry.lab.test/web:1", "readinessProbe": vars{"tcpSocket": vars{"port": 1}}}}
		c.apply(deployment("unready", 2, with(on("w2"), vars{"containers": never, "volumes": []vars{{"name": "cache", "emptyDir": vars{}}}})))
		c.kubectl(`create poddisruptionbudget unready --selector app=unready --max-unavailable 1; kubectl run bare --image registry.lab.test/web:1 --overrides '{"spec": {"nodeName": "w2"}}'`)
		defer c.kubectl("delete deployment/unready poddisruptionbudget/unready pod/bare --now")
		c.eventually("cp1", "[ $(kubectl get pods -l app=unready | grep -c Running) = 2 ]")
		c.set(draining("best-effort"))
		run := c.tryPlaybook(t.Context(), upgradePlaybook, "--check", "--diff", "--limit", "w2")
		assert.Error(t, run.err)
		assert.Regexp(t, `w2: the drain would block, since the budget default/unready is used up by pods that are not ready \(default/unready-\S+, default/unready-\S+\)`, run.text)
		assert.Contains(t, run.text, "the emptyDir volumes of default/replicaset/unready-")
		assert.Contains(t, run.text, "w2: pod default/bare has no controller")
		assert.Contains(t, run.text, "these pods are not ready, and the run does not wait for them: default/")
	})

	c.each("fewer pods than run there", func(t *testing.T, c cluster) {
		preferring := vars{"affinity": vars{"nodeAffinity": vars{"preferredDuringSchedulingIgnoredDuringExecution": []vars{
			{"weight": 100, "preference": vars{"matchFields": []vars{{"key": "metadata.name", "operator": "In", "values": []string{"w1"}}}}},
		}}}}
		c.kubectl("cordon w2")
		c.deploy("crowd", 8, preferring)
		c.kubectl("uncordon w2")
		defer c.kubectl("delete deployment crowd")
		c.set(with(draining("best-effort"), vars{"kubelet_max_pods": 6}))
		assert.Contains(t, c.playbook("--limit", "w1").steps(), "w1: drain")
		assert.NotContains(t, c.kubectl("get pods -A"), "OutOfpods")
	})
}

func TestHealthWithADeadWorker(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubespray, Workers: 2})
	c.apply(deployment("crashing", 1, with(on("w1"), vars{"containers": []vars{{"name": "main", "image": "registry.lab.test/web:1", "command": []string{"false"}}}})))
	c.sh("w1", "echo 30000-32767 >/proc/sys/net/ipv4/ip_local_reserved_ports; echo net.ipv4.ip_local_reserved_ports=30000-32767 >>/etc/sysctl.conf")
	c.sh("w2", "systemd-run --on-active=1 --timer-property=AccuracySec=100ms systemctl poweroff --force --force")
	c.kubectl("wait node/w2 --for condition=Ready=Unknown --timeout 2m")
	c.set(vars{"kube_proxy_sync_period": "45s", "kubelet_max_pods": only("w1", 100), "refit_timeout": "40s", "kube_apiserver_node_port_range": only("w1", "30000-33000")})
	run := c.playbook("--limit", "!w2")
	assert.Contains(t, run.text, "w2: it is not Ready, and is left out of this run")
	assert.Contains(t, run.text, "steps, verified")
	assert.Subset(t, run.steps(), []string{"update-addon kube-proxy", "w1: restart-kubelet", "w1: reserve-ports"})
	assert.Equal(t, "30000-33000 1", strings.Join(strings.Fields(c.sh("w1", "cat /proc/sys/net/ipv4/ip_local_reserved_ports; grep -c ports=30000-33000 /etc/sysctl.conf")), " "))
	assert.Equal(t, "4 1", c.kubectl("-n kube-system get daemonset kube-proxy -o 'jsonpath={.status.updatedNumberScheduled} {.spec.updateStrategy.rollingUpdate.maxUnavailable}'"))
	assert.Contains(t, c.playbook().text, "Nothing to do.", "a dead worker needs no --limit")
	assert.Contains(t, c.failingPlaybook("--check", "--limit", "w1", "-e", "kubelet_topology_manager_policy=best-effort"), "w1: the drain would block, since the budget default/web is used up")
}
