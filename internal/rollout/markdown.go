package rollout

import (
	"cmp"
	"regexp"
	"strings"
)

// Markdown returns the preview as a document for a change ticket, with nothing shortened. Values stay text.
func (p Preview) Markdown() string {
	lines := []string{"# " + asProse(p.headline()), ""}
	add := func(items []item) {
		for _, each := range items {
			lines = append(lines, "- "+asProse(each.text))
			lines = append(lines, fenced(each.literal)...)
		}
	}
	add(plain([]string{
		"Cluster: " + p.Cluster,
		"Planned: " + p.Date.UTC().Format("2006-01-02 15:04 MST") + ", by " + strings.TrimSpace("kuberefit "+p.Kuberefit),
	}))
	for _, s := range p.sections(inDocument) {
		lines = append(lines, "", "## "+asProse(s.title))
		if len(s.items[0].items) == 0 {
			lines = append(lines, "")
			add(s.items)
			continue
		}
		for i, part := range s.items {
			// A heading has no room for hundreds of nodes.
			title, nodes, _ := strings.Cut(part.text, ": ")
			if lines = append(lines, "", "### "+part.number(i)+asProse(title), ""); nodes != "" {
				lines = append(lines, "On "+asProse(nodes)+".", "")
			}
			add(part.items)
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

// An underscore within a word, and brackets that no address follows, mean nothing to Markdown. They stay, so that the source reads well too.
var markup = regexp.MustCompile("[[:alnum:]](?:_+[[:alnum:]]+)+|(\\][(\\[:]|[\\\\`*_<&~$]|^[-+#>])")

func asProse(text string) string {
	return markup.ReplaceAllStringFunc(printable(text), func(found string) string {
		switch {
		case len(found) == 1:
			return `\` + found
		case found[0] == ']':
			return `\]\` + found[1:]
		}
		return found
	})
}

var backticks = regexp.MustCompile("`{3,}")

// fenced returns a block within a list item. Its fence is longer than any in the lines, so none of them can close it.
func fenced(lines []string) []string {
	if len(lines) == 0 {
		return nil
	}
	var fence string
	block := make([]string, len(lines))
	for i, line := range lines {
		block[i] = "  " + printable(line)
		for _, run := range backticks.FindAllString(line, -1) {
			fence = max(fence, run+"`")
		}
	}
	fence = "  " + cmp.Or(fence, "```")
	return append(append([]string{fence + "text"}, block...), fence)
}
