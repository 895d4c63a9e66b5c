package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
)

const (
	longestHostList = 6
	longestSection  = 15
	longestLine     = 300
)

// tally gathers the hosts that share a line, in the order of first appearance.
type tally struct {
	keys  []string
	hosts map[string][]string
}

// add takes an empty host for what is true of the cluster.
func (t *tally) add(host string, lines ...string) {
	if t.hosts == nil {
		t.hosts = map[string][]string{}
	}
	for _, line := range lines {
		hosts, known := t.hosts[line]
		if line == "" || slices.Contains(hosts, host) {
			continue
		}
		if t.hosts[line] = append(hosts, host); !known {
			t.keys = append(t.keys, line)
		}
	}
}

func (t *tally) lines() (lines []string) {
	for _, key := range t.keys[:min(len(t.keys), longestSection)] {
		lines = append(lines, strings.TrimPrefix(list(t.hosts[key])+": "+shorten(key, longestLine), ": "))
	}
	if more := len(t.keys) - longestSection; more > 0 {
		lines = append(lines, fmt.Sprintf("... and %d more. Use --limit to see those of fewer hosts.", more))
	}
	return lines
}

func list(names []string) string {
	if more := len(names) - longestHostList; more > 1 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:longestHostList], ", "), more)
	}
	return strings.Join(names, ", ")
}

// shorten also makes one line of a text.
func shorten(text string, longest int) string {
	letters := []rune(strings.Join(strings.Fields(text), " "))
	if len(letters) > longest {
		return string(letters[:longest]) + "..."
	}
	return string(letters)
}

func row(cells ...string) string {
	for i, cell := range cells {
		cells[i] = cmp.Or(shorten(cell, longestLine), "-")
	}
	return strings.Join(cells, "\t")
}

// table aligns the results of [row] under a header, and is empty without any.
func table(header string, rows []string) []string {
	if len(rows) == 0 {
		return nil
	}
	var text strings.Builder
	aligned := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprint(aligned, header, "\n", strings.Join(rows, "\n"))
	_ = aligned.Flush()
	return strings.Split(text.String(), "\n")
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
