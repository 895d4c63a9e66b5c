package module

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Options decodes the task's options into a pointer to a struct, whose prefilled values are the defaults.
//
// A field's name comes from its json tag, and the fields of embedded structs count as the struct's
// own. A module tag adds rules, separated by commas:
//
//	required     the option must be given, and not as ""
//	secret       its value is masked in the whole answer
//	public       it holds no secret, whatever the names in it suggest
//	path         $NAME, ${NAME} and a leading ~ or ~user are expanded, as for Ansible's type of that name
//	choices=a|b  its value, or each item of a list, must be one of these
//
// Values are converted as Ansible users expect: "yes" is a bool, "5" an int, 5 a string, and a lone
// value or "a,b" a list. A [time.Duration] is a number of seconds or a string such as "10m". Null,
// omit, and "" for anything but free text leave the default in place. A list or a map replaces its
// default; a dictionary given for a nested struct is decoded over it, by these same rules. A field
// of type any or with an UnmarshalJSON method gets the value unconverted, as from encoding/json.
//
// The error names every option that is unknown, missing or malformed.
func (c *Call) Options(into any) error {
	var d decoder
	err := d.decode(c.options, into)
	c.Secret(d.secrets...)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.public = append(c.public, d.public...)
	return err
}

type decoder struct {
	ignoreUnknown bool
	secrets       []string
	public        []string
	problems      []error
}

func (d *decoder) decode(options map[string]any, into any) error {
	target := reflect.ValueOf(into)
	if target.Kind() != reflect.Pointer || target.Elem().Kind() != reflect.Struct {
		return fmt.Errorf("options need a pointer to a struct, not %T", into)
	}
	d.fillStruct("", options, target.Elem())
	return errors.Join(d.problems...)
}

func (d *decoder) fail(path string, err error) {
	d.problems = append(d.problems, fmt.Errorf("option %s: %w", path, err))
}

func (d *decoder) fillStruct(prefix string, given map[string]any, target reflect.Value) {
	fields := fieldsOf(target)
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.name
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if !d.ignoreUnknown && !slices.Contains(names, key) {
			d.problems = append(d.problems, fmt.Errorf("unknown option %s%s: %s", prefix, key, suggest(key, names)))
		}
	}
	for _, field := range fields {
		d.fillField(prefix+field.name, given[field.name], field)
	}
}

func (d *decoder) fillField(path string, value any, field field) {
	rules, err := parseRules(field.rules)
	if err != nil {
		d.fail(path, err)
		return
	}
	if rules.public {
		d.public = append(d.public, path)
	}
	if rules.secret {
		d.secrets = append(d.secrets, scalarsIn(value)...)
	}
	if value == nil || value == "" {
		if rules.required {
			d.problems = append(d.problems, fmt.Errorf("option %s is required", path))
		}
		if value == nil || rules.required || rules.choices != nil {
			return
		}
	}
	known := len(d.problems)
	d.fill(path, value, field.value)
	if len(d.problems) > known {
		if rules.secret {
			// The usual message quotes the value, perhaps in a form that masking would miss.
			d.problems = append(d.problems[:known], fmt.Errorf("option %s: the value, which is secret, has the wrong type or form", path))
		}
		return
	}
	if text := reflect.Indirect(field.value); rules.path && text.Kind() == reflect.String {
		text.SetString(expandPath(text.String()))
	}
	if rules.choices != nil {
		d.checkChoices(path, field.value, rules.choices)
	}
}

func (d *decoder) checkChoices(path string, value reflect.Value, choices []string) {
	value = reflect.Indirect(value)
	if value.Kind() == reflect.Slice {
		for i := range value.Len() {
			d.checkChoices(path, value.Index(i), choices)
		}
	} else if text := fmt.Sprint(value.Interface()); !slices.Contains(choices, text) {
		d.fail(path, fmt.Errorf("%q is not one of %s", text, strings.Join(choices, ", ")))
	}
}

func (d *decoder) fill(path string, value any, target reflect.Value) {
	if unset(value, target.Type()) {
		return
	}
	var err error
	switch kind := target.Kind(); {
	case kind == reflect.Pointer:
		// A copy, since the default may point at something shared.
		fresh := reflect.New(target.Type().Elem())
		if !target.IsNil() {
			fresh.Elem().Set(target.Elem())
		}
		d.fill(path, value, fresh.Elem())
		target.Set(fresh)
	case kind == reflect.Interface || target.Addr().Type().Implements(reflect.TypeFor[json.Unmarshaler]()):
		err = unmarshal(value, target)
	case kind == reflect.Slice:
		d.fillSlice(path, toList(value), target)
	case kind == reflect.Struct || kind == reflect.Map && target.Type().Key().Kind() == reflect.String:
		var given map[string]any
		if given, err = toDictionary(value); err != nil {
			break
		}
		if kind == reflect.Struct {
			d.fillStruct(path+".", given, target)
		} else {
			d.fillMap(path, given, target)
		}
	default:
		err = setScalar(value, target)
	}
	if err != nil {
		d.fail(path, err)
	}
}

func (d *decoder) fillSlice(path string, items []any, target reflect.Value) {
	list := reflect.MakeSlice(target.Type(), 0, len(items))
	for i, item := range items {
		if element := reflect.New(target.Type().Elem()).Elem(); !unset(item, element.Type()) {
			d.fill(fmt.Sprintf("%s[%d]", path, i), item, element)
			list = reflect.Append(list, element)
		}
	}
	target.Set(list)
}

func (d *decoder) fillMap(path string, given map[string]any, target reflect.Value) {
	filled := reflect.MakeMap(target.Type())
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if element := reflect.New(target.Type().Elem()).Elem(); !unset(given[key], element.Type()) {
			d.fill(path+"."+key, given[key], element)
			filled.SetMapIndex(reflect.ValueOf(key).Convert(target.Type().Key()), element)
		}
	}
	target.Set(filled)
}

// unset reports whether a value stands for "not given". Before Ansible 2.19, a templated null arrives as "".
func unset(value any, target reflect.Type) bool {
	for target.Kind() == reflect.Pointer {
		target = target.Elem()
	}
	if target.Kind() == reflect.Interface || target == reflect.TypeFor[json.RawMessage]() {
		return false
	}
	return value == nil || value == "" && target.Kind() != reflect.String
}

func unmarshal(value any, target reflect.Value) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	target.SetZero()
	return json.Unmarshal(encoded, target.Addr().Interface())
}
