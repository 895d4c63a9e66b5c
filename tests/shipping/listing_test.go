//go:build shipping

package shipping

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestListingShowsTheStepsThatTagsSelect(t *testing.T) {
	c := withTarball(t)
	list := func(args ...string) string {
		return c.run("ansible-playbook", append(args, "-i", c.write("hosts.ini", "[kube_control_plane]\ncp1\n"), "kuberefit.kubeadm.upgrade_cluster")...)
	}
	assert.Contains(t, list("--list-tags"), "[always, container-engine, control-plane, download, etcd, ")
	tasks := list("--list-tasks", "--tags", "etcd")
	assert.Contains(t, tasks, "Update etcd")
	assert.NotRegexp(t, "Update the kubelet|Not needed|WARNING", tasks)
}

// The hosts are this machine, where the module refuses the variable before it looks at anything.
func TestAVariablesErrorIsStatedOnce(t *testing.T) {
	c := withTarball(t)
	c.setenv("ANSIBLE_INVENTORY=" + c.path("inventory.yml") + "," + c.write("groups.ini", "[kube_control_plane]\none\n[kube_node]\ntwo\n"))
	output := c.fail("ansible-playbook", "kuberefit.kubeadm.upgrade_cluster", "--check", "-e", "refit_timeout=soon", "-e", "ansible_become=false")
	assert.Regexp(t, `What failed on one, two\n +variable refit_timeout`, output)
	assert.NotRegexp(t, `(?s)refit_timeout.*refit_timeout`, output)
}
