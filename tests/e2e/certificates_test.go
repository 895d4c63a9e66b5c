//go:build lab

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/tests/lab"
)

// shortenCertificates has kubeadm issue all of a node's certificates again with this much time left.
func (c cluster) shortenCertificates(node, lifetime string) {
	c.sh(node, "sed 's/^certificateValidityPeriod: .*/certificateValidityPeriod: "+lifetime+"/' "+configFile+" >/root/short.yaml"+
		"; kubeadm certs renew all --config /root/short.yaml; cp /etc/kubernetes/admin.conf /root/.kube/config")
}

func TestCertificates(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubespray, Workers: 2})
	_, controlPlanes := c.nodes()
	c.set(vars{})
	consumers := func(nodes ...string) map[string][]string {
		return map[string][]string{lab.APIServer: nodes, lab.ControllerManager: nodes, lab.Scheduler: nodes}
	}
	assertFresh := func(c cluster, node string) {
		assert.NotRegexp(c.t, `UTC +(<invalid>|\d+[smh]) `, c.sh(node, "kubeadm certs check-expiration --config "+configFile), node)
		c.sh(node, "cmp /etc/kubernetes/admin.conf /root/.kube/config; kubectl get nodes")
	}

	c.step("an external CA's are reported and left alone", func(t *testing.T, c cluster) {
		c.sh("cp3", "mv /etc/kubernetes/ssl/ca.key /root/")
		defer c.sh("cp3", "mv /root/ca.key /etc/kubernetes/ssl/")
		preview, steps := c.preview("--limit", "cp3", "-e", "supplementary_addresses_in_ssl_keys=new.example.test")
		assert.Contains(t, preview.text, "cp3: left to the external CA: apiserver.crt: adds new.example.test")
		assert.NotContains(t, steps, "cp3: reissue-certificates")
	})

	c.step("those near their end are renewed with no upgrade", func(_ *testing.T, c cluster) {
		c.shortenCertificates("cp2", "2m")
		c.reconfigure(vars{}, consumers("cp2"))
		assertFresh(c, "cp2")
	})

	c.step("so are those that have expired on every node", func(t *testing.T, c cluster) {
		for _, node := range controlPlanes {
			c.shortenCertificates(node, "1s")
		}
		require.Eventually(t, func() bool {
			_, err := c.Exec(t.Context(), "cp3", "kubectl", "get", "nodes")
			return err != nil
		}, time.Minute, time.Second)
		_, steps := c.preview()
		assert.Equal(t, []string{"cp1: renew-expired-certificates", "cp2: renew-expired-certificates", "cp3: renew-expired-certificates"}, steps)
		c.playbook()
		require.NoError(t, c.WaitHealthy(t.Context()))
		for _, node := range controlPlanes {
			assertFresh(c, node)
		}
		c.assertNothingToDo()
	})
}
