package rollout

import (
	"fmt"
	"slices"
	"strings"
)

// tally gathers the nodes that share a line, in the order of first appearance.
type tally struct {
	keys  []string
	nodes map[string][]string
}

func (t *tally) add(key, node string) {
	if t.nodes == nil {
		t.nodes = map[string][]string{}
	}
	if _, seen := t.nodes[key]; !seen {
		t.keys = append(t.keys, key)
	}
	t.nodes[key] = append(t.nodes[key], node)
}

func (t *tally) lines() []string { return t.linesIn(onScreen) }

func (t *tally) linesIn(m medium) []string {
	var lines []string
	for _, key := range t.keys {
		lines = append(lines, strings.TrimPrefix(m.list(withoutRepeats(t.nodes[key]))+": "+key, ": "))
	}
	return lines
}

// withoutRepeats keeps the order, and drops empty names.
func withoutRepeats(names []string) []string {
	seen := map[string]bool{"": true}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
}

// nodeList names as many as fit in a part of a line, and counts the rest.
func nodeList(nodes []string) string {
	const fewest, width = 3, 48
	named := min(len(nodes), fewest)
	for named < len(nodes) && len(strings.Join(nodes[:named+1], ", ")) <= width {
		named++
	}
	if more := len(nodes) - named; more > 1 {
		return fmt.Sprintf("%s and %d more", strings.Join(nodes[:named], ", "), more)
	}
	return strings.Join(nodes, ", ")
}

// counted returns "1 file" or "2 files".
func counted(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
