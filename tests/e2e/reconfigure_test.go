//go:build lab

package e2e

import (
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/tests/lab"
)

const awkward = `it's "$(touch /tmp/ran)" \ ` + "`x`"

// reconfigure previews and applies these variables, and expects each program to start on each node as often as that is given for it.
func (c cluster) reconfigure(variables vars, starts map[string][]string, args ...string) outcome {
	c.t.Helper()
	c.set(variables)
	before := c.fingerprint()
	preview, planned := c.preview(args...)
	require.Equal(c.t, before, c.fingerprint(), "the preview wrote something")
	var run outcome
	report := c.watch(func() { run = c.playbook(args...) })
	assert.ElementsMatch(c.t, planned, run.steps(), preview.text)

	all, _ := c.nodes()
	for _, program := range []string{lab.Etcd, lab.APIServer, lab.ControllerManager, lab.Scheduler, lab.Proxy, lab.Kubelet} {
		leads := program == lab.ControllerManager || program == lab.Scheduler
		for _, node := range all {
			count, want := report.Starts(node, program), 0
			for _, each := range starts[program] {
				if each == node {
					want++
				}
			}
			if leads && slices.Contains(slices.Concat(starts[program], starts[lab.APIServer]), node) {
				assert.Contains(c.t, []int{want, want + 1}, count, "%s on %s may lose its lease to a changed one, or while its API server is away", program, node)
			} else {
				assert.Equal(c.t, want, count, "%s on %s", program, node)
			}
		}
	}
	assert.LessOrEqual(c.t, report.MaxAPIServersDown, 1)
	return preview
}

// seenBy reads a file as a running program sees it.
func (c cluster) seenBy(node, program, path string) string {
	process, err := c.Process(node, program)
	require.NoError(c.t, err)
	return c.sh(node, "cat /proc/"+strconv.Itoa(process.PID)+"/root"+path)
}

func (c cluster) kubeletSettings(node string) string {
	return c.kubectl("get --raw /api/v1/nodes/" + node + "/proxy/configz")
}

func (c cluster) flags(node, program string) string {
	return strings.Join(c.commandLine(node, program), "\n") + "\n"
}

// try runs kubectl and returns all that it says.
func (c cluster) try(args string) string { return c.sh("cp1", "{ kubectl "+args+"; } 2>&1 || true") }

func (c cluster) eventually(node, script string) {
	c.t.Helper()
	assert.Eventually(c.t, func() bool {
		_, err := c.Exec(c.t.Context(), node, "sh", "-ec", script)
		return err == nil
	}, time.Minute, time.Second, script)
}

func with(base, more vars) vars {
	all := maps.Clone(base)
	maps.Copy(all, more)
	return all
}

// webhookScript is a fake of an operator's services. It accepts the token "open" and logs what it is sent.
const webhookScript = `
import http.server, json
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        open("/run/webhook.log", "a").write(self.path + "\n")
        review["status"] = {"authenticated": review.get("spec", {}).get("token") == "open", "user": {"username": "guest" + self.path}}
        self.send_response(200); self.send_header("Content-Type", "application/json"); self.end_headers()
        self.wfile.write(json.dumps(review).encode())
http.server.ThreadingHTTPServer(("127.0.0.1", 8099), Handler).serve_forever()
`

