//go:build lab

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/tests/lab"
)

// oldVariables has what inventories of Kubespray's early releases lean on: its internals, filters that are not installed, and password lookups.
const oldVariables = `
kube_version: v1.33.4
credentials_dir: "{{ inventory_dir }}/credentials"
kube_encrypt_token: "{{ lookup('password', credentials_dir + '/token.creds length=32') }}"
kubeadm_certificate_key: "{{ lookup('password', credentials_dir + '/key.creds') }}"
kube_cert_dir: "{{ kube_config_dir }}/ssl"
kube_service_addresses: 10.233.0.0/18
kube_apiserver_ip: "{{ kube_service_addresses | ipaddr(1) }}"
skydns_server: "{{ kube_service_subnets | ansible.utils.ipaddr(3) }}"
dns_mode: coredns
enable_nodelocaldns: "false"
enable_dual_stack_networks: "no"
kube_override_hostname: "{{ inventory_hostname | replace('host-', '') }}"
kubelet_bind_address: "{{ ansible_eth0.ipv4.address }}"
kubeadm_patches: {enabled: false, source_dir: "{{ inventory_dir }}/patches", dest_dir: "{{ kube_config_dir }}/patches"}
kube_proxy_nodeport_addresses: "{%- if some_range is defined -%}[{{ some_range }}]{%- else -%}[]{%- endif -%}"
containerd_version: 2.1.5
kubelet_max_pod: 5
system_upgrade: true
calico_version: "{{ calico_checksums | first }}"
`

func write(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}

// useOldInventory renames the hosts and groups, and reaches the nodes through w2 as a bastion.
func (c cluster) useOldInventory() (restore func()) {
	path := filepath.Join(c.Inventory(), "hosts.yml")
	original, err := os.ReadFile(path)
	require.NoError(c.t, err)
	// Connections that are open already would not go through the bastion.
	old := strings.NewReplacer("kube_control_plane", "kube-master", "kube_node", "kube-node", " cp", " host-cp", " w1", " host-w1", " w2", " host-w2", "/%h", "/jump-%h").Replace(string(original))
	write(c.t, path, strings.Replace(old, "\n  hosts:\n", "\n  hosts:\n    bastion: {ansible_host: 10.77.0.22}\n", 1))
	write(c.t, filepath.Join(c.Inventory(), "group_vars/k8s_cluster/old.yml"), oldVariables)
	return func() {
		write(c.t, path, string(original))
		require.NoError(c.t, os.Remove(filepath.Join(c.Inventory(), "group_vars/k8s_cluster/old.yml")))
	}
}

