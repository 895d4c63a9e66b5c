package rollout

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

func TestWhatWeakensTheClusterIsNamed(t *testing.T) {
	step := func(action plan.Action, subject string) func(path, before, after string) plan.Step {
		return func(path, before, after string) plan.Step {
			return plan.Step{Action: action, Subject: subject, Changes: []config.Change{{Path: path, Before: before, After: after, Source: "x"}}}
		}
	}
	server, file, kubelet, etcd := step(plan.Restart, "kube-apiserver"), step(plan.WriteFile, "/a.yaml"), step(plan.ConfigureKubelet, ""), step(plan.Restart, "etcd")
	const issuerA, issuerB = `{"issuer":{"url":"https://a"}}`, `{"issuer":{"url":"https://b"}}`
	for _, each := range []struct {
		want  string
		steps []plan.Step
	}{
		{"auditing is switched off", []plan.Step{server("--audit-policy-file", "/a", ""), server("--audit-policy-file", "/a", "")}},
		{"", []plan.Step{server("--audit-policy-file", "/a", "/b"), server("--audit-log-path", "", "/b"), server("--audit-log-maxage", "3", "")}},
		{"the new audit policy logs nothing", []plan.Step{file("rules", `[{"level":"Metadata"}]`, `[{"level":"None"}]`)}},
		{"encryption at rest is switched off", []plan.Step{server("--encryption-provider-config", "/a", "")}},
		{"OIDC authentication is switched off", []plan.Step{file("jwt", "", "["+issuerB+"]"), server("--oidc-issuer-url", "https://a", "")}},
		{"", []plan.Step{file("jwt", "", "["+issuerA+"]"), server("--oidc-issuer-url", "https://a", "")}},
		{"authentication by https://b is switched off", []plan.Step{file("jwt", "["+issuerA+","+issuerB+"]", "["+issuerA+"]")}},
		{"the API server begins to accept anonymous requests", []plan.Step{server("--anonymous-auth", "False", "")}},
		{"", []plan.Step{file("anonymous.enabled", "", "false"), server("--anonymous-auth", "False", "")}},
		{"Node authorization is switched off", []plan.Step{server("--authorization-mode", "Node,RBAC", "RBAC")}},
		{"the API server's authorization is switched off", []plan.Step{server("--authorization-mode", "RBAC", "RBAC,AlwaysAllow")}},
		{"", []plan.Step{file("authorizers.rbac.type", "", "RBAC"), server("--authorization-mode", "RBAC", "")}},
		{"the authorizer rbac is removed", []plan.Step{file("authorizers.rbac.type", "RBAC", "")}},
		{"the kubelet's authorization is switched off", []plan.Step{kubelet("authorization.mode", "Webhook", "AlwaysAllow")}},
		{"the kubelet opens a port with no authentication", []plan.Step{kubelet("readOnlyPort", "", "10255")}},
		{"", []plan.Step{kubelet("readOnlyPort", "10255", "0"), kubelet("authentication.anonymous.enabled", "true", "false")}},
		{"etcd's authentication by client certificates is switched off", []plan.Step{etcd("ETCD_CLIENT_CERT_AUTH", "true", "false")}},
	} {
		assert.Equal(t, each.want, strings.TrimSuffix(strings.Join(securityLosses(each.steps), "\n"), ", by x"), each.steps)
	}
}
