package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// leafSet maps a path to its values; only a repeated name has more than one.
type leafSet map[string][]string

func leaves(d *Document) leafSet {
	set := leafSet{}
	if d != nil {
		for key, value := range d.fields {
			if key != "apiVersion" && key != "kind" {
				set.add(key, key, value)
			}
		}
	}
	return set
}

func (set leafSet) add(path, key string, value any) {
	if isEmpty(value) {
		// For these, empty switches a default off.
		if value != nil && (key == "taints" || key == "resolvConf" || key == "enforceNodeAllocatable") {
			set.put(path, value)
		}
		return
	}
	switch value := value.(type) {
	case map[string]any:
		for child, item := range value {
			if key == "extraArgs" || key == "kubeletExtraArgs" {
				set.put(path+"."+child, item)
			} else {
				set.add(path+"."+child, child, item)
			}
		}
	case []any:
		set.addList(path, key, value)
	default:
		set.put(path, value)
	}
}

func (set leafSet) addList(path, key string, list []any) {
	switch {
	case key == "command" && !slices.ContainsFunc(list[1:], isNotFlag):
		set.put(path, list[0])
		for _, flag := range list[1:] {
			name, value, hasValue := strings.Cut(flag.(string), "=")
			if !hasValue {
				value = "true"
			}
			set.put(path+"."+name, value)
		}
	case strings.HasSuffix(key, "ertSANs"):
		names := make([]string, len(list))
		for i, name := range list {
			names[i] = fmt.Sprint(name)
		}
		slices.Sort(names)
		set.put(path, slices.Compact(names))
	case key != "initContainers" && !slices.ContainsFunc(list, isUnnamed):
		for _, item := range list {
			set.addNamed(path, maps.Clone(item.(map[string]any)))
		}
	default:
		set.put(path, list)
	}
}

func (set leafSet) addNamed(path string, item map[string]any) {
	path += "." + item["name"].(string)
	delete(item, "name")
	inner := leafSet{}
	if _, plain := item["value"]; !plain || len(item) > 1 {
		inner.add(path, "", item)
	}
	// An item with a name and nothing else, such as an empty volume, still exists.
	if len(inner) == 0 {
		inner.put(path, item["value"])
	}
	for leaf, values := range inner {
		set[leaf] = append(set[leaf], values...)
	}
}

func (set leafSet) put(path string, value any) {
	if value == nil {
		value = ""
	}
	text, isText := value.(string)
	if !isText || text == "" {
		encoded, _ := json.Marshal(value) // Documents hold only JSON values.
		text = string(encoded)
	}
	set[path] = append(set[path], text)
}

func isNotFlag(item any) bool {
	text, _ := item.(string)
	return !strings.HasPrefix(text, "--")
}

func isUnnamed(item any) bool {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	return name == ""
}
