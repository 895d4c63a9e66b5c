package merge

import "strings"

// Items returns the comma-separated items of all of a flag's values.
func Items(values any) []string {
	list, _ := values.([]any)
	var items []string
	for _, value := range list {
		for item := range strings.SplitSeq(Text(value), ",") {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
	}
	return items
}

// Pairs returns the Name=value items of a flag's values. Of two with one name, the later wins.
func Pairs(values any) map[string]any {
	pairs := map[string]any{}
	for _, item := range Items(values) {
		name, value, _ := strings.Cut(item, "=")
		pairs[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return pairs
}

// withPair replaces a pair where it first stood. A repeated flag becomes one, since its values add up.
func withPair(values []any, name string, value any) []any {
	var pending, items []string
	if value != nil {
		pending = []string{name + "=" + Text(value)}
	}
	for _, item := range Items(values) {
		if own, _, _ := strings.Cut(item, "="); strings.TrimSpace(own) == name {
			items, pending = append(items, pending...), nil
		} else {
			items = append(items, item)
		}
	}
	if items = append(items, pending...); len(items) == 0 {
		return nil
	}
	return []any{strings.Join(items, ",")}
}
