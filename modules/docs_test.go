package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

type optionDoc struct {
	Description any
	Type        string
	Required    bool
	Default     any
	Choices     []string
	Suboptions  map[string]optionDoc
}

func readCollectionYAML(t *testing.T, path string, into any) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("..", path))
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(content, into), path)
}

func TestEveryModuleIsRouted(t *testing.T) {
	var runtime struct {
		Routing struct {
			Modules map[string]map[string]string
		} `json:"plugin_routing"`
	}
	readCollectionYAML(t, "meta/runtime.yml", &runtime)
	assert.ElementsMatch(t, slices.Collect(maps.Keys(documentedOptions)), slices.Collect(maps.Keys(runtime.Routing.Modules)), "A is documentedOptions, B is meta/runtime.yml")
	for name := range handlers {
		if documentedOptions[name] == nil {
			assert.FileExists(t, "../plugins/action/"+name+".py")
		}
	}
	for name, route := range runtime.Routing.Modules {
		assert.Equal(t, "kuberefit.kubeadm.dispatch", route["action_plugin"], name)
		assert.FileExists(t, "../plugins/modules/"+name+".py")
	}
}

func TestDocumentationMatchesOptions(t *testing.T) {
	for name := range documentedOptions {
		t.Run(name, func(t *testing.T) {
			var sidecar struct {
				Documentation struct {
					Module  string
					Options map[string]optionDoc
				}
			}
			readCollectionYAML(t, "plugins/modules/"+name+".yml", &sidecar)
			assert.Equal(t, name, sidecar.Documentation.Module)
			options := reflect.Indirect(reflect.ValueOf(documentedOptions[name]))
			assert.Empty(t, disagreements("", options, sidecar.Documentation.Options))
		})
	}
}

func TestDisagreementsAreFound(t *testing.T) {
	type common struct {
		Timeout time.Duration `json:"timeout"`
	}
	options := struct {
		common
		Name  string `json:"name" module:"required"`
		State string `json:"state" module:"choices=a|b"`
		Count int    `json:"count"`
		New   bool   `json:"new"`
	}{common: common{time.Minute}}
	assert.ElementsMatch(t, []string{
		"timeout: the default is 1m0s, documented as 5m",
		"name: required is true, documented as false",
		"state: the choices are [a b], documented as [a]",
		`count: the type is one of [int], documented as "str"`,
		"new: not documented",
		"old: documented, but no such option",
	}, disagreements("", reflect.ValueOf(options), map[string]optionDoc{
		"timeout": {Description: "x", Type: "str", Default: "5m"},
		"name":    {Description: "x", Type: "str"},
		"state":   {Description: "x", Type: "str", Choices: []string{"a"}},
		"count":   {Description: "x", Type: "str"},
		"old":     {Description: "x", Type: "str"},
	}))
}

func disagreements(prefix string, options reflect.Value, docs map[string]optionDoc) (found []string) {
	unmatched := maps.Clone(docs)
	for _, field := range reflect.VisibleFields(options.Type()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		delete(unmatched, name)
		report := func(format string, args ...any) { found = append(found, prefix+name+": "+fmt.Sprintf(format, args...)) }
		doc := docs[name]
		if doc.Description == nil {
			report("not documented")
			continue
		}

		rules := strings.Split(field.Tag.Get("module"), ",")
		if required := slices.Contains(rules, "required"); required != doc.Required {
			report("required is %t, documented as %t", required, doc.Required)
		}
		if isPath := slices.Contains(rules, "path"); isPath != (doc.Type == "path") {
			report("being a path is %t, documented as type %s", isPath, doc.Type)
		}
		var choices []string
		for _, rule := range rules {
			if list, ok := strings.CutPrefix(rule, "choices="); ok {
				choices = strings.Split(list, "|")
			}
		}
		if !slices.Equal(choices, doc.Choices) {
			report("the choices are %v, documented as %v", choices, doc.Choices)
		}
		if types := ansibleTypes(field.Type); !slices.Contains(types, doc.Type) {
			report("the type is one of %v, documented as %q", types, doc.Type)
		}
		value := options.FieldByIndex(field.Index)
		if !options.IsZero() && doc.Suboptions == nil && !sameDefault(value, doc.Default) {
			report("the default is %v, documented as %v", reflect.Indirect(value), doc.Default)
		}
		if doc.Suboptions != nil {
			for value.Kind() == reflect.Pointer || value.Kind() == reflect.Slice {
				value = reflect.Zero(value.Type().Elem())
			}
			if value.Kind() == reflect.Struct {
				found = append(found, disagreements(prefix+name+".", value, doc.Suboptions)...)
			}
		}
	}
	for name := range unmatched {
		found = append(found, prefix+name+": documented, but no such option")
	}
	return found
}

func ansibleTypes(goType reflect.Type) []string {
	switch kind := goType.Kind(); {
	case kind == reflect.Pointer:
		return ansibleTypes(goType.Elem())
	case goType == reflect.TypeFor[time.Duration]():
		return []string{"str", "int", "raw"}
	case kind == reflect.Interface || reflect.PointerTo(goType).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return []string{"str", "list", "dict", "raw"}
	case kind == reflect.String:
		return []string{"str", "path"}
	case kind == reflect.Bool:
		return []string{"bool"}
	case kind == reflect.Slice:
		return []string{"list"}
	case kind == reflect.Map || kind == reflect.Struct:
		return []string{"dict"}
	case kind == reflect.Float64:
		return []string{"float"}
	default:
		return []string{"int"}
	}
}

func sameDefault(value reflect.Value, documented any) bool {
	if documented == nil || value.Kind() == reflect.Pointer && value.IsNil() {
		return documented == nil && value.IsZero()
	}
	text := fmt.Sprint(documented)
	actual := reflect.Indirect(value).Interface()
	if duration, ok := actual.(time.Duration); ok {
		parsed, err := time.ParseDuration(text)
		return err == nil && parsed == duration || text == fmt.Sprint(duration.Seconds())
	}
	return text == fmt.Sprint(actual)
}
