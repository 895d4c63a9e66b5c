package rollout

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// medium is where a plan is read. A screen gets long lists and values shortened, and a document gets them whole.
type medium int

const (
	onScreen medium = iota
	inDocument
)

func (m medium) list(names []string) string {
	if m == inDocument {
		return strings.Join(names, ", ")
	}
	return nodeList(names)
}

type section struct {
	title string
	items []item
}

type item struct {
	text string
	// literal has the lines that are shown as they are: changes, images and downloads.
	literal []string
	// items are the steps of a numbered part.
	items []item
}

func plain(lines []string) []item {
	var items []item
	for _, line := range lines {
		items = append(items, item{text: line})
	}
	return items
}

func (p Preview) sections(m medium) []section {
	steps := section{"Steps", p.parts(m)}
	if m == onScreen {
		steps.title += " (set refit_plan_markdown_file to get them in full)"
	}
	var drift tally
	for _, d := range p.Drift {
		drift.add(describeDrift(d, m), d.Node)
	}
	return slices.DeleteFunc([]section{
		{"Summary", plain(p.summary(m))},
		{"Refused", plain(describeFindings(causes(p.Findings), m))},
		{"Warnings", plain(describeFindings(warningsOf(p.Plan), m))},
		{"Disruption", plain(p.describeDisruption(m))},
		steps,
		{"Hooks, whose tasks are not previewed", plain(describeHooks(p.Hooks, m))},
		{"Backing out", plain(p.BackOut)},
		{"Drift", plain(drift.linesIn(m))},
		{"Drift that only Kubespray corrects", plain(p.describeDifferences(m))},
		{"Flags that no variable explains; refit_prune removes them", plain(p.Unexplained)},
		{"Left to Kubespray", plain(p.LeftToKubespray)},
	}, func(s section) bool { return len(s.items) == 0 })
}

// Lines returns the preview as text. Nodes with the same steps are listed together.
func (p Preview) Lines() []string {
	lines := []string{p.headline()}
	var add func(indent string, items []item)
	add = func(indent string, items []item) {
		for i, each := range items {
			text := each.number(i) + each.text
			lines = append(lines, indent+printable(text))
			for _, line := range each.literal {
				lines = append(lines, indent+"    "+printable(line))
			}
			add(indent+"   ", each.items)
		}
	}
	for _, s := range p.sections(onScreen) {
		lines = append(lines, "", s.title)
		add("  ", s.items)
	}
	return lines
}

func (i item) number(index int) string {
	if len(i.items) == 0 {
		return ""
	}
	return fmt.Sprintf("%d. ", index+1)
}

// printable keeps a value from starting a line of its own, or from steering the terminal.
func printable(text string) string {
	var out strings.Builder
	for _, letter := range text {
		if unicode.IsControl(letter) {
			out.WriteString(strings.Trim(strconv.QuoteRune(letter), "'"))
		} else {
			out.WriteRune(letter)
		}
	}
	return out.String()
}
