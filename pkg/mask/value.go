package mask

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// Value returns a setting's value as it may be shown. The path is dotted, and names an item of a list by its name, as in
// "spec.containers.etcd.env.GOMAXPROCS". A list or a mapping is given as JSON.
//
// Environment variables, HTTP headers and a kubeconfig's users are hidden unless they are known to be harmless.
// Other settings are shown unless their name or their form says that they hold a secret.
func Value(path, value string) string {
	return (&walker{}).text(path, value)
}

// Find returns the values in a decoded JSON or YAML document that are certainly secret, for [Text].
// Those that [Value] hides only to be safe, such as a time zone, are left out.
func Find(document any) []string {
	var w walker
	w.tree("", document)
	// Hiding every "1" or "the" would garble a message, and so tell what the secret is.
	const shortest = 4
	return slices.DeleteFunc(w.found, func(secret string) bool { return len(secret) < shortest })
}

var (
	secretPath = regexp.MustCompile(secretName + `$|(?i:(?:tokens|passwords|cookie|\.authorization|--key|Args\.key))$`)
	// unlisted captures the name of something that is only shown if it is in known.
	unlisted = regexp.MustCompile(`(?i)(?:^|\.)(?:env|extraEnvs|httpHeaders|headers|users\.(?:.*\.)?user)\.(.+)`)
	known    = regexp.MustCompile(`^(?:` + strings.Join([]string{
		`GO(?:MAXPROCS|MEMLIMIT|GC|DEBUG|TRACEBACK)|TZ|LANG|PATH|HOME|SSL_CERT_(?:FILE|DIR)|KUBECONFIG|(?i:(?:https?|all|no)_proxy)`,
		`KUBERNETES_SERVICE_(?:HOST|PORT)|ETCD_(?:UNSUPPORTED_ARCH|QUOTA_BACKEND_BYTES|SNAPSHOT_COUNT|HEARTBEAT_INTERVAL|ELECTION_TIMEOUT)`,
		// kube-vip's.
		`address|port|dns_mode|prometheus_server|k8s_config_file|(?:vip|cp|svc|lb|enable)_[a-z_]+|bgp_(?:enable|routerid|as|peeraddress|peeras|sourceip|sourceif)`,
		`(?i:accept|content-type|host|user-agent)`,
		`client-certificate|exec\.(?:apiVersion|command)|auth-provider\.name`,
	}, "|") + `)$|\.valueFrom\.`)
	commandLine = regexp.MustCompile(`(?:^|\.)(?:command|args)$`)
	// An unknown program's short flag may take anything: sh -c, curl -u, redis-cli -a.
	takesSecret = regexp.MustCompile(`^(?:-[A-Za-z]|--?` + secretName + `|--(?:user|header))$`)
	address     = regexp.MustCompile(`(?i)(?:proxy|url|server|endpoints?)$`)
	userinfo    = regexp.MustCompile(`^(?:\w+://)?(?s:(.+))@`)
	// Some receivers of webhooks take their key as a part of the path.
	webhook     = regexp.MustCompile(`(?:cluster\.server|urlPrefix)$`)
	longSegment = regexp.MustCompile(`[^/]/([^/?\s]{20,})`)
)

// walker hides the secrets of a document, and notes those of which it is certain.
type walker struct{ found []string }

func (w *walker) tree(path string, value any) any {
	switch value := value.(type) {
	case map[string]any:
		shown := make(map[string]any, len(value))
		for key, item := range value {
			shown[Name(key)] = w.tree(path+"."+key, item)
		}
		return shown
	case []any:
		shown := make([]any, len(value))
		for i := range value {
			shown[i] = w.item(path, value, i)
		}
		return shown
	case string:
		return w.text(path, value)
	case nil:
		return nil
	}
	if text := fmt.Sprint(value); w.text(path, text) != text {
		return Hidden
	}
	return value
}

func (w *walker) item(path string, list []any, i int) any {
	switch item := list[i].(type) {
	case map[string]any:
		name, isNamed := item["name"].(string)
		if !isNamed {
			break
		}
		shown := map[string]any{"name": Name(name)}
		for key, field := range item {
			if key == "value" {
				shown[key] = w.tree(path+"."+name, field)
			} else if key != "name" {
				shown[key] = w.tree(path+"."+name+"."+key, field)
			}
		}
		return shown
	case string:
		if !commandLine.MatchString(path) {
			break
		}
		if name, value, isPair := strings.Cut(item, "="); isPair && strings.HasPrefix(name, "-") {
			return name + "=" + w.text(path+"."+name, value)
		}
		if before, _ := list[max(0, i-1)].(string); i > 0 && takesSecret.MatchString(before) && !strings.HasPrefix(item, "-") && !harmless(item) {
			w.text(path+"."+before, item) // It notes what is certain.
			return Hidden
		}
	}
	return w.tree(path, list[i])
}

func (w *walker) text(path, value string) string {
	var nested any
	switch {
	case harmless(value):
		return value
	case secretPath.MatchString(path):
		w.found = append(w.found, value)
		return Hidden
	case strings.ContainsAny(value[:1], "[{") && json.Unmarshal([]byte(value), &nested) == nil && !isUnlisted(path):
		masked := w.tree(path, nested)
		if reflect.DeepEqual(masked, nested) {
			return value
		}
		encoded, _ := json.Marshal(masked) // It came from JSON.
		return string(encoded)
	}
	var forms []*regexp.Regexp
	if address.MatchString(path) {
		forms = append(forms, userinfo)
	}
	if webhook.MatchString(path) {
		forms = append(forms, longSegment)
	}
	for _, shape := range append(forms, credentialShapes...) {
		for _, span := range spans(value, shape) {
			w.found = append(w.found, value[span[0]:span[1]])
		}
		value = hide(value, shape)
	}
	// A list of "NAME=value" is no valid environment, but people write it.
	if isUnlisted(path) || strings.HasSuffix(path, ".env") || strings.HasSuffix(path, "extraEnvs") {
		return Hidden
	}
	return hideYAML(value)
}

func isUnlisted(path string) bool {
	name := unlisted.FindStringSubmatch(path)
	return name != nil && !known.MatchString(name[1])
}

var valueInName = regexp.MustCompile(`(?s)^(.*?(?:=|` + secretName + `[: ])).+`)

// Name returns the name of a setting as it may be shown. A slip such as "name: TOKEN=abc" puts the value there.
func Name(name string) string { return valueInName.ReplaceAllString(name, "${1}"+Hidden) }