func TestReconfigure(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubespray, Workers: 2})
	all, controlPlanes := c.nodes()
	adopted := vars{"kube_controller_terminated_pod_gc_threshold": "500", "kubelet_image_gc_high_threshold": 100, "kube_profiling": "no"}

	c.step("settings from before adoption give an empty plan", func(t *testing.T, c cluster) {
		c.editConfig(`s/"12500"/"500"/`, controlPlanes...)
		for _, node := range controlPlanes {
			result, text := c.module(node, "kubeadm_upgrade", vars{"config": configFile})
			require.False(t, result.Failed, text)
			c.sh(node, "systemd-run --unit webhook python3 -c '"+webhookScript+"'")
		}
		assert.Contains(t, c.reconfigure(adopted, nil).text, "Nothing to do.")
		c.assertNothingToDo()
	})

	c.step("deleting them goes back to Kubespray's defaults", func(t *testing.T, c cluster) {
		preview := c.reconfigure(vars{}, map[string][]string{lab.ControllerManager: controlPlanes, lab.Kubelet: all})
		assert.Contains(t, preview.text, "500 -> 12500 [kube_controller_terminated_pod_gc_threshold no longer asks for it]")
		assert.Contains(t, c.flags("cp3", lab.ControllerManager), "--terminated-pod-gc-threshold=12500\n")
		assert.Contains(t, c.kubeletSettings("w2"), `"imageGCHighThresholdPercent":85`)
	})

	original := map[string]string{}
	for _, program := range []string{lab.Etcd, lab.APIServer, lab.ControllerManager, lab.Scheduler, lab.Kubelet} {
		original[program] = c.flags("cp2", program)
	}
	originalKubelet, authority := c.kubeletSettings("w1"), c.sh("cp1", "cat /etc/kubernetes/ssl/ca.crt")
	nodePort := func(c cluster) string {
		return c.try("create service nodeport probe --tcp 80 --node-port 30500 && kubectl delete service probe")
	}
	privileged := func(c cluster) string { return c.try("run probe --image web --privileged --dry-run=server") }
	served := func(c cluster, name string) bool {
		return !slices.ContainsFunc([]string{"11", "12", "13"}, func(host string) bool {
			return !strings.Contains(c.try("--server https://10.77.0."+host+":6443 --tls-server-name "+name+" get --raw /version"), "gitVersion")
		})
	}
	whoIsOpen := func(c cluster) string {
		return c.try("--kubeconfig /dev/null --server https://127.0.0.1:6443 --insecure-skip-tls-verify --token open auth whoami")
	}
	vip := func(c cluster, node string) string {
		return c.sh(node, `for pid in $(pgrep -x kube-vip); do tr '\0' '\n' </proc/$pid/environ; done`)
	}
	everything := map[string][]string{
		lab.Etcd: controlPlanes, lab.APIServer: controlPlanes, lab.ControllerManager: controlPlanes, lab.Scheduler: controlPlanes, lab.Proxy: all, lab.Kubelet: all,
	}
	patch := func(value string) []vars {
		container := vars{"name": lab.ControllerManager, "env": []vars{{"name": "PATCHED", "value": value}}}
		return []vars{{"target": lab.ControllerManager, "patch": vars{"spec": vars{"containers": []vars{container}}}}}
	}

	first := vars{
		"kube_apiserver_node_port_range": "31000-32000", "kube_apiserver_request_timeout": "5m", "kube_kubeadm_apiserver_extra_args": vars{"request-timeout": "50s"},
		"etcd_log_level": "warn", "etcd_listen_metrics_urls": "http://127.0.0.1:2381,http://{{ ansible_host }}:2381",
		"kubernetes_audit": "true", "kubernetes_audit_webhook": true, "audit_webhook_server_url": "http://127.0.0.1:8099/audit",
		"kube_webhook_token_auth": true, "kube_webhook_token_auth_url": "http://127.0.0.1:8099/one",
		"kube_oidc_auth": true, "kube_oidc_url": "https://127.0.0.1:8098", "kube_oidc_client_id": awkward, "kube_oidc_ca_cert": base64.StdEncoding.EncodeToString([]byte(authority)),
		"kube_apiserver_admission_control_config_file": true, "kube_apiserver_enable_admission_plugins": []string{"NodeRestriction", "PodSecurity"}, "kube_pod_security_use_default": true,
		"refit_waive": "endpoint", "kube_apiserver_tracing": true, "kube_apiserver_tracing_endpoint": "127.0.0.1:4317",
		"kube_scheduler_profiles":             []vars{{"schedulerName": "default-scheduler"}, {"schedulerName": "second"}},
		"kubeadm_patches":                     patch("one"),
		"supplementary_addresses_in_ssl_keys": []string{"one.example.test"},
		"kube_proxy_metrics_bind_address":     "127.0.0.1:10301",
		"kubelet_max_pods":                    "90", "kubelet_custom_flags": []string{"--provider-id=" + awkward + "\nsecond line"},
		"node_labels": vars{"tier": "one"}, "node_taints": []string{"tier=one:PreferNoSchedule"},
		"kube_vip_enabled": true, "kube_vip_address": "10.77.0.100", "kube_vip_controlplane_enabled": true, "kube_vip_arp_enabled": true,
	}
	c.step("setting a variable of each family", func(t *testing.T, c cluster) {
		c.kubectl("taint node w1 theirs:PreferNoSchedule")
		preview := c.reconfigure(first, everything)
		assert.NotContains(t, preview.text, "; drain")

		assert.Contains(t, nodePort(c), "31000-32000")
		assert.Equal(t, 1, strings.Count(c.flags("cp3", lab.APIServer), "--request-timeout="))
		assert.Subset(t, c.commandLine("cp3", lab.APIServer), []string{"--request-timeout=50s", "--oidc-client-id=" + awkward})
		assert.Equal(t, authority, c.seenBy("cp3", lab.APIServer, "/etc/kubernetes/ssl/oidc-ca.pem"))
		assert.Contains(t, c.seenBy("cp3", lab.APIServer, "/etc/kubernetes/tracing/apiserver-tracing.yaml"), "127.0.0.1:4317")
		assert.Subset(t, c.commandLine("cp3", lab.Etcd), []string{"--log-level=warn", "--listen-metrics-urls=http://127.0.0.1:2381,http://10.77.0.13:2381"})
		c.kubectl("create configmap audited")
		c.eventually("cp1", "grep -q '\"name\":\"audited\"' /var/log/kubernetes/audit/kube-apiserver-audit.log")
		c.eventually("cp1", "grep -q /audit /run/webhook.log")
		assert.Contains(t, whoIsOpen(c), "guest/one")
		assert.Contains(t, privileged(c), `violates PodSecurity "baseline:v1.33"`)
		c.kubectl(`run second --image registry.lab.test/web:1 --overrides '{"spec":{"schedulerName":"second","terminationGracePeriodSeconds":0}}'`)
		c.kubectl("wait pod/second --for condition=PodScheduled && kubectl delete pod second")
		assert.Contains(t, c.environment("cp2", lab.ControllerManager), "PATCHED=one")
		assert.True(t, served(c, "one.example.test"))
		c.eventually("w2", "ss -ltn | grep -q :10301")
		assert.Equal(t, "90", c.kubectl("get node w1 -o 'jsonpath={.status.capacity.pods}'"))
		assert.Contains(t, c.commandLine("w1", lab.Kubelet), "--provider-id="+awkward+"\nsecond line")
		assert.Empty(t, c.sh("w1", "ls /tmp/ran 2>/dev/null || true"))
		assert.Equal(t, "one theirs tier", c.kubectl("get node w1 -o 'jsonpath={.metadata.labels.tier} {.spec.taints[*].key}'"))
		assert.Contains(t, vip(c, "cp2"), "address=10.77.0.100")
		c.assertNothingToDo()
	})

	c.step("a new name restarts nothing", func(t *testing.T, c cluster) {
		first["supplementary_addresses_in_ssl_keys"] = []string{"two.example.test"}
		c.reconfigure(first, nil)
		assert.True(t, served(c, "two.example.test"))
		assert.False(t, served(c, "one.example.test"))
	})

	c.step("kube-vip's lease holder goes last", func(t *testing.T, c cluster) {
		holder := c.vipHolder()
		first["kube_vip_leaseduration"] = 9
		assert.Regexp(t, `Control plane, one at a time: cp., cp., `+holder+`\n +Restart kube-vip`, c.reconfigure(first, nil).text)
		assert.Contains(t, vip(c, holder), "vip_leaseduration=9")
	})

	c.step("a changed file restarts only its reader", func(t *testing.T, c cluster) {
		first["audit_policy_custom_rules"] = "- level: RequestResponse\n  resources: [{group: '', resources: [configmaps]}]\n"
		first["kube_pod_security_default_enforce"], first["kube_webhook_token_auth_url"] = "restricted", "http://127.0.0.1:8099/two"
		first["kube_apiserver_tracing_endpoint"] = "127.0.0.1:4318"
		c.reconfigure(first, map[string][]string{lab.APIServer: controlPlanes})
		c.kubectl("create configmap loud --from-literal say=whole-body")
		c.eventually("cp1", "grep -q whole-body /var/log/kubernetes/audit/kube-apiserver-audit.log")
		assert.Contains(t, privileged(c), `violates PodSecurity "restricted:v1.33"`)
		assert.Contains(t, whoIsOpen(c), "guest/two")
		assert.Contains(t, c.seenBy("cp3", lab.APIServer, "/etc/kubernetes/tracing/apiserver-tracing.yaml"), "127.0.0.1:4318")
	})

	second := with(first, vars{
		"kube_apiserver_node_port_range": "30600-32000", "etcd_log_level": "error", "kubeadm_patches": patch("two"),
		"kube_scheduler_profiles":         []vars{{"schedulerName": "default-scheduler"}, {"schedulerName": "third"}},
		"kube_proxy_metrics_bind_address": "127.0.0.1:10302", "kubelet_max_pods": 80, "kubelet_custom_flags": []string{"--v 3"},
		"node_labels": vars{"tier": "two"}, "node_taints": []string{"rank=two:PreferNoSchedule"},
		"kube_encrypt_secret_data":                        true,
		"kube_apiserver_use_authentication_config_file":   true,
		"kube_apiserver_authentication_config_anonymous":  vars{"enabled": true, "conditions": []vars{{"path": "/livez"}, {"path": "/readyz"}}},
		"kube_apiserver_use_authorization_config_file":    true,
		"kube_apiserver_authorization_config_authorizers": []vars{{"type": "Node", "name": "node"}, {"type": "RBAC", "name": "rbac"}, {"type": "AlwaysAllow", "name": "alwaysallow"}},
	})
	anonymous := func(c cluster) string {
		return c.sh("cp1", `python3 -c 'import http.client as h, ssl; c = h.HTTPSConnection("127.0.0.1", 6443, context=ssl._create_unverified_context()); c.request("GET", "/version"); print(c.getresponse().status)'`)
	}
	inEtcd := func(c cluster, text string) bool {
		return c.sh("cp1", "grep -rl "+text+" /var/lib/etcd/member/wal || true") != ""
	}
	inTwoPhases := maps.Clone(everything)
	inTwoPhases[lab.APIServer] = slices.Repeat(controlPlanes, 2)
	c.step("changing them", func(t *testing.T, c cluster) {
		c.reconfigure(second, inTwoPhases)
		assert.Contains(t, nodePort(c), "30600-32000")
		assert.Contains(t, c.commandLine("cp1", lab.Etcd), "--log-level=error")
		assert.Contains(t, c.environment("cp2", lab.ControllerManager), "PATCHED=two")
		assert.Contains(t, c.seenBy("cp2", lab.Scheduler, "/etc/kubernetes/kubescheduler-config.yaml"), "third")
		c.eventually("w2", "ss -ltn | grep -q :10302")
		assert.Equal(t, "80", c.kubectl("get node w1 -o 'jsonpath={.status.capacity.pods}'"))
		assert.Contains(t, c.commandLine("w1", lab.Kubelet), "--v=3")
		assert.NotContains(t, c.flags("w1", lab.Kubelet), "provider-id")
		assert.Equal(t, "two theirs rank", c.kubectl("get node w1 -o 'jsonpath={.metadata.labels.tier} {.spec.taints[*].key}'"))
		assert.Equal(t, "401", anonymous(c))
		assert.Equal(t, "yes", c.try("auth can-i list pods --as nobody"))
		c.kubectl("create secret generic hidden --from-literal say=not-in-plain-text && kubectl create configmap open --from-literal say=in-the-open")
		assert.True(t, inEtcd(c, "k8s:enc:secretbox:v1:key") && inEtcd(c, "in-the-open") && !inEtcd(c, "not-in-plain-text"))
		c.kubectl("--server https://10.77.0.13:6443 get secret hidden")
	})

	c.step("deleting them restores what was there, but for encryption and kube-vip", func(t *testing.T, c cluster) {
		key := c.sh("cp2", "cat /etc/kubernetes/ssl/secrets_encryption.yaml")
		c.reconfigure(vars{"kube_encrypt_secret_data": true}, everything)
		assert.Equal(t, key, c.sh("cp2", "cat /etc/kubernetes/ssl/secrets_encryption.yaml"))
		c.reconfigure(vars{}, nil)
		for program, flags := range original {
			now := strings.Replace(c.flags("cp2", program), "--encryption-provider-config=/etc/kubernetes/ssl/secrets_encryption.yaml\n", "", 1)
			assert.ElementsMatch(t, strings.Split(flags, "\n"), strings.Split(now, "\n"), program)
		}
		assert.Equal(t, originalKubelet, c.kubeletSettings("w1"))
		assert.Contains(t, nodePort(c), "created")
		assert.Contains(t, privileged(c), "created")
		assert.Contains(t, whoIsOpen(c), "Unauthorized")
		assert.Equal(t, "200", anonymous(c))
		assert.Equal(t, "no", c.try("auth can-i list pods --as nobody"))
		assert.False(t, served(c, "two.example.test"))
		assert.NotContains(t, c.environment("cp2", lab.ControllerManager), "PATCHED")
		assert.NotContains(t, c.seenBy("cp2", lab.Scheduler, "/etc/kubernetes/kubescheduler-config.yaml"), "profiles")
		c.eventually("w2", "ss -ltn | grep -q :10249")
		assert.Equal(t, "theirs", c.kubectl("get node w1 -o 'jsonpath={.metadata.labels.tier} {.spec.taints[*].key}'"))
		// The empty files in admission-controls are mount points that the runtime made.
		assert.Empty(t, c.sh("cp2", "cd /etc/kubernetes; find patches audit-policy admission-controls tracing ./*webhook* ./apiserver-* -type f -size +0 2>/dev/null || true"))
		assert.Contains(t, vip(c, "cp2"), "address=10.77.0.100")
		c.kubectl("get secret hidden")
		c.assertNothingToDo()
	})
}

