//go:build lab

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/tests/lab"
)

// TestFaultsWhereTheKubeletComesWithTheControlPlane breaks each half of that step on the second node, and then a worker's drain.
func TestFaultsWhereTheKubeletComesWithTheControlPlane(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubespray, Workers: 2})
	const tokens = "/etc/kubernetes/ssl/tokens.csv"
	file := filepath.Join(t.TempDir(), "report.json")
	c.set(vars{
		"kube_version": c.Spec.To, "kube_kubeadm_apiserver_extra_args": vars{"token-auth-file": tokens}, "refit_waive": []string{"flags", "drain"},
		"drain_timeout": "35s", "drain_retries": 0, "refit_report_file": file,
	})
	c.makeLeader("cp3")
	fails := func(t *testing.T, c cluster, outcome, evidence, variable string) string {
		var text string
		report := c.watch(func() { text = c.tryPlaybook(t.Context(), upgradePlaybook).text })
		assert.Empty(t, report.Skews)
		assert.Regexp(t, `(?s)What failed on .*`+evidence+`.*Variables [^\n]*`+variable+`.*The cluster now.*no node cordoned.*ansible-playbook -i`, text)
		var saved struct{ Outcome string }
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(content, &saved))
		require.Equal(t, outcome, saved.Outcome, text)
		return text
	}
	rolledBack := func(t *testing.T, c cluster) {
		assert.Contains(t, c.runningVersion("cp2", lab.Kubelet), c.Spec.From)
		assert.Contains(t, c.runningVersion("cp2", lab.APIServer), c.Spec.From)
		require.NoError(t, c.WaitHealthy(t.Context()))
	}
	c.step("the API server does not start", func(t *testing.T, c cluster) {
		c.sh("cp1", "touch "+tokens)
		text := fails(t, c, "failed and rolled back", "tokens.csv: no such file", "kube_kubeadm_apiserver_extra_args")
		assert.Equal(t, 1, strings.Count(text, "keeps exiting"))
		rolledBack(t, c)
	})
	c.step("the kubelet does not start", func(t *testing.T, c cluster) {
		c.sh("cp2", "touch "+tokens+`; mkdir -p /run/systemd/system/kubelet.service.d; cat >/run/systemd/system/kubelet.service.d/picky.conf <<'END'
[Service]
ExecStartPre=/bin/sh -c '! /usr/local/bin/kubelet --version | grep -q `+c.Spec.To+`'
END`)
		fails(t, c, "failed and rolled back", "kubelet", "kube_version")
		rolledBack(t, c)
		c.sh("cp2", "rm /run/systemd/system/kubelet.service.d/picky.conf; systemctl daemon-reload")
	})
	c.step("a drain is blocked", func(t *testing.T, c cluster) {
		c.sh("cp3", "touch "+tokens)
		c.kubectl(`patch poddisruptionbudget web -p '{"spec":{"minAvailable":3}}'`)
		assert.Regexp(t, `w\d \(worker 1 of 2\): after 3\d s, still waiting for node w\d to drain`, fails(t, c, "failed", "default/web-", "drain_timeout"))
		assert.Subset(t, strings.Fields(c.kubectl("get events --field-selector source=kuberefit -o 'jsonpath={..reason}'")), []string{"Cordoned", "Drained", "Updated", "UpdateFailed"})
	})
	c.kubectl(`patch poddisruptionbudget web -p '{"spec":{"minAvailable":2}}'`)
	c.playbook()
	assert.Contains(t, c.runningVersion("w2", lab.Kubelet), c.Spec.To)
	c.assertNothingToDo()
}
