package module

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// field is one option of a struct.
type field struct {
	name, rules string
	value       reflect.Value
}

// fieldsOf lists a struct's options. As in Go, its own fields hide embedded ones of the same name.
func fieldsOf(target reflect.Value) []field {
	var fields, embedded []field
	for declared, value := range target.Fields() {
		name, _, _ := strings.Cut(declared.Tag.Get("json"), ",")
		if declared.Anonymous && name == "" {
			if value.Kind() == reflect.Pointer && value.IsNil() && value.CanSet() {
				value.Set(reflect.New(value.Type().Elem()))
			}
			if inner := reflect.Indirect(value); inner.Kind() == reflect.Struct {
				embedded = append(embedded, fieldsOf(inner)...)
				continue
			}
		}
		if declared.IsExported() && name != "-" {
			fields = append(fields, field{cmp.Or(name, declared.Name), declared.Tag.Get("module"), value})
		}
	}
	for _, candidate := range embedded {
		if !slices.ContainsFunc(fields, func(f field) bool { return f.name == candidate.name }) {
			fields = append(fields, candidate)
		}
	}
	return fields
}

type rules struct {
	required, secret, public, path bool
	choices                        []string
}

func parseRules(tag string) (rules, error) {
	var parsed rules
	for rule := range strings.SplitSeq(tag, ",") {
		switch choices, isChoices := strings.CutPrefix(rule, "choices="); {
		case rule == "required":
			parsed.required = true
		case rule == "secret":
			parsed.secret = true
		case rule == "public":
			parsed.public = true
		case rule == "path":
			parsed.path = true
		case isChoices:
			parsed.choices = strings.Split(choices, "|")
		case rule != "":
			return rules{}, fmt.Errorf("its module tag has the unknown rule %q", rule)
		}
	}
	return parsed, nil
}
