package inventory

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
)

const (
	structuredAuthentication = "kube_apiserver_use_authentication_config_file"
	structuredAuthorization  = "kube_apiserver_use_authorization_config_file"
	serverConfigGroup        = "apiserver.config.k8s.io/"
)

func accessRows() []row {
	oidc := switchedBy("kube_oidc_auth", apiFlag("oidc-issuer-url")).unless(structuredAuthentication)
	token := switchedBy("kube_webhook_token_auth", sideFileFlags[tokenWebhook])
	access := switchedBy("kube_webhook_authorization", sideFileFlags[accessWebhook])
	accessByFlag := access.unless(structuredAuthorization)
	const tokenFile, accessFile = configDir + "/webhook-token-auth-config.yaml", configDir + "/webhook-authorization-config.yaml"
	not := func(name string) *gate { return onlyIf("not "+name, func(b *builder) bool { return !b.isOn(name) }) }

	accessMount := rule(func(b *builder) { b.webhookForAuthorizers(access, accessFile) }, "The webhook's file and its volume.", access.variable)
	accessMount.places = []place{apiVolumes.item("webhook-authorization-config")}

	return slices.Concat(not(structuredAuthentication).over(
		variable("kube_api_anonymous_auth", boolean, apiFlag("anonymous-auth")).orImplying(true),
	), not(structuredAuthorization).over(
		variable("authorization_modes", list, apiFlag("authorization-mode")).orImplying("Node,RBAC"),
	), oidc.over(
		variable("kube_oidc_url", text, apiFlag("oidc-issuer-url")),
		variable("kube_oidc_client_id", text, apiFlag("oidc-client-id")),
		variable("kube_oidc_ca_file", text, sideFileFlags[oidcAuthority]),
		rule(oidcCA, "The content of `--oidc-ca-file`, in base64. The file is `oidc-ca.pem` among the certificates by default.", "kube_oidc_ca_cert"),
		variable("kube_oidc_username_claim", text, apiFlag("oidc-username-claim")),
		variable("kube_oidc_username_prefix", text, apiFlag("oidc-username-prefix")),
		variable("kube_oidc_groups_claim", text, apiFlag("oidc-groups-claim")),
		variable("kube_oidc_groups_prefix", text, apiFlag("oidc-groups-prefix")),
	), token.over(
		fixed(sideFileFlags[tokenWebhook], tokenFile),
		mounted("webhook-token-auth-config", tokenFile, "File"),
		skeleton(tokenWebhook, webhookConfig()),
		required(variable("kube_webhook_token_auth_url", text, webhookServer(tokenWebhook).key("server")).keptIfAdopted()),
		variable("kube_webhook_token_auth_url_skip_tls_verify", boolean, webhookServer(tokenWebhook).key("insecure-skip-tls-verify")).orImplying(false),
		variable("kube_webhook_token_auth_ca_data", text, webhookServer(tokenWebhook).key("certificate-authority-data")),
	), accessByFlag.over(
		fixed(sideFileFlags[accessWebhook], accessFile),
	), access.over(
		accessMount,
		skeleton(accessWebhook, webhookConfig()),
		required(variable("kube_webhook_authorization_url", text, webhookServer(accessWebhook).key("server")).keptIfAdopted()),
		variable("kube_webhook_authorization_url_skip_tls_verify", boolean, webhookServer(accessWebhook).key("insecure-skip-tls-verify")).orImplying(false),
	), []row{
		rule(authenticationFile, "`--authentication-config` and its file, in place of the anonymous and OIDC flags. The file keeps its API version unless the variable gives one.",
			structuredAuthentication, "kube_apiserver_authentication_config_api_version", "kube_apiserver_authentication_config_jwt", "kube_apiserver_authentication_config_anonymous"),
		rule(authorizationFile, "`--authorization-config` and its file, in place of the mode and webhook flags. The file keeps its API version unless the variable gives one.",
			structuredAuthorization, "kube_apiserver_authorization_config_api_version", "kube_apiserver_authorization_config_authorizers"),
		rule(tokenDir, "Mounts the token directory. As in Kubespray with Kubernetes 1.31 or later, `--token-auth-file` is left to your extra arguments.", "kube_token_auth", "kube_token_dir"),
	})
}

// required makes a variable a must while its feature is being switched on.
func required(r row) row {
	r.required = true
	return r
}

func webhookConfig() map[string]any {
	const name = "webhook"
	return map[string]any{
		"apiVersion": "v1", "kind": "Config", "current-context": name,
		"clusters": []any{map[string]any{"name": name}},
		"users":    []any{map[string]any{"name": name}},
		"contexts": []any{map[string]any{"name": name, "context": map[string]any{"cluster": name, "user": name}}},
	}
}

func webhookServer(doc Doc) place { return place{doc, merge.At("clusters").First().Key("cluster")} }

