package inventory

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
)

// kind converts what Ansible sends, where anything may arrive as a string. Its error reads on from the variable's name.
type kind func(value any) (any, error)

// isBlank recognises the ways in which inventories spell "not set".
func isBlank(value any) bool { return merge.Same(value, nil) || value == `""` }

func text(value any) (any, error) {
	switch value.(type) {
	case map[string]any, []any:
		return nil, errors.New("must be a single value, not a list or a mapping")
	}
	return merge.Text(value), nil
}

func boolean(value any) (any, error) {
	switch strings.ToLower(strings.TrimSpace(merge.Text(value))) {
	case "true", "yes", "on", "1", "y", "t":
		return true, nil
	case "false", "no", "off", "0", "n", "f":
		return false, nil
	}
	return nil, fmt.Errorf("must be true or false, not %q", merge.Text(value))
}

func number(value any) (any, error) {
	spelled := strings.TrimSpace(merge.Text(value))
	parsed, err := strconv.ParseFloat(spelled, 64)
	if err != nil || strings.Trim(spelled, "-0123456789.") != "" {
		return nil, fmt.Errorf("must be a number, not %q", merge.Text(value))
	}
	return parsed, nil
}

// structure reads a list or a mapping that a template has turned into text.
func structure(value any) any {
	if spelled, isText := value.(string); isText {
		if tree, err := ParseLeniently([]byte(spelled)); err == nil && strings.ContainsAny(strings.TrimSpace(spelled + " ?")[:1], "[{") {
			return tree
		}
	}
	return value
}

func mapping(value any) (any, error) {
	value = structure(value)
	if _, isMap := value.(map[string]any); !isMap && !isBlank(value) {
		return nil, errors.New("must be a mapping")
	}
	return value, nil
}

// items is a list of anything.
func items(value any) (any, error) {
	value = structure(value)
	if _, isList := value.([]any); !isList && !isBlank(value) {
		return nil, errors.New("must be a list")
	}
	return value, nil
}

// list is a list of single values, or one text with commas.
func list(value any) (any, error) {
	var all []any
	switch value := structure(value).(type) {
	case map[string]any:
		if len(value) > 0 {
			return nil, errors.New("must be a list, not a mapping")
		}
	case []any:
		for _, item := range value {
			spelled, err := text(item)
			if err != nil {
				return nil, errors.New("must be a list of single values")
			}
			all = append(all, spelled)
		}
	default:
		// An IPv6 range in brackets is not valid YAML.
		for item := range strings.SplitSeq(unbracket(strings.TrimSpace(merge.Text(value))), ",") {
			if item = strings.TrimSpace(item); item != "" {
				all = append(all, item)
			}
		}
	}
	return all, nil
}

func unbracket(spelled string) string {
	if strings.HasPrefix(spelled, "[") && strings.HasSuffix(spelled, "]") {
		return spelled[1 : len(spelled)-1]
	}
	return spelled
}

// gates turns ["Name=true"] into a mapping.
func gates(value any) (any, error) {
	all, err := list(value)
	if err != nil {
		return nil, err
	}
	enabled := map[string]any{}
	for _, item := range all.([]any) {
		name, state, _ := strings.Cut(item.(string), "=")
		if enabled[strings.TrimSpace(name)], err = boolean(state); err != nil {
			return nil, fmt.Errorf("must list items such as Name=true, not %q", item)
		}
	}
	return enabled, nil
}

// subjectNames are checked here, since kubeadm drops a bad one with only a warning.
func subjectNames(value any) (any, error) {
	all, err := list(value)
	names, _ := all.([]any)
	names = slices.DeleteFunc(names, isBlank)
	for i, item := range names {
		name := item.(string)
		if address, bad := netip.ParseAddr(name); bad == nil {
			names[i] = address.String()
		} else if len(validation.IsDNS1123Subdomain(name)) > 0 && len(validation.IsWildcardDNS1123Subdomain(name)) > 0 {
			return nil, fmt.Errorf("has %q, which is neither an IP address nor a lower-case DNS name", name)
		}
	}
	return names, err
}

// retyped is a mapping whose values Kubespray pastes unquoted, so that "100" has always been a number.
func retyped(value any) (any, error) {
	value, err := mapping(value)
	fields, _ := value.(map[string]any)
	fields = maps.Clone(fields)
	for key, field := range fields {
		if parsed, bad := number(field); bad == nil {
			fields[key] = parsed
		} else if merge.Same(field, true) || merge.Same(field, false) {
			fields[key] = merge.Same(field, true)
		}
	}
	return fields, err
}

// spelled makes a kind of a function on text.
func spelled(respell func(string) string) kind {
	return func(value any) (any, error) {
		plain, err := text(value)
		return respell(merge.Text(plain)), err
	}
}

// either is a switch that stands for one of two values.
func either(yes, no any) kind {
	return func(value any) (any, error) {
		state, err := boolean(value)
		return map[bool]any{true: yes, false: no}[state == true], err
	}
}

// repeated is the values of a flag that is given several times.
type repeated []any

// flagValues spells a value as a flag's. A list is joined with commas.
func flagValues(value any) any {
	switch value := value.(type) {
	case nil:
		return nil
	case repeated:
		return []any(value)
	case []any:
		texts := make([]string, len(value))
		for i, item := range value {
			texts[i] = merge.Text(item)
		}
		return []any{strings.Join(texts, ",")}
	}
	return []any{merge.Text(value)}
}
