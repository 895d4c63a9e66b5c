package rollout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kuberefit/kuberefit/pkg/config"
)

// longestValue is the most letters that a value gets within a line.
const longestValue = 100

// writeChange returns one line, or in a document a block for a value that does not fit in one.
func (m medium) writeChange(change config.Change) []string {
	both := change.Before + change.After
	if change.Items || len(both) <= longestValue && !strings.Contains(both, "\n") {
		return []string{change.String()}
	}
	if m == onScreen {
		if removed, added := listDifference(change.Before, change.After); len(removed)+len(added) > 0 {
			change.Before, change.After, change.Items = strings.Join(removed, ", "), strings.Join(added, ", "), true
		} else {
			change.Before, change.After = m.value(change.Before), m.value(change.After)
			if change.Before == change.After {
				change.After = "(another value)"
			}
		}
		return []string{change.String()}
	}
	before, after := spelledOut(change.Before), spelledOut(change.After)
	if len(before) == 1 && len(after) == 1 {
		return []string{change.String()}
	}
	lines := []string{strings.TrimSuffix(fmt.Sprintf("%s [%s]", change.Path, change.Source), " []")}
	for i, value := range [][]string{before, after} {
		lines = append(lines, []string{"  before:", "  after:"}[i])
		for _, line := range value {
			lines = append(lines, "    "+line)
		}
	}
	return lines
}

// spelledOut returns the lines of a value. A list or a mapping, which a change has as JSON, becomes YAML.
func spelledOut(value string) []string {
	if strings.IndexAny(value, "[{") == 0 && json.Valid([]byte(value)) {
		if text, err := yaml.JSONToYAML([]byte(value)); err == nil {
			value = string(text)
		}
	}
	return strings.Split(strings.TrimSuffix(cmp.Or(value, "(unset)"), "\n"), "\n")
}

// value returns one that stays within its line. On a screen a long list is counted, since its beginning seldom tells.
func (m medium) value(value string) string {
	var list []any
	switch letters := []rune(value); {
	case value == "":
		return "(unset)"
	case m == inDocument || len(letters) <= longestValue:
		return value
	case json.Unmarshal([]byte(value), &list) == nil:
		return "(a list of " + counted(len(list), "item") + ")"
	default:
		return string(letters[:longestValue]) + "..."
	}
}

// listDifference compares two lists of strings, each in JSON or between commas. It returns nothing for any other values.
func listDifference(before, after string) (removed, added []string) {
	items := func(value string) (list []string) {
		if json.Unmarshal([]byte(value), &list) == nil {
			return list
		}
		if strings.Contains(value, ",") && !strings.ContainsAny(value, "[{ \n") {
			return strings.Split(value, ",")
		}
		return nil
	}
	old, current := items(before), items(after)
	if old == nil || current == nil {
		return nil, nil
	}
	return notIn(old, current), notIn(current, old)
}

func notIn(list, other []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(text string) bool { return slices.Contains(other, text) })
}

func describeDrift(d NodeDrift, m medium) string {
	layers := []string{"inventory " + m.value(d.Inventory)}
	if d.File != nil {
		layers = append(layers, "file "+m.value(*d.File))
	}
	layers = append(layers, "ConfigMap "+m.value(d.ConfigMap), "manifest "+m.value(d.Manifest))
	if d.Process != nil {
		layers = append(layers, "running "+m.value(*d.Process))
	}
	return fmt.Sprintf("%s --%s: %s", d.Component, d.Flag, strings.Join(layers, "; "))
}
