package controlplane

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/version"
)

const initHeader = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\n"

func TestTheStoredVersionChoosesTheSectionOfAnUpgradeConfiguration(t *testing.T) {
	file := parsed(t, initHeader+`skipPhases: [addon/kube-proxy, mark-control-plane]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: UpgradeConfiguration
apply: {etcdUpgrade: false, patches: {directory: /first}}
node: {certificateRenewal: false, patches: {directory: /others}}`)
	stored, next := version.MustParse("1.33.4"), version.MustParse("1.34.3")
	n := &Node{StoredVersion: stored}
	for _, c := range []struct {
		target  version.Version
		choices Choices
		want    []any
	}{
		{next, Choices{}, []any{false, true, "/first"}},
		{stored, Choices{}, []any{true, false, "/others"}},
		{next, Choices{UpgradeEtcd: new(true), RenewCertificates: new(false), PatchesDir: "/chosen"}, []any{true, false, "/chosen"}},
	} {
		d, err := n.newDesired(file, c.target, c.choices)
		require.NoError(t, err)
		assert.Equal(t, c.want, []any{d.UpgradeEtcd, d.RenewCertificates, d.Upgrade.PatchesDir})
		assert.Equal(t, []string{"addon/kube-proxy"}, d.Upgrade.SkipPhases)
	}
	_, err := n.newDesired(file, next, Choices{SkipPhases: []string{"control-plane"}})
	assert.ErrorContains(t, err, "cannot be skipped")
}

func TestTheLocalConfigurationIsThisNodes(t *testing.T) {
	n, d := nodeWith(t, "", parsed(t, clusterHeader+"kubernetesVersion: v1.33.4")[0]), &Desired{}
	d.Upgrade.Version = version.MustParse("1.34.3")
	require.NoError(t, n.setLocal(d, nil, n.Stored))
	start := d.Local.Find(config.Init)
	assert.Contains(t, string(start.Render()), "advertiseAddress: 192.0.2.2\n  bindPort: 8443\n")
	assert.Equal(t, "cp2", start.Text("nodeRegistration", "name"))
	assert.Equal(t, "v1.34.3", d.Local.Find(config.Cluster).Text("kubernetesVersion"))
	assert.Equal(t, "v1.33.4", n.Stored.Text("kubernetesVersion"))

	assert.NoError(t, n.setLocal(d, parsed(t, initHeader+"nodeRegistration: {name: CP2}"), n.Stored))
	assert.EqualError(t, n.setLocal(d, parsed(t, initHeader+"nodeRegistration: {name: cp1}"), n.Stored), "the configuration is for node cp1, and this is cp2")
}

func TestANodeKeepsItsOwnEtcdCertificate(t *testing.T) {
	with := func(file string) *config.Document {
		return parsed(t, clusterHeader+"etcd: {external: {certFile: "+file+"}}")[0]
	}
	n := nodeWith(t, "--etcd-certfile=/ssl/node-cp2.pem", with("/ssl/node-cp1.pem"))
	for shared, want := range map[string]string{"/ssl/node-cp1.pem": "/ssl/node-cp2.pem", "/moved/node-cp1.pem": "/moved/node-cp2.pem", "/ssl/all.pem": "/ssl/all.pem"} {
		own, err := n.withOwnFields(with(shared))
		require.NoError(t, err)
		assert.Equal(t, want, own.Text("etcd", "external", "certFile"))
	}
}
