package rollout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// protectingFlags are the API server's, each with what its removal switches off.
var protectingFlags = map[string]string{
	"--oidc-issuer-url":                          "OIDC authentication",
	"--authentication-config":                    "the structured authentication configuration",
	"--authentication-token-webhook-config-file": "webhook token authentication",
	"--token-auth-file":                          "authentication by static tokens",
	"--client-ca-file":                           "authentication by client certificates",
	"--authorization-config":                     "the structured authorization configuration",
	"--authorization-webhook-config-file":        "webhook authorization",
	"--audit-policy-file":                        "auditing",
	"--audit-log-path":                           "the audit log",
	"--audit-webhook-config-file":                "the audit webhook",
	"--encryption-provider-config":               "encryption at rest",
}

// securityLosses says what the steps take away from authentication, authorization, auditing and encryption.
func securityLosses(steps []plan.Step) (losses []string) {
	// A flag may only be moving into a structured file.
	var written []config.Change
	for _, step := range steps {
		if step.Action == plan.WriteFile || step.Subject == staticpod.APIServer {
			written = append(written, step.Changes...)
		}
	}
	for _, step := range steps {
		for _, change := range step.Changes {
			var loss string
			switch {
			case step.Action == plan.WriteFile:
				loss = lossInFile(change)
			case step.Action == plan.ConfigureKubelet:
				loss = lossInKubelet(change)
			case step.Subject == staticpod.APIServer:
				loss = lossInAPIServer(change, written)
			case step.Action == plan.Restart && strings.HasPrefix(step.Subject, staticpod.Etcd):
				loss = lossInEtcd(change)
			}
			if loss != "" {
				losses = append(losses, fmt.Sprintf("%s, by %s", loss, strings.ReplaceAll(cmp.Or(change.Source, "a change to "+change.Path), overlay.Withdrawn, " (deleted)")))
			}
		}
	}
	return withoutRepeats(losses)
}

func isOn(value string) bool  { return strings.EqualFold(value, "true") }
func isOff(value string) bool { return strings.EqualFold(value, "false") }

func lossInAPIServer(c config.Change, written []config.Change) string {
	writes := func(path, part string) bool {
		return slices.ContainsFunc(written, func(other config.Change) bool {
			return strings.HasSuffix(other.Path, path) && other.After != "" && strings.Contains(other.After, part)
		})
	}
	modes := strings.Split(c.After, ",")
	switch {
	case c.Path == "--anonymous-auth" && isOff(c.Before) && !isOff(c.After) && !writes("anonymous.enabled", "false"):
		return "the API server begins to accept anonymous requests"
	case c.Path == "--authorization-mode" && slices.Contains(modes, "AlwaysAllow") && !strings.Contains(c.Before, "AlwaysAllow"):
		return "the API server's authorization is switched off"
	case c.Path == "--authorization-mode" && c.Before != "":
		lost := slices.DeleteFunc(notIn(strings.Split(c.Before, ","), modes), func(mode string) bool { return mode == "AlwaysAllow" || writes(".type", mode) })
		if len(lost) > 0 {
			return strings.Join(lost, " and ") + " authorization is switched off"
		}
	case c.Before == "" || c.After != "" || protectingFlags[c.Path] == "":
	case c.Path == "--oidc-issuer-url" && writes("jwt", c.Before), c.Path == "--authorization-webhook-config-file" && writes(".type", "Webhook"):
	default:
		return protectingFlags[c.Path] + " is switched off"
	}
	return ""
}

func lossInFile(c config.Change) string {
	type entry struct {
		Level  string
		Issuer struct{ URL string }
	}
	var before, after []entry
	_, _ = json.Unmarshal([]byte(c.Before), &before), json.Unmarshal([]byte(c.After), &after) // Other values have no entries.
	logs := func(rule entry) bool { return rule.Level != "" && rule.Level != "None" }
	switch {
	case c.Path == "anonymous.enabled" && isOff(c.Before) && !isOff(c.After):
		return "the API server begins to accept anonymous requests"
	case strings.HasPrefix(c.Path, "authorizers.") && strings.HasSuffix(c.Path, ".type") && c.Before != "" && c.Before != "AlwaysAllow":
		return "the authorizer " + strings.TrimSuffix(strings.TrimPrefix(c.Path, "authorizers."), ".type") + " is removed"
	case c.Path == "rules" && slices.ContainsFunc(before, logs) && !slices.ContainsFunc(after, logs):
		return "the new audit policy logs nothing"
	case c.Path == "jwt":
		var lost []string
		for _, old := range before {
			if !slices.ContainsFunc(after, func(e entry) bool { return e.Issuer == old.Issuer }) {
				lost = append(lost, old.Issuer.URL)
			}
		}
		if len(lost) > 0 {
			return "authentication by " + strings.Join(lost, " and ") + " is switched off"
		}
	}
	return ""
}

func lossInKubelet(c config.Change) string {
	is := func(field, flag string) bool { return strings.HasSuffix(c.Path, field) || c.Path == flag }
	switch {
	case is("authentication.anonymous.enabled", "--anonymous-auth") && isOn(c.After):
		return "the kubelet begins to accept anonymous requests"
	case is("authentication.webhook.enabled", "--authentication-token-webhook") && isOff(c.After):
		return "the kubelet's token authentication is switched off"
	case is("authorization.mode", "--authorization-mode") && c.After == "AlwaysAllow":
		return "the kubelet's authorization is switched off"
	case is("readOnlyPort", "--read-only-port") && cmp.Or(c.Before, "0") == "0" && cmp.Or(c.After, "0") != "0":
		return "the kubelet opens a port with no authentication"
	}
	return ""
}

// lossInEtcd takes a flag or a variable of the service's environment.
func lossInEtcd(c config.Change) string {
	if name := strings.ReplaceAll(strings.ToLower(c.Path), "_", "-"); strings.HasSuffix(name, "client-cert-auth") && isOn(c.Before) && !isOn(c.After) {
		return "etcd's authentication by client certificates is switched off"
	}
	return ""
}
