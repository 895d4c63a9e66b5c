package merge

import (
	"maps"
	"slices"
	"strings"
)

// Path is a place in a document. The first character of each step says how the rest of it selects a child.
type Path []string

const (
	keyStep    = '.' // A key of a mapping.
	itemStep   = '=' // The item of a list that has this name.
	memberStep = '+' // A string in a list that is a set. Its value is true.
	flagStep   = '-' // All name/value items of a list that have this name. Its value is the list of their values.
	firstStep  = '#' // The first item of a list.
	pairStep   = ',' // One Name=value among the comma-separated values of a flag.
)

// At returns the path of dotted keys. "" is the whole document.
func At(dotted string) Path {
	path := Path{}
	for key := range strings.FieldsFuncSeq(dotted, func(r rune) bool { return r == '.' }) {
		path = path.Key(key)
	}
	return path
}

func (p Path) step(kind byte, name string) Path { return append(slices.Clip(p), string(kind)+name) }

// Key selects a key, which may hold dots.
func (p Path) Key(key string) Path { return p.step(keyStep, key) }

// Item selects a list's item by its name.
func (p Path) Item(name string) Path { return p.step(itemStep, name) }

// Member selects a string in a list.
func (p Path) Member(text string) Path { return p.step(memberStep, text) }

// Flag selects the values of a flag or an environment variable.
func (p Path) Flag(name string) Path { return p.step(flagStep, name) }

// Pair selects one Name=value of a flag such as --feature-gates.
func (p Path) Pair(name string) Path { return p.step(pairStep, name) }

// First selects a list's first item.
func (p Path) First() Path { return p.step(firstStep, "") }

// Join returns the path of a place inside p.
func (p Path) Join(inner Path) Path { return slices.Concat(p, inner) }

// Last returns the name by which the last step selects.
func (p Path) Last() string {
	if len(p) == 0 {
		return ""
	}
	return p[len(p)-1][1:]
}

// Within reports whether p is outer or a place inside it.
func (p Path) Within(outer Path) bool {
	return len(p) >= len(outer) && slices.Equal(p[:len(outer)], outer)
}

// String spells the path as config.Diff does, which stops at a list of strings or of unnamed items.
func (p Path) String() string {
	var names []string
	for _, step := range p {
		if step[0] == memberStep || step[0] == firstStep || step[0] == pairStep {
			break
		}
		names = append(names, step[1:])
	}
	return strings.Join(names, ".")
}

// Get returns the value at the path, or nil.
func (p Path) Get(tree any) any {
	for _, step := range p {
		tree = child(tree, step[0], step[1:])
	}
	return tree
}

// Set returns a tree that has the value at the path, and leaves its argument as it was.
// Nil removes the place, and with it each level above that has become empty.
func (p Path) Set(tree, value any) any {
	if len(p) == 0 {
		return value
	}
	if value == nil && p.Get(tree) == nil {
		return tree
	}
	kind, name := p[0][0], p[0][1:]
	inner := p[1:].Set(child(tree, kind, name), value)
	if len(p) > 1 && isEmpty(inner) {
		inner = nil
	}
	switch list, _ := tree.([]any); kind {
	case keyStep:
	case pairStep:
		return withPair(list, name, inner)
	default:
		return withItems(list, kind, name, inner)
	}
	present, _ := tree.(map[string]any)
	fields := map[string]any{name: inner}
	maps.Copy(fields, present)
	if fields[name] = inner; inner == nil {
		delete(fields, name)
	}
	return fields
}

func child(tree any, kind byte, name string) any {
	if kind == keyStep {
		fields, _ := tree.(map[string]any)
		return fields[name]
	}
	if kind == pairStep {
		return Pairs(tree)[name]
	}
	list, _ := tree.([]any)
	var values []any
	for i, item := range list {
		switch {
		case !selects(kind, name, i, item):
		case kind == memberStep:
			return true
		case kind == flagStep:
			values = append(values, child(item, keyStep, "value"))
		default:
			return item
		}
	}
	if values == nil {
		return nil
	}
	return values
}

func selects(kind byte, name string, index int, item any) bool {
	switch kind {
	case firstStep:
		return index == 0
	case memberStep:
		return item == name
	}
	return child(item, keyStep, "name") == name
}

// withItems replaces the selected items where the first of them stood.
func withItems(list []any, kind byte, name string, value any) []any {
	var items []any
	switch values, _ := value.([]any); {
	case value == nil:
	case kind == memberStep:
		items = []any{name}
	case kind == flagStep:
		for _, each := range values {
			items = append(items, map[string]any{"name": name, "value": each})
		}
	case kind == itemStep:
		items = []any{At("name").Set(value, name)}
	default:
		items = []any{value}
	}
	result := []any{}
	for i, item := range list {
		if selects(kind, name, i, item) {
			result, items = append(result, items...), nil
		} else {
			result = append(result, item)
		}
	}
	return append(result, items...)
}
