package merge

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Same compares by meaning: an empty value is an absent one, and "True", "60s" and "5" are true, "1m" and 5.
func Same(a, b any) bool {
	if isEmpty(a) || isEmpty(b) {
		return isEmpty(a) && isEmpty(b)
	}
	switch a := a.(type) {
	case map[string]any:
		b, isMap := b.(map[string]any)
		return isMap && covers(a, b) && covers(b, a)
	case []any:
		b, isList := b.([]any)
		return isList && slices.EqualFunc(a, b, Same)
	}
	first, second := Text(a), Text(b)
	if first == second || (strings.EqualFold(first, "true") || strings.EqualFold(first, "false")) && strings.EqualFold(first, second) {
		return true
	}
	if _, isNumber := b.(float64); isNumber {
		a, b = b, a
	}
	if spelled, isSpelled := b.(json.Number); isSpelled {
		number, err := spelled.Float64()
		return err == nil && a == number
	}
	length, errFirst := time.ParseDuration(first)
	other, errSecond := time.ParseDuration(second)
	return errFirst == nil && errSecond == nil && length == other
}

func covers(a, b map[string]any) bool {
	for key, value := range a {
		other, exists := b[key]
		switch _, isMap := value.(map[string]any); {
		case key == "readOnly" && value == false && !exists: // kubeadm leaves it out.
		case isMap && !exists: // "identity: {}" says something by being there.
			return false
		case !Same(value, other):
			return false
		}
	}
	return true
}

// Text spells a scalar. Numbers get no exponent.
func Text(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return value == nil || value == ""
}
