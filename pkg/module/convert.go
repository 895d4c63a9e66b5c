package module

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Before Ansible 2.19, omit reaches the module as this prefix and a hash when it is inside a list.
const omitPrefix = "__omit_place_holder__"

// parseJSON keeps numbers as they were written.
func parseJSON(data []byte) (any, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return nil, errors.New("there is text after the first value")
	}
	return value, nil
}

func withoutOmitted(value any) any {
	omitted := func(item any) bool {
		text, _ := item.(string)
		return strings.HasPrefix(text, omitPrefix)
	}
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			value[i] = withoutOmitted(item)
		}
		return slices.DeleteFunc(value, omitted)
	case map[string]any:
		maps.DeleteFunc(value, func(_ string, item any) bool { return omitted(item) })
		for key, item := range value {
			value[key] = withoutOmitted(item)
		}
	}
	return value
}

// scalarsIn returns the strings and numbers anywhere in a value.
func scalarsIn(value any) []string {
	var found []string
	switch value := value.(type) {
	case string, json.Number:
		found = append(found, fmt.Sprint(value))
	case []any:
		for _, item := range value {
			found = append(found, scalarsIn(item)...)
		}
	case map[string]any:
		for _, item := range value {
			found = append(found, scalarsIn(item)...)
		}
	}
	return found
}

// unquoted returns the list or dictionary that a string spells in JSON, as key=value arguments do, or else the value.
func unquoted(value any) any {
	if text, ok := value.(string); ok {
		switch parsed, _ := parseJSON([]byte(text)); parsed.(type) {
		case []any, map[string]any:
			return parsed
		}
	}
	return value
}

func toList(value any) []any {
	switch value := unquoted(value).(type) {
	case []any:
		return value
	case string:
		var items []any
		for item := range strings.SplitSeq(value, ",") {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
		return items
	default:
		return []any{value}
	}
}

func toDictionary(value any) (map[string]any, error) {
	dictionary, ok := unquoted(value).(map[string]any)
	if !ok {
		return nil, mismatch("a dictionary", value)
	}
	return dictionary, nil
}

func setScalar(value any, target reflect.Value) error {
	var text string
	scalar := false
	switch value.(type) {
	case string, json.Number, bool:
		text, scalar = fmt.Sprint(value), true
	}
	trimmed := strings.TrimSpace(text)

	switch {
	case target.Kind() == reflect.String:
		if !scalar {
			return mismatch("a string", value)
		}
		target.SetString(text)
	case target.Kind() == reflect.Bool:
		switch strings.ToLower(trimmed) {
		case "true", "yes", "on", "y", "t", "1":
			target.SetBool(true)
		case "false", "no", "off", "n", "f", "0":
			target.SetBool(false)
		default:
			return mismatch("true or false", value)
		}
	case target.Type() == reflect.TypeFor[time.Duration]():
		if _, err := strconv.ParseFloat(trimmed, 64); err == nil {
			trimmed += "s"
		}
		duration, err := time.ParseDuration(trimmed)
		if err != nil || duration < 0 {
			return mismatch(`a number of seconds or a duration such as "10m"`, value)
		}
		target.SetInt(int64(duration))
	case target.CanInt() || target.CanUint():
		return setInteger(value, trimmed, target)
	case target.CanFloat():
		number, err := strconv.ParseFloat(trimmed, target.Type().Bits())
		if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
			return mismatch("a number", value)
		}
		target.SetFloat(number)
	default:
		return fmt.Errorf("the Go type %s is not supported", target.Type())
	}
	return nil
}

func setInteger(value any, text string, target reflect.Value) error {
	// Division in Jinja gives 5.0.
	number, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 10, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return mismatch("a whole number", value)
	case err == nil && target.CanInt() && !target.OverflowInt(number):
		target.SetInt(number)
	case err == nil && target.CanUint() && number >= 0 && !target.OverflowUint(uint64(number)):
		target.SetUint(uint64(number))
	default:
		return fmt.Errorf("%s is out of range", text)
	}
	return nil
}

func mismatch(wanted string, value any) error {
	switch value := value.(type) {
	case []any:
		return fmt.Errorf("expected %s, got a list", wanted)
	case map[string]any:
		return fmt.Errorf("expected %s, got a dictionary", wanted)
	case string:
		return fmt.Errorf("expected %s, got %q", wanted, value)
	default:
		return fmt.Errorf("expected %s, got %v", wanted, value)
	}
}