// webhookForAuthorizers keeps the file mounted, since structured authorizers may name it.
func (b *builder) webhookForAuthorizers(g *gate, file string) {
	b.mount(g, apiVolumes, volume("webhook-authorization-config", file, file, true, "File"), merge.Restore)
	if b.isOn(structuredAuthorization) {
		b.unnamed = map[Doc]string{accessWebhook: file}
	}
}

func oidcCA(b *builder) {
	const name = "kube_oidc_ca_cert"
	for _, needed := range [][2]string{{"kube_oidc_url", "oidc-issuer-url"}, {"kube_oidc_client_id", "oidc-client-id"}} {
		if b.text(needed[0]) == "" && b.present(apiFlag(needed[1])) == nil && b.has(Cluster) {
			b.fail(fmt.Errorf("kube_oidc_auth is true, so %s must be set", needed[0]))
		}
	}
	content := b.get(name, func(value any) (any, error) {
		decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(merge.Text(value)), ""))
		if err != nil {
			return nil, errors.New("must be a certificate in base64")
		}
		return string(decoded), nil
	})
	if content != nil {
		b.want(sideFileFlags[oidcAuthority], merge.Want{Variable: name, Value: b.certDir() + "/oidc-ca.pem", Mode: merge.Fill})
		b.want(at(oidcAuthority, ""), merge.Want{Variable: name, Value: content, Mode: merge.Set, Undo: merge.KeepAdopted})
	}
}

// structuredFile adds one of the two structured files, and reports whether it is on.
func (b *builder) structuredFile(doc Doc, topic, kind, newest string) bool {
	g, versionName := switchedBy("kube_apiserver_use_"+topic+"_config_file", sideFileFlags[doc]), "kube_apiserver_"+topic+"_config_api_version"
	api := cmp.Or(b.text(versionName), newest)
	file := fmt.Sprintf("%s/apiserver-%s-config-%s.yaml", configDir, topic, api)
	for _, r := range g.over(
		fixed(sideFileFlags[doc], file), mounted(topic+"-config", file, "File"), skeleton(doc, typed(serverConfigGroup+api, kind)),
		variable(versionName, spelled(func(api string) string { return serverConfigGroup + api }), at(doc, "apiVersion")).keptIfAdopted(),
	) {
		b.addRow(r)
	}
	return g.state(b) == on
}

// supersede removes flags that the API server refuses beside a structured file, for as long as that is on.
func (b *builder) supersede(variable string, flags ...string) {
	for _, flag := range flags {
		b.set(apiFlag(flag), variable, nil)
	}
}

func authenticationFile(b *builder) {
	const anonymous = "kube_apiserver_authentication_config_anonymous"
	if !b.structuredFile(authentication, "authentication", "AuthenticationConfiguration", map[bool]string{true: "v1", false: "v1beta1"}[b.site.Version.Minor() >= 34]) {
		return
	}
	b.supersede(structuredAuthentication, "anonymous-auth")
	wasAllowed := !merge.Same(b.presentText(apiFlag("anonymous-auth")), false)
	b.want(at(authentication, "anonymous"), merge.Want{Variable: structuredAuthentication, Value: map[string]any{"enabled": wasAllowed}, Mode: merge.Fill, Undo: merge.KeepAdopted})
	b.addRow(variable("kube_api_anonymous_auth", boolean, at(authentication, "anonymous.enabled")).or(true))
	b.addRow(variable(anonymous, mapping, at(authentication, "anonymous")))
	b.addRow(variable("kube_apiserver_authentication_config_jwt", items, at(authentication, "jwt")))
}

func authorizationFile(b *builder) {
	api := "v1"
	if minor := b.site.Version.Minor(); minor < 32 {
		api = map[bool]string{true: "v1alpha1", false: "v1beta1"}[minor < 30]
	}
	if !b.structuredFile(authorization, "authorization", "AuthorizationConfiguration", api) {
		return
	}
	b.supersede(structuredAuthorization, "authorization-mode")
	builtIn := []any{map[string]any{"type": "Node", "name": "node"}, map[string]any{"type": "RBAC", "name": "rbac"}}
	b.want(at(authorization, "authorizers"), merge.Want{Variable: structuredAuthorization, Value: builtIn, Mode: merge.Fill, Undo: merge.KeepAdopted})
	b.addRow(variable("kube_apiserver_authorization_config_authorizers", items, at(authorization, "authorizers")))
}

func tokenDir(b *builder) {
	const name = "token-auth-config"
	dir := cmp.Or(b.text("kube_token_dir"), configDir+"/tokens")
	switch b.stateOf("kube_token_auth") {
	case on:
		b.want(apiVolumes.item(name), merge.Want{Variable: "kube_token_auth", Value: volume(name, dir, dir, false, ""), Mode: merge.Fill})
		b.want(apiFlag("token-auth-file"), merge.Want{Variable: "kube_token_auth", Value: dir + "/known_tokens.csv", Mode: merge.Claim})
	case off:
		b.remove(apiVolumes.item(name), "kube_token_auth")
		b.remove(apiFlag("token-auth-file"), "kube_token_auth")
	}
}
