package config

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/pkg/mask"
)

// Change is one setting that differs. Before or After is empty where the setting is absent.
type Change struct {
	// Path is dotted; named list items and flags go by their name: "apiServer.extraArgs.event-ttl".
	Path   string `json:"path"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	// Source names what asks for the change, such as a variable. [Diff] leaves it empty.
	Source string `json:"source,omitempty"`
	// Items is true when Before and After have only the items that a list loses and gains, as for a certificate's names.
	Items bool `json:"items,omitempty"`
}

// String returns "path: before -> after", or with Items "path: adds after; removes before", followed by any source in brackets.
func (c Change) String() string {
	text := fmt.Sprintf("%s: %s -> %s", c.Path, cmp.Or(c.Before, "(unset)"), cmp.Or(c.After, "(unset)"))
	switch {
	case c.Items && c.Before == "":
		text = fmt.Sprintf("%s: adds %s", c.Path, c.After)
	case c.Items && c.After == "":
		text = fmt.Sprintf("%s: removes %s", c.Path, c.Before)
	case c.Items:
		text = fmt.Sprintf("%s: adds %s; removes %s", c.Path, c.After, c.Before)
	}
	if c.Source != "" {
		text += " [" + c.Source + "]"
	}
	return text
}

// Diff compares two documents by meaning and returns the changes sorted by path. Either may be nil,
// and they may be of any kind, a static pod included. These are not changes: the order of keys, of differently named
// arguments, variables and volumes, and of certificate names; an empty value against an absent one;
// the spelling of booleans and durations; v1beta3's form of arguments against v1beta4's.
// Neither is an argument that is given twice in a row with the same value.
// Values go through [mask.Value], so that changes can be printed.
func Diff(before, after *Document) []Change {
	old, current := leaves(before), leaves(after)
	all := maps.Clone(old)
	maps.Copy(all, current)

	var changes []Change
	for _, path := range sortedKeys(all) {
		same := sameMeaning
		if strings.Contains(path, ".env.") || strings.Contains(path, ".extraEnvs.") {
			same = func(a, b string) bool { return a == b }
		}
		was, is := old[path], current[path]
		if isArgument.MatchString(path) {
			was, is = withoutEchoes(was), withoutEchoes(is)
		}
		if !slices.EqualFunc(was, is, same) {
			changes = append(changes, Change{Path: mask.Name(path), Before: show(path, old[path]), After: show(path, current[path])})
		}
	}
	return changes
}

var isArgument = regexp.MustCompile(`[eE]xtraArgs\.|command\.--`)

// withoutEchoes drops repeats, which Kubespray writes when an extra argument restates one of its own.
func withoutEchoes(values []string) []string {
	return slices.CompactFunc(slices.Clone(values), sameMeaning)
}

func show(path string, values []string) string {
	shown := make([]string, len(values))
	for i, value := range values {
		shown[i] = mask.Value(path, value)
	}
	return strings.Join(shown, ", ")
}

func sameMeaning(a, b string) bool {
	if a == b || isBoolean(a) && strings.EqualFold(a, b) {
		return true
	}
	first, errFirst := time.ParseDuration(a)
	second, errSecond := time.ParseDuration(b)
	return errFirst == nil && errSecond == nil && first == second
}

func isBoolean(text string) bool {
	return strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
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
