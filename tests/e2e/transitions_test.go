//go:build lab

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/tests/lab"
)

// stored returns an object's value in etcd.
func (c cluster) stored(key string) string {
	var answer struct{ Kvs []struct{ Value []byte } }
	text := c.sh("cp1", fmt.Sprintf(`cd /etc/kubernetes/ssl/etcd; curl -fsS --cacert ca.crt --cert peer.crt --key peer.key https://localhost:2379/v3/kv/range -d '{"key": %q}'`,
		base64.StdEncoding.EncodeToString([]byte("/registry/"+key))))
	require.NoError(c.t, json.Unmarshal([]byte(text), &answer))
	require.Len(c.t, answer.Kvs, 1)
	return string(answer.Kvs[0].Value)
}

// crossReads writes Secrets through one API server and reads them through another. It prints each status of a read that reached a ready server.
const crossReads = `
ask() { curl -s -m 5 -o /dev/null -w '%{http_code}\n' --cacert /etc/kubernetes/ssl/ca.crt -H "Authorization: Bearer $token" "$@"; }
while sleep 0.3; do
	for pair in '11 13' '13 11' '12 13'; do
		set -- $pair
		path=6443/api/v1/namespaces/default/secrets/moving
		ask https://10.77.0.$1:$path -X PATCH -H 'Content-Type: application/merge-patch+json' -d "{\"stringData\": {\"at\": \"$(date +%N)\"}}"
		ask https://10.77.0.$2:$path
	done
done >/run/reads`

func TestTransitions(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubespray, Workers: 2})
	c.kubectl("create secret generic older --from-literal say=in-plain-text; kubectl create secret generic moving; kubectl create configmap older --from-literal say=in-plain-text")
	c.kubectl("create clusterrolebinding reader --clusterrole cluster-admin --serviceaccount default:default")
	token := c.kubectl("create token default --duration 1h")
	// The client has a token from before the new issuer, too.
	c.sh("w1", "cat >/run/client <<'END'"+crossReads+"\nEND\nsystemd-run -E token="+token+" sh /run/client")
	assertNoFailure := func(c cluster) {
		// 000 is a server that is restarting, and 429 one that asks for patience.
		assert.Equal(c.t, "200", c.sh("w1", "grep -v -e 000 -e 429 /run/reads | sort -u"))
	}
	variables := vars{"refit_timeout": "1m", "kube_encrypt_secret_data": true, "kube_kubeadm_apiserver_extra_args": vars{"service-account-issuer": "https://issuer.example"}}

	c.step("encryption and a new issuer, with the run killed between the phases", func(t *testing.T, c cluster) {
		c.set(variables)
		approved := t.TempDir() + "/approved.json"
		assert.Contains(t, c.playbook("--check", "--diff", "-e", "refit_plan_file="+approved).text, "cp1, cp2, cp3: restart kube-apiserver (twice)")
		require.Error(t, c.interrupt("cp2", "grep -A1 providers: /etc/kubernetes/ssl/secrets_encryption.yaml | grep -q secretbox", "").err)
		c.dropLock()
		assert.Contains(t, c.playbook("-e", "refit_approved_plan="+approved).steps(), "rewrite-data")
		assertNoFailure(c)
		assert.True(t, strings.HasPrefix(c.stored("secrets/default/older"), "k8s:enc:secretbox:v1:key:"))
		claims, err := base64.RawURLEncoding.DecodeString(strings.Split(c.kubectl("create token default"), ".")[1])
		require.NoError(t, err)
		assert.Contains(t, string(claims), `"iss":"https://issuer.example"`)
	})

	variables["kube_encryption_resources"] = []string{"secrets", "configmaps"}
	c.step("another resource is refused for one API server", func(t *testing.T, c cluster) {
		c.set(variables)
		assert.Regexp(t, `every API server must get this change in the same run \(configmaps: .*leaves out cp2, cp3`, c.failingPlaybook("--limit", "cp1"))
	})

	c.step("that resource, and another key", func(t *testing.T, c cluster) {
		variables["kube_encrypt_token"] = strings.Repeat("k", 32)
		c.set(variables)
		var run outcome
		assert.Empty(t, c.failedRequests(func() { run = c.playbook("--diff") }))
		assert.NotRegexp(t, "kkkkkkkk|a2tra2tr", run.text)
		assertNoFailure(c)
		for _, key := range []string{"secrets/default/older", "configmaps/default/older"} {
			assert.True(t, strings.HasPrefix(c.stored(key), "k8s:enc:secretbox:v1:key2:"), key)
		}
		assert.Equal(t, "in-plain-text", c.kubectl("get secret older -o 'go-template={{base64decode .data.say}}'"))
		c.assertNothingToDo()
	})
}

const vipAddress = "10.77.0.100"

func (c cluster) vipHolder() string {
	c.eventually("cp1", "kubectl --server https://"+vipAddress+":6443 --tls-server-name kubernetes get --raw /readyz")
	return c.kubectl("-n kube-system get lease plndr-cp-lock -o 'jsonpath={.spec.holderIdentity}'")
}

// TestTransitionsBehindKubeVIP has the lab's stand-in for kube-vip, on super-admin.conf on the first node and on admin.conf on the others.
func TestTransitionsBehindKubeVIP(t *testing.T) {
	c := start(t, lab.Spec{Layout: lab.Kubespray, Workers: 2})
	_, controlPlanes := c.nodes()
	variables := vars{
		"refit_timeout": "2m", "kube_vip_enabled": true, "kube_vip_address": vipAddress, "kube_vip_controlplane_enabled": true, "kube_vip_arp_enabled": true, "kube_vip_admin_conf": only("cp1", "super-admin.conf"),
	}
	c.set(variables)
	c.playbook()
	for _, node := range controlPlanes {
		c.sh(node, `systemd-run sh -c 'while sleep 0.1; do if ip -4 address | grep -q `+vipAddress+`; then pgrep -x kube-apiserver >/dev/null && echo serving || echo stranded; fi; done >/run/held'`)
	}
	for _, change := range []vars{{"kube_apiserver_node_port_range": portRange}, {"kube_version": c.Spec.To}} {
		c.vipHolder()
		variables = with(variables, change)
		c.set(variables)
		var run outcome
		assert.Empty(t, c.failedRequests(func() { run = c.playbook() }, vipAddress+":6443"), change)
		assert.NotRegexp(t, "was not passed|already fails before", run.text)
	}
	c.assertUpgraded()
	c.assertNoProbeIsLeft()
	for _, node := range controlPlanes {
		assert.NotContains(t, c.sh(node, "sort -u /run/held"), "stranded", node)
	}
	assert.Contains(t, c.sh("cp1", "cat /etc/kubernetes/manifests/kube-vip.yml"), "super-admin.conf")
	for _, node := range []string{"cp1", "cp2"} {
		c.kubectl(`-n kube-system patch lease plndr-cp-lock -p '{"spec": {"holderIdentity": "` + node + `"}}'`)
		c.eventually(node, "ip -4 address | grep "+vipAddress)
	}
}
