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

// loggingHook notes on cp1 that it ran and whether the node was cordoned. It fails where a file tells it to.
const loggingHook = `
- ansible.builtin.shell: >-
    echo {{ inventory_hostname }} %[1]s $(kubectl get node {{ inventory_hostname }} -o 'jsonpath={.spec.unschedulable}') >>/run/hooks.log;
    ! test -e /run/fail-{{ inventory_hostname }}-%[1]s
  delegate_to: cp1
`

func TestHooks(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubespray, Workers: 2})
	variables := vars{"kubelet_cpu_manager_policy": "static"}
	for _, point := range []string{"before_drain", "while_drained", "before_uncordon", "after_uncordon", "before_workers", "post_upgrade"} {
		write(t, filepath.Join(c.Inventory(), "..", "hooks", point+".yml"), fmt.Sprintf(loggingHook, point))
		name := map[bool]string{true: "post_upgrade_hooks", false: "refit_hooks_" + point}[point == "post_upgrade"]
		variables[name] = []string{"../hooks/" + point + ".yml"}
	}
	ran := func() []string { return strings.Split(c.sh("cp1", "cat /run/hooks.log; rm /run/hooks.log"), "\n") }
	whole := func(node string) []string {
		return []string{node + " before_drain", node + " while_drained true", node + " post_upgrade true", node + " before_uncordon true", node + " after_uncordon"}
	}
	const limit = "--limit=cp1,w1,w2"

	c.refused(with(variables, vars{"refit_hooks_after_uncordon": "absent.yml"}), "refit_hooks_after_uncordon: ", "absent.yml is not a file")
	c.set(variables)
	preview, _ := c.preview(limit)
	assert.Contains(t, preview.text, "cp1, w1, w2: while drained: ")

	c.sh("cp1", "touch /run/fail-w1-before_uncordon")
	c.failingPlaybook(limit)
	assert.Equal(t, append(append(whole("cp1"), "cp1 before_workers"), whole("w1")[:4]...), ran())
	assert.NotContains(t, c.kubeletSettings("w2"), `"cpuManagerPolicy":"static"`)

	c.sh("cp1", "rm /run/fail-w1-before_uncordon")
	c.playbook(limit)
	assert.Equal(t, append(append([]string{"cp1 before_workers"}, whole("w1")[2:]...), whole("w2")...), ran())
}

// forkPlay uses every role, as a fork's playbook would.
const forkPlay = `
- hosts: kube_control_plane
  gather_facts: false
  become: true
  vars: {node_taints: ["fork=%s:PreferNoSchedule"], kubeadm_patches: {enabled: false}}
  tasks:
    - ansible.builtin.import_role: {name: kuberefit.kubeadm.kube_vip_kubeconfig}
    - ansible.builtin.import_role: {name: kuberefit.kubeadm.kubeadm_upgrade}
    - ansible.builtin.import_role: {name: kuberefit.kubeadm.node_taint}
    - ansible.builtin.assert: {that: ["kube_vip_admin_conf == 'super-admin.conf'", "kubeadm_upgrade.rc == 0"]}
    - kuberefit.kubeadm.node_taint: {name: cp1, taints: "async=%[1]s:PreferNoSchedule"}
      async: 60
      poll: 1
      no_log: true
`

// installedAnsibles returns each ansible-playbook that `make test-ansible` has installed.
func installedAnsibles(t *testing.T) []string {
	programs, err := filepath.Glob(filepath.Join(os.Getenv("KUBEREFIT_CACHE"), "tools/ansible-*/bin/ansible-playbook"))
	require.NoError(t, err)
	require.NotEmpty(t, programs)
	return programs
}

func ansibleRelease(program string) string {
	return strings.TrimPrefix(filepath.Base(filepath.Dir(filepath.Dir(program))), "ansible-")
}

// TestEveryAnsible connects as a user who needs sudo, to a node whose /tmp is noexec.
func TestEveryAnsible(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubespray, ControlPlanes: 1})
	c.sh("cp1", `useradd --create-home --password '*' deploy; cp -R /root/.ssh /home/deploy/; chown -R deploy /home/deploy
		echo 'deploy ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/deploy; mount -t tmpfs -o noexec none /tmp`)
	hosts := filepath.Join(c.Inventory(), "hosts.yml")
	text, err := os.ReadFile(hosts)
	require.NoError(t, err)
	write(t, hosts, strings.Replace(string(text), "ansible_user: root", "ansible_user: deploy", 1))

	for i, program := range installedAnsibles(t) {
		release := ansibleRelease(program)
		t.Run(release, func(t *testing.T) {
			c := cluster{c.Cluster, t}
			run := func(args ...string) string {
				output, err := c.Hub(t.Context(), append([]string{program, "-i", c.Inventory()}, args...)...).CombinedOutput()
				require.NoError(t, err, "%s", output)
				assert.NotContains(t, string(output), "DEPRECATION")
				return string(output)
			}
			c.set(vars{"kubelet_max_pods": 100 + i, "ansible_pipelining": i%2 == 0})
			assert.Contains(t, run(upgradePlaybook, "--check", "--diff", "-e", "kube_version="+c.Spec.To), "replace-kubelet")
			run(upgradePlaybook)
			assert.Contains(t, c.kubeletSettings("cp1"), fmt.Sprint(`"maxPods":`, 100+i))

			play := filepath.Join(t.TempDir(), "fork.yml")
			write(t, play, fmt.Sprintf(forkPlay, release))
			run(play, "-e", fmt.Sprint("ansible_pipelining=", i%2 != 0))
			assert.Equal(t, release+" "+release, c.kubectl("get node cp1 -o 'jsonpath={.spec.taints[*].value}'"))
		})
	}
}