func TestInventories(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubespray, Workers: 2})
	c.set(vars{})

	c.step("an old inventory works as it is", func(t *testing.T, c cluster) {
		defer c.useOldInventory()()
		preview, steps := c.preview()
		assert.Empty(t, steps, preview.text)
		assert.Contains(t, preview.text, "containerd_version: for the container runtime, run Kubespray with --tags container-engine")
		assert.Contains(t, preview.text, "system_upgrade: for OS packages")
		assert.Contains(t, preview.text, "calico_version: for the network plugin")
		assert.Contains(t, preview.text, "kubelet_max_pod is not read; did you mean kubelet_max_pods?")
		assert.NoDirExists(t, filepath.Join(c.Inventory(), "credentials"))
		assert.Contains(t, c.sh("cp1", "journalctl -u ssh -o cat | grep Accepted | tail -1"), "from 10.77.0.22")

		password := filepath.Join(t.TempDir(), "password")
		write(t, password, "sesame")
		vault, err := c.Hub(t.Context(), "ansible-vault", "encrypt_string", "--vault-password-file", password, "--name", "kubelet_max_pods", "99").Output()
		require.NoError(t, err)
		secrets := filepath.Join(t.TempDir(), "secrets.yml")
		write(t, secrets, string(vault)+"\nkubelet_custom_flags: [!unsafe '--provider-id={{ not_a_template }}']\n")
		run := c.playbook("--limit", "host-w1", "--vault-password-file", password, "-e", "@"+secrets)
		assert.Equal(t, []string{"w1: configure-kubelet", "w1: restart-kubelet"}, run.steps())
		assert.Regexp(t, `changed: \[host-w1\] => \(item=configure-kubelet, restart-kubelet\)`, run.text)
		assert.Regexp(t, `Done in \d+s: 2 steps, verified`, run.text)
		assert.Contains(t, c.kubeletSettings("w1"), `"maxPods":99`)
		assert.Contains(t, c.commandLine("w1", lab.Kubelet), "--provider-id={{ not_a_template }}")

		write(t, filepath.Join(c.Inventory(), "patches/kube-scheduler+merge.yaml"), "metadata: {annotations: {patched: 'yes'}}\r\n")
		preview, steps = c.preview("-e", `{"kubeadm_patches": {"enabled": true}}`, "--limit", "host-cp2")
		assert.Equal(t, []string{"cp2: write-file /etc/kubernetes/patches/kube-scheduler+merge.yaml", "cp2: restart kube-scheduler", "cp2: write-config-file"}, steps, preview.text)
		require.NoError(t, os.RemoveAll(filepath.Join(c.Inventory(), "patches")))
	})

	c.step("tags choose the work", func(t *testing.T, c cluster) {
		c.set(vars{"node_labels": vars{"a": "b"}, "event_ttl_duration": "2h"})
		_, steps := c.preview("--tags", "node-label", "--limit", "cp1")
		assert.Equal(t, []string{"cp1: label"}, steps)
		_, steps = c.preview("--skip-tags", "control-plane,node-label")
		assert.Equal(t, []string{"w1: configure-kubelet", "w1: restart-kubelet"}, steps)
		assert.Contains(t, c.failingPlaybook("--tags", "node", "-e", "kube_version="+c.Spec.To), "upgrade the control plane first")
	})

	c.step("a setting that running pods cannot follow drains", func(t *testing.T, c cluster) {
		c.set(vars{"kubelet_cpu_manager_policy": "static"})
		run := c.playbook("--limit", "w1")
		assert.Equal(t, []string{"w1: drain", "w1: configure-kubelet", "w1: restart-kubelet", "w1: uncordon"}, run.steps())
		assert.Contains(t, c.sh("w1", "cat /var/lib/kubelet/cpu_manager_state"), `"static"`)
		c.set(vars{})
		c.playbook()
		assert.Contains(t, c.sh("w1", "cat /var/lib/kubelet/cpu_manager_state"), `"none"`)
		_, steps := c.preview("--limit", "w2", "-e", "kubelet_max_pods=2")
		assert.Contains(t, steps, "w2: drain")
	})

	c.step("refusals come before any change", func(t *testing.T, c cluster) {
		before := c.fingerprint()
		c.set(vars{"kube_pods_subnet": "10.244.0.0/16", "kube_service_addresses": "10.96.0.0/12", "dns_domain": "other", "etcd_data_dir": "/data",
			"loadbalancer_apiserver": vars{"address": "10.77.0.1", "port": 6443}, "kubelet_max_pods": "{{ some_role_default }}", "event_ttl_duration": "2h"})
		refusal := c.failingPlaybook()
		for _, name := range []string{"kube_pods_subnet is", "kube_service_addresses is", "dns_domain is", "etcd_data_dir is", "loadbalancer_apiserver.address is", "kubelet_max_pods cannot be evaluated"} {
			assert.Contains(t, refusal, name)
		}
		c.set(vars{"refit_timeuot": "1m"})
		assert.Contains(t, c.failingPlaybook(), "did you mean refit_timeout?")
		c.set(vars{"event_ttl_duration": "{{ '2h' if inventory_hostname == 'cp2' else '3h' }}"})
		assert.Contains(t, c.failingPlaybook(), "[event_ttl_duration]); set the variable for the whole group")
		c.set(vars{})
		c.sh("w2", "mv /etc/kubernetes/kubelet.conf /root/")
		assert.Contains(t, c.failingPlaybook(), "has not joined")
		c.sh("w2", "mv /root/kubelet.conf /etc/kubernetes/")
		output, err := c.Hub(t.Context(), "ansible-playbook", "-i", "no-such-inventory", upgradePlaybook, "--check").CombinedOutput()
		require.Error(t, err)
		assert.Contains(t, string(output), "no host in the group kube_control_plane")
		assert.Equal(t, before, c.fingerprint())
	})

	c.step("drift is shown, and a hand edit is not lost", func(t *testing.T, c cluster) {
		c.playbook("--check", "-e", "refit_fail_on_drift=true")
		c.editConfig("s/30000-32767/"+portRange+"/", "cp2")
		markdown := filepath.Join(t.TempDir(), "plan.md")
		assert.Contains(t, c.failingPlaybook("--check", "-e", "refit_fail_on_drift=true refit_plan_markdown_file="+markdown), "1 steps from the inventory")
		text, err := os.ReadFile(markdown)
		require.NoError(t, err)
		assert.Contains(t, string(text), "- cp2: kube-apiserver --service-node-port-range: inventory 30000-32767; file "+portRange+"; ConfigMap 30000-32767; manifest 30000-32767; running 30000-32767")

		c.sh("cp3", `sed -i 's/^    - --profiling=False/&\n    - --v=3/' /etc/kubernetes/manifests/kube-scheduler.yaml`)
		c.eventually("cp3", "pgrep -f '^kube-scheduler.*--v=3'")
		assert.Contains(t, c.failingPlaybook(), "cp3: kube-scheduler would lose what only its manifest holds (--v: 3 -> (unset))")
		c.reconfigure(vars{"kube_kubeadm_scheduler_extra_args": vars{"v": 3}}, map[string][]string{lab.Scheduler: {"cp1", "cp2"}})
	})
}