func (c cluster) environment(node, program string) string {
	process, err := c.Process(node, program)
	require.NoError(c.t, err)
	return c.sh(node, `tr '\0' '\n' </proc/`+strconv.Itoa(process.PID)+"/environ")
}

// TestReconfigurePlainKubeadm covers what differs on kubeadm's own layout: the kubelet's files, and a scheduler with none.
func TestReconfigurePlainKubeadm(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubeadm, Workers: 2})
	all, controlPlanes := c.nodes()
	starts := map[string][]string{lab.Scheduler: controlPlanes, lab.Kubelet: all}
	state := func() string {
		return c.kubeletSettings("w1") + c.flags("w1", lab.Kubelet) + c.flags("cp2", lab.Scheduler) + c.sh("cp2", "find /etc/kubernetes -type f | sort")
	}
	assert.Contains(t, c.reconfigure(vars{}, nil).text, "Nothing to do.")
	before := state()

	c.reconfigure(vars{
		"kubelet_max_pods": 70, "kubelet_custom_flags": []string{"--provider-id=" + awkward}, "kube_scheduler_client_conn_extra_opts": vars{"qps": "77"},
		"kubeadm_patches": []vars{{"target": "kubeletconfiguration", "patch": vars{"containerLogMaxFiles": 7}}},
	}, starts)
	assert.Contains(t, c.kubeletSettings("w1"), `"maxPods":70`)
	assert.Contains(t, c.kubeletSettings("w1"), `"containerLogMaxFiles":7`)
	assert.Contains(t, c.commandLine("w1", lab.Kubelet), "--provider-id="+awkward)
	assert.Contains(t, c.seenBy("cp2", lab.Scheduler, "/etc/kubernetes/kubescheduler-config.yaml"), "qps: 77")

	c.reconfigure(vars{}, starts)
	assert.Equal(t, before, state())
}
