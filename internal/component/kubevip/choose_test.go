package kubevip

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/kuberefit/kuberefit/internal/kubetest"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// withFiles gives a node these files. A trailing slash makes a directory.
func withFiles(t *testing.T, node Node, files string) Node {
	node.ConfigDir = t.TempDir()
	node.KubeletConfig = filepath.Join(node.ConfigDir, "kubelet")
	for name := range strings.FieldsSeq(files) {
		if path := filepath.Join(node.ConfigDir, name); strings.HasSuffix(name, "/") {
			require.NoError(t, os.Mkdir(path, 0o700))
		} else {
			write(t, path, "")
		}
	}
	return node
}

func TestChoose(t *testing.T) {
	const initialised = "kubelet admin.conf super-admin.conf"
	first := Node{FirstControlPlane: true}
	for name, c := range map[string]struct {
		node                 Node
		files, want, warning string
		missing              bool
	}{
		"first, fresh":           {node: first, want: superAdminConf},
		"first, initialised":     {node: first, files: initialised, want: superAdminConf},
		"first after reordering": {node: first, files: "kubelet admin.conf", want: adminConf},
		"directory, initialised": {node: first, files: "kubelet admin.conf super-admin.conf/", want: adminConf},
		"directory, fresh":       {node: first, files: "super-admin.conf/", want: superAdminConf, warning: "is a directory"},
		"second, fresh":          {want: adminConf},
		"second that ran init":   {files: initialised, want: adminConf},
		"joining":                {node: Node{FirstControlPlane: true, Joining: true}, want: adminConf},
		"joining, stale file":    {node: Node{FirstControlPlane: true, Joining: true}, files: "super-admin.conf", want: adminConf},
		"1.28":                   {node: Node{FirstControlPlane: true, Version: version.MustParse("1.28.15")}, want: adminConf},
		"1.29 candidate":         {node: Node{FirstControlPlane: true, Version: version.MustParse("1.29.0-rc.1")}, want: superAdminConf},
		"least privilege, fresh": {node: Node{FirstControlPlane: true, LeastPrivilege: true}, want: superAdminConf},
		"admin.conf lost":        {files: "kubelet", want: adminConf, warning: "does not exist", missing: true},
	} {
		t.Run(name, func(t *testing.T) {
			node := withFiles(t, c.node, c.files)
			choice, err := Choose(t.Context(), node, nil)
			require.NoError(t, err)
			assertChoice(t, choice, filepath.Join(node.ConfigDir, c.want), c.warning)
			assert.Equal(t, c.missing, choice.Missing)
		})
	}
	_, err := Choose(t.Context(), Node{ConfigDir: "kubernetes"}, nil)
	assert.ErrorContains(t, err, "absolute path")
}

func assertChoice(t *testing.T, choice Choice, path, warning string) {
	t.Helper()
	assert.Equal(t, path, choice.Path)
	if warning == "" {
		assert.Empty(t, choice.Warnings)
	} else {
		assert.Contains(t, strings.Join(choice.Warnings, "\n"), warning)
	}
}

// userWith returns the kubeconfig of a user who may create leases, and use the named one with these verbs.
func userWith(t *testing.T, server *kubetest.Server, namespace, lease string, verbs ...string) string {
	meta := metav1.ObjectMeta{Name: "user-" + rand.String(8)}
	rule := rbacv1.PolicyRule{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: []string{"create"}}
	named := rule
	named.Verbs, named.ResourceNames = verbs, []string{lease}
	path := "/apis/rbac.authorization.k8s.io/v1/namespaces/" + namespace
	require.NoError(t, server.Client.Create(t.Context(), path+"/roles", rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{rule, named}}, nil))
	require.NoError(t, server.Client.Create(t.Context(), path+"/rolebindings", rbacv1.RoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: meta.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: meta.Name}},
	}, nil))

	// The authorizer learns of a binding a moment after it is stored.
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var review struct{ Status struct{ Allowed bool } }
		spec := map[string]any{"user": meta.Name, "resourceAttributes": map[string]string{"verb": "create", "group": "coordination.k8s.io", "resource": "leases", "namespace": namespace}}
		assert.NoError(c, server.Client.Create(t.Context(), "/apis/authorization.k8s.io/v1/subjectaccessreviews", map[string]any{"spec": spec}, &review))
		assert.True(c, review.Status.Allowed)
	}, askLimit, askLimit/500)
	return read(t, server.KubeconfigFor(t, meta.Name))
}

func TestLeastPrivilege(t *testing.T) {
	server := kubetest.Start(t)
	_, port, err := net.SplitHostPort(server.Address)
	require.NoError(t, err)
	localPort := fmt.Sprintf("{name: port, value: %q}", port)

	// A fake for the VIP, where something other than an API server answers.
	deadVIP := httptest.NewServer(http.NotFoundHandler())
	defer deadVIP.Close()
	viaDeadVIP := strings.NewReplacer(server.Address, deadVIP.Listener.Addr().String()).Replace

	unbound := read(t, server.KubeconfigFor(t, "kubernetes-admin", "kubeadm:cluster-admins"))
	bound := userWith(t, server, "kube-system", defaultLease, "get", "update")
	elsewhere := userWith(t, server, "default", "other", "get", "update")
	credentials := strings.Index(bound, "    client-certificate-data:")

	for name, c := range map[string]struct{ kubeconfig, mounted, env, want, warning string }{
		"bound":                  {kubeconfig: bound, mounted: superAdminConf, want: adminConf},
		"bound, no manifest":     {kubeconfig: bound, want: adminConf},
		"binding absent":         {kubeconfig: unbound, mounted: superAdminConf, want: superAdminConf, warning: "may not get the lease kube-system/plndr-cp-lock"},
		"binding lost":           {kubeconfig: unbound, mounted: adminConf, want: superAdminConf, warning: "may not get"},
		"cannot renew":           {kubeconfig: userWith(t, server, "kube-system", defaultLease, "get"), want: superAdminConf, warning: "may not update"},
		"credentials refused":    {kubeconfig: bound[:credentials] + "    token: revoked\n", mounted: adminConf, want: superAdminConf, warning: "does not accept its credentials"},
		"damaged":                {kubeconfig: "[", want: superAdminConf, warning: "read kubeconfig"},
		"the manifest's lease":   {kubeconfig: elsewhere, mounted: superAdminConf, env: "{name: vip_leasename, value: other}, {name: cp_namespace, value: default}", want: adminConf},
		"no answer, not moved":   {kubeconfig: viaDeadVIP(bound), mounted: superAdminConf, want: superAdminConf, warning: "no API server answered"},
		"no answer, moved":       {kubeconfig: viaDeadVIP(bound), mounted: adminConf, want: adminConf, warning: "no API server answered"},
		"only the local answers": {kubeconfig: viaDeadVIP(unbound), mounted: adminConf, env: localPort, want: superAdminConf, warning: "may not get"},
	} {
		t.Run(name, func(t *testing.T) {
			node := withFiles(t, Node{FirstControlPlane: true, LeastPrivilege: true}, "kubelet super-admin.conf")
			write(t, filepath.Join(node.ConfigDir, adminConf), c.kubeconfig)
			var manifest *Manifest
			if c.mounted != "" {
				manifest = newManifest(t, manifestText(filepath.Join(node.ConfigDir, c.mounted), c.env))
			}
			choice, err := Choose(t.Context(), node, manifest)
			require.NoError(t, err)
			assertChoice(t, choice, filepath.Join(node.ConfigDir, c.want), c.warning)
		})
	}
}
