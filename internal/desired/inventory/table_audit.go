package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
)

const (
	auditDir     = configDir + "/audit-policy"
	auditLogPath = "/var/log/audit/kube-apiserver-audit.log"
)

func auditRows() []row {
	log := switchedBy("kubernetes_audit", apiFlag("audit-log-path"))
	webhook := switchedBy("kubernetes_audit_webhook", sideFileFlags[auditWebhook])
	batching := webhook.and("batch mode", func(b *builder) bool {
		return cmp.Or(b.text("audit_webhook_mode"), "batch") == "batch"
	})
	batching.anchor = new(apiFlag("audit-webhook-batch-max-size"))
	auditing := &gate{variable: log.variable, when: log.when + " or " + webhook.when, anchor: new(sideFileFlags[auditPolicy]), state: func(b *builder) state {
		switch {
		case webhook.state(b) == on:
			return on
		case log.state(b) == off && webhook.state(b) == unset && b.present(*webhook.anchor) != nil:
			return unset
		}
		return log.state(b)
	}}
	volumes := rule(func(b *builder) { b.auditVolumes(auditing) }, "The volumes of the policy and of the log.",
		"audit_policy_name", "audit_policy_hostpath", "audit_policy_mountpath", "audit_log_name", "audit_log_hostpath", "audit_log_mountpath")
	volumes.places = []place{apiVolumes.item("audit-policy"), apiVolumes.item("audit-logs")}
	return slices.Concat(auditing.over(
		variable("audit_policy_file", text, sideFileFlags[auditPolicy]).bringing(auditDir+"/apiserver-audit-policy.yaml"),
		volumes,
		skeleton(auditPolicy, typed("audit.k8s.io/v1", "Policy")),
		variable("audit_policy_custom_rules", auditRules, at(auditPolicy, "rules")).bringing(defaultAuditRules()).keptIfAdopted().
			noting("A list, or YAML text. A new policy without it logs changes with their requests, reads and secrets as metadata, and no probes, events or leases."),
	), log.over(
		variable("audit_log_path", text, apiFlag("audit-log-path")).bringing(auditLogPath),
		variable("audit_log_maxage", number, apiFlag("audit-log-maxage")).bringing(30),
		variable("audit_log_maxbackups", number, apiFlag("audit-log-maxbackup")).bringing(10),
		variable("audit_log_maxsize", number, apiFlag("audit-log-maxsize")).bringing(100),
	), webhook.over(
		variable("audit_webhook_config_file", text, sideFileFlags[auditWebhook]).bringing(auditDir+"/apiserver-audit-webhook-config.yaml"),
		variable("audit_webhook_mode", text, apiFlag("audit-webhook-mode")).bringing("batch"),
		skeleton(auditWebhook, webhookConfig()),
		required(variable("audit_webhook_server_url", text, webhookServer(auditWebhook).key("server")).keptIfAdopted()),
		variable("audit_webhook_server_extra_args", retyped, webhookServer(auditWebhook)).eachKey(),
	), batching.over(
		variable("audit_webhook_batch_max_size", number, apiFlag("audit-webhook-batch-max-size")).bringing(100),
		variable("audit_webhook_batch_max_wait", text, apiFlag("audit-webhook-batch-max-wait")).bringing("1s"),
	))
}

func auditRules(value any) (any, error) {
	if spelled, isText := value.(string); isText {
		var err error
		if value, err = ParseLeniently([]byte(spelled)); err != nil {
			return nil, fmt.Errorf("is not YAML: %w", err)
		}
	}
	if _, isList := value.([]any); !isList && value != nil {
		return nil, errors.New("must be a list of rules")
	}
	return value, nil
}

func defaultAuditRules() []any {
	of := func(group string, resources ...any) any {
		return map[string]any{"group": group, "resources": resources}
	}
	return []any{
		map[string]any{"level": "None", "nonResourceURLs": []any{"/healthz*", "/livez*", "/readyz*", "/version"}},
		map[string]any{"level": "None", "resources": []any{of("", "events"), of("events.k8s.io", "events"), of("coordination.k8s.io", "leases")}},
		// The bodies of these hold credentials.
		map[string]any{"level": "Metadata", "omitStages": []any{"RequestReceived"}, "resources": []any{
			of("", "secrets", "configmaps", "serviceaccounts/token"), of("authentication.k8s.io", "tokenreviews"),
		}},
		map[string]any{"level": "Request", "omitStages": []any{"RequestReceived"}, "verbs": []any{"create", "update", "patch", "delete", "deletecollection"}},
		map[string]any{"level": "Metadata", "omitStages": []any{"RequestReceived"}},
	}
}

func (b *builder) auditVolumes(g *gate) {
	// first returns the first of these variables that is set, and its value. A file stands for its directory.
	first := func(names ...string) (string, string) {
		for _, name := range names {
			if value := b.text(name); value != "" && (name == "audit_policy_file" || name == "audit_log_path") {
				return name, path.Dir(value)
			} else if value != "" {
				return name, value
			}
		}
		return "", ""
	}
	add := func(g *gate, fields map[string]any, hostPath, mountPath []string) {
		b.mount(g, apiVolumes, fields, merge.Restore)
		p := apiVolumes.item(fields["name"].(string))
		if b.present(*g.anchor) != nil && b.present(p) == nil {
			return
		}
		for field, names := range map[string][]string{"hostPath": hostPath, "mountPath": mountPath} {
			if name, value := first(names...); name != "" {
				b.want(p.key(field), merge.Want{Variable: name, Value: value, Mode: merge.Set, Default: fields[field]})
			}
		}
	}
	add(g, volume(cmp.Or(b.text("audit_policy_name"), "audit-policy"), auditDir, auditDir, true, "DirectoryOrCreate"),
		[]string{"audit_policy_hostpath", "audit_policy_file"}, []string{"audit_policy_mountpath", "audit_policy_hostpath", "audit_policy_file"})
	if b.text("audit_log_path") == "-" {
		return
	}
	// A log that used to go to the standard output has no volume yet.
	logging := *g
	if b.presentText(apiFlag("audit-log-path")) == "-" || b.isOn("kubernetes_audit") && b.present(apiFlag("audit-log-path")) == nil {
		logging.anchor = new(apiVolumes.item(cmp.Or(b.text("audit_log_name"), "audit-logs")))
	}
	add(&logging, volume(cmp.Or(b.text("audit_log_name"), "audit-logs"), "/var/log/kubernetes/audit", path.Dir(auditLogPath), false, "DirectoryOrCreate"),
		[]string{"audit_log_hostpath"}, []string{"audit_log_mountpath", "audit_log_path"})
}
