package preflight

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

func TestNewIssuersAndWebhooksMustAnswer(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"issuer": "https://%s"}`, r.Host)
	}))
	defer server.Close()
	closed := httptest.NewTLSServer(nil)
	closed.Close()
	authority, dir := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), t.TempDir()
	manifest := func(flags string) *staticpod.Manifest {
		m, err := staticpod.Parse("test", fmt.Appendf(nil, `--- {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {volumes: [{name: v, hostPath: {path: %q}}],
			containers: [{name: a, command: [a, %s], volumeMounts: [{name: v, mountPath: /v}]}]}}`, dir, flags))
		require.NoError(t, err)
		return m
	}
	webhook := func(url string) string {
		return "clusters: [{cluster: {server: '" + url + "', certificate-authority: ca}}]"
	}
	for _, c := range []struct{ flags, file, want string }{
		{"--oidc-issuer-url=" + server.URL + ", --oidc-ca-file=/v/ca", "", "^<nil>$"},
		{"--oidc-issuer-url=" + server.URL, "", "certificate signed by unknown authority"},
		{"--oidc-issuer-url=" + server.URL + "/realm, --oidc-ca-file=/v/ca", "", "names the issuer"},
		{"--authentication-config=/v/file", "jwt: [{issuer: {url: '" + closed.URL + "'}}]", "the OIDC issuer " + closed.URL + " .connect: connection refused"},
		{"--authorization-webhook-config-file=/v/file", webhook(server.URL), "^<nil>$"},
		{"--audit-webhook-config-file=/v/file", webhook(closed.URL + "/?api_key=sesame"), `the webhook \S+/\?\*+ .connect: connection refused`},
	} {
		var found findings
		checkEndpoints(t.Context(), "cp1", manifest("--v=1"), manifest(c.flags), []overlay.File{{Path: dir + "/ca", Content: authority}, {Path: dir + "/file", Content: []byte(c.file)}}, &found)
		assert.Regexp(t, c.want, fmt.Sprint(plan.Plan{Findings: found}.Err()), c.flags)
	}
	var found findings
	down := manifest("--oidc-issuer-url=" + closed.URL)
	checkEndpoints(t.Context(), "cp1", down, down, nil, &found)
	assert.Empty(t, found, "one that is down already blocks nothing")
}
