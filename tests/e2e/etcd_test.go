//go:build lab

package e2e

import (
	"encoding/json"
	"fmt"

	"github.com/stretchr/testify/require"
)

// etcdStatus is that of a stacked member.
type etcdStatus struct {
	Header struct {
		MemberID string `json:"member_id"`
	}
	Leader string
	// Term grows with each election.
	Term int `json:"raftTerm,string"`
}

func (c cluster) askEtcd(node, method, body string) string {
	return c.sh(node, fmt.Sprintf(`cd /etc/kubernetes/pki/etcd 2>/dev/null || cd /etc/kubernetes/ssl/etcd
		curl -fsS --cacert ca.crt --cert peer.crt --key peer.key https://localhost:2379/v3/maintenance/%s -d '%s'`, method, body))
}

func (c cluster) etcdStatus(node string) (status etcdStatus) {
	require.NoError(c.t, json.Unmarshal([]byte(c.askEtcd(node, "status", "{}")), &status))
	return status
}

// makeLeader decides which node goes last.
func (c cluster) makeLeader(successor string) {
	_, controlPlanes := c.nodes()
	for _, node := range controlPlanes {
		if status := c.etcdStatus(node); status.Leader == status.Header.MemberID && node != successor {
			c.askEtcd(node, "transfer-leadership", fmt.Sprintf(`{"targetID": %q}`, c.etcdStatus(successor).Header.MemberID))
		}
	}
}
