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
// Environment variables, HTTP headers, a kubeconfig's users and a command's operands are hidden unless they are known
// to be harmless. Other settings are shown unless their name or their form says that they hold a secret.
func Value(path, value string) string {
	return new(walker).text(path, value)
}

// Name returns the name of a setting as it may be shown. A slip such as "name: TOKEN=abc" puts the value there.
func Name(name string) string {
	if !strings.ContainsAny(name, "=: ") {
		return name
	}
	return valueInName.ReplaceAllString(name, "${1}"+Hidden)
}

// Find returns the values in a decoded JSON or YAML document that are certainly secret, for [Text].
// Those that [Value] hides only to be safe, such as an unknown environment variable's, are left out.
func Find(document any) []string {
	var w walker
	w.tree("", document)
	// Hiding every "1" or "the" would garble a message, and so tell what the secret is.
	const shortest = 4
	return slices.DeleteFunc(w.found, func(secret string) bool { return len(secret) < shortest })
}

var (
	valueInName = regexp.MustCompile(`(?s)^(.*?(?:=|` + secretName + `[: ])).+`)
	secretKey   = regexp.MustCompile(`^(?:` + secretName + `|(?i:\w*(?:tokens|passwords|cookie)|authorization|--key))$`)

	// unlisted captures the name of something that is only shown if it is in known. A value may have lost its name, too.
	unlisted = regexp.MustCompile(`\.(?:(?:env|extraEnvs|httpHeaders|headers|user)\.|users\.[^.]+\.(?:user\.)?|value$)(.*)`)
	known    = regexp.MustCompile(`^(?:` + strings.Join([]string{
		`GO(?:MAXPROCS|MEMLIMIT|GC|DEBUG|TRACEBACK)|TZ|LANG|PATH|HOME|SSL_CERT_(?:FILE|DIR)|KUBECONFIG|(?i:(?:https?|all|no)_proxy)`,
		`KUBERNETES_SERVICE_(?:HOST|PORT)|ETCD_(?:UNSUPPORTED_ARCH|QUOTA_BACKEND_BYTES|SNAPSHOT_COUNT|HEARTBEAT_INTERVAL|ELECTION_TIMEOUT)`,
		// kube-vip's.
		`address|port|dns_mode|prometheus_server|k8s_config_file|(?:vip|cp|svc|lb|enable)_[a-z_]+|bgp_(?:enable|routerid|as|peeraddress|peeras|sourceip|sourceif)`,
		`(?i:accept|content-type|host|user-agent)`,
		`client-certificate|exec\.(?:apiVersion|command)|auth-provider\.name`,
	}, "|") + `)$|\.valueFrom\.`)

	// An unknown program's short flag may take anything: sh -c, curl -u, redis-cli -a.
	takesSecret = regexp.MustCompile(`^(?:-[A-Za-z]|--?` + secretName + `|--(?:user|header))$`)
	plainWord   = regexp.MustCompile(`^(?:[./]*[a-z][a-z/.-]*|\d{1,5})$`)

	addressKey = regexp.MustCompile(`(?i)(?:(?:https?|all)_proxy|^proxy|url(?:Prefix)?|server|endpoints?)$`)
	inAddress  = []*regexp.Regexp{
		// Where the host is missing, what stands in place of a port is the password.
		regexp.MustCompile(`(?s)^(?:\w+://)?(?:(.+)@|([\w.-]+:\d*[^\d/,$].*))`),
		regexp.MustCompile(`(?s)\?(.+)`),
	}
	// Some receivers of webhooks take their key as a part of the path.
	longSegment = regexp.MustCompile(`[^/]/([^/?\s]{20,})`)
)

// walker hides the secrets of a document, and notes those of which it is certain.
type walker struct{ found []string }

func (w *walker) tree(path string, value any) any {
	switch value := value.(type) {
	case map[string]any:
		shown := make(map[string]any, len(value))
		for key, item := range value {
			if item == nil { // YAML makes a key of an unquoted value that is in braces.
				key = w.text(path, key)
			}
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
	if word, isText := list[i].(string); isText && isCommandLine(path) {
		before, _ := list[max(0, i-1)].(string)
		return w.word(path, before, word)
	}
	item, _ := list[i].(map[string]any)
	name, _ := item["name"].(string)
	if name == "" {
		return w.tree(path, list[i])
	}
	shown := map[string]any{"name": Name(name)}
	for key, field := range item {
		if key == "value" && len(item) == 2 {
			shown[key] = w.tree(path+"."+name, field)
		} else if key != "name" {
			shown[key] = w.tree(path+"."+name+"."+key, field)
		}
	}
	return shown
}

func isCommandLine(path string) bool { return lastKey(path) == "command" || lastKey(path) == "args" }

func lastKey(path string) string { return path[strings.LastIndex(path, ".")+1:] }

// word shows one word of a command line.
func (w *walker) word(path, before, word string) string {
	name, value, hasValue := strings.Cut(word, "=")
	switch isFlag := strings.HasPrefix(word, "-"); {
	case isFlag && hasValue:
		return Name(name) + "=" + w.text(path+"."+name, value)
	case isFlag:
		return Name(word)
	case !strings.HasPrefix(before, "-") || strings.Contains(before, "="):
		return w.text(path, word)
	}
	if shown := w.text(path+"."+before, word); harmless(word) || !takesSecret.MatchString(before) {
		return shown
	}
	return Hidden
}

func (w *walker) text(path, value string) string {
	key := lastKey(path)
	var nested any
	switch {
	case harmless(value):
		return value
	case secretKey.MatchString(key):
		w.found = append(w.found, value)
		return Hidden
	case strings.ContainsAny(value[:1], "[{") && json.Unmarshal([]byte(value), &nested) == nil && !isUnlisted(path):
		shown := w.tree(path, nested)
		if reflect.DeepEqual(shown, nested) {
			return value
		}
		encoded, _ := json.Marshal(shown) // It came from JSON.
		return string(encoded)
	}
	var forms []*regexp.Regexp
	if strings.ContainsAny(value, ":=@? ") || strings.Contains(value, "eyJ") { // Most values are one plain word.
		if addressKey.MatchString(key) {
			forms = inAddress
		}
		if strings.HasSuffix(path, "cluster.server") || key == "urlPrefix" {
			forms = append(slices.Clone(forms), longSegment)
		}
		forms = slices.Concat(forms, credentialShapes)
	}
	for _, shape := range forms {
		for _, span := range spans(value, shape) {
			w.found = append(w.found, value[span[0]:span[1]])
		}
		value = hide(value, shape)
	}
	// "NAME=value" is no valid item of an environment, but people write it.
	if isUnlisted(path) || (key == "env" || key == "extraEnvs") && strings.Contains(value, "=") || isCommandLine(path) && !plainWord.MatchString(value) {
		return Hidden
	}
	return hideYAML(value)
}

func isUnlisted(path string) bool {
	name := unlisted.FindStringSubmatch("." + path)
	return name != nil && !known.MatchString(name[1]) && !strings.HasSuffix(path, "taints.value") && !strings.HasSuffix(path, "tolerations.value")
}
