// Package envfile works out the command line that systemd gives a service, and edits it in the service's environment files.
package envfile

import (
	"regexp"
	"slices"
	"strings"
)

const (
	newlines   = "\r\n"
	whitespace = " \t" + newlines
)

// File is an EnvironmentFile. One that does not exist has no text.
type File struct{ Path, Text string }

// Unit is what a service's command line is made from.
type Unit struct {
	// Args follow the binary in ExecStart, with their variables unexpanded.
	Args []string
	// Environment holds the unit's own variables. Files override them, and a later file an earlier one.
	Environment map[string]string
	Files       []File
	// Systemd is the release that reads the files. Zero stands for the newest.
	Systemd int
}

func (u Unit) before(release int) bool { return u.Systemd != 0 && u.Systemd < release }

// Word is one argument.
type Word struct {
	Text string
	// Variable is empty for a word of ExecStart itself. That includes one with ${NAME}, which systemd does not split.
	Variable string
	// Path is the file that assigns the variable, and is empty when the unit does.
	Path string
	// Open is true when a quote or a backslash at the word's end would take in whatever followed.
	Open bool
	// start and end are its place in the variable's value.
	start, end int
}

var reference = regexp.MustCompile(`\$\$|\$\{\w+\}`)

// Words returns the arguments.
func (u Unit) Words() []Word {
	var all []Word
	for _, arg := range u.Args {
		if name, is := strings.CutPrefix(arg, "$"); is && !strings.HasPrefix(name, "{") && !strings.HasPrefix(name, "$") {
			value, path := u.lookUp(name)
			for _, word := range split(value) {
				word.Variable, word.Path = name, path
				all = append(all, word)
			}
			continue
		}
		all = append(all, Word{Text: reference.ReplaceAllStringFunc(arg, func(match string) string {
			if match == "$$" {
				return "$"
			}
			value, _ := u.lookUp(strings.Trim(match, "${}"))
			return value
		})})
	}
	return all
}

// Split returns the words of a value, without their quotes and backslashes.
func Split(value string) []string {
	var texts []string
	for _, word := range split(value) {
		texts = append(texts, word.Text)
	}
	return texts
}

// split forgives a quote that is never closed, as systemd does.
func split(value string) []Word {
	var words []Word
	for i := skip(value, 0, whitespace); i < len(value); i = skip(value, i, whitespace) {
		word := Word{start: i}
		var text []byte
		var quote byte
		for ; i < len(value) && (quote != 0 || !among(value[i], whitespace)); i++ {
			switch c := value[i]; {
			case c == '\\' && i+1 == len(value):
				word.Open = true
			case c == '\\':
				i++
				text = append(text, value[i])
			case c == quote:
				quote = 0
			case quote == 0 && among(c, `"'`):
				quote = c
			default:
				text = append(text, c)
			}
		}
		word.Text, word.end, word.Open = string(text), i, word.Open || quote != 0
		words = append(words, word)
	}
	return words
}

func (u Unit) lookUp(name string) (value, path string) {
	if file, found := u.assignment(name); file >= 0 {
		return found.text(), u.Files[file].Path
	}
	return u.Environment[name], ""
}

// assignment returns a variable's last one with the index of its file, or -1.
func (u Unit) assignment(name string) (int, assignment) {
	for i, file := range slices.Backward(u.Files) {
		for _, each := range slices.Backward(u.parse(file.Text)) {
			if each.name == name {
				return i, each
			}
		}
	}
	return -1, assignment{}
}

// assignment is a statement of a file. start and end enclose the text of its value.
type assignment struct {
	name       string
	value      []character
	start, end int
}

// character is a byte of a value, with the text that spells it and the quote that this stands in.
type character struct {
	value, quote byte
	start, end   int
}

func (a assignment) text() string {
	text := make([]byte, len(a.value))
	for i, c := range a.value {
		text[i] = c.value
	}
	return string(text)
}

// parse never fails, as systemd skips what it cannot read. To systemd, "export A=b" assigns no A.
func (u Unit) parse(text string) []assignment {
	var all []assignment
	for i := skip(text, 0, whitespace); i < len(text); i = skip(text, i, whitespace) {
		start, comment := i, among(text[i], "#;")
		for ; i < len(text) && !among(text[i], newlines) && (comment || i == start || text[i] != '='); i++ {
			if comment && u.before(254) && text[i] == '\\' { // It continued the comment.
				i++
			}
		}
		if i < len(text) && text[i] == '=' {
			next := assignment{name: strings.TrimRight(text[start:i], whitespace), start: i + 1}
			next.value, next.end = parseValue(text, next.start, u.before(241))
			all, i = append(all, next), next.end
		}
	}
	return all
}

// parseValue reads quoted parts, which may span lines, and then the rest of the line, where quotes are plain characters.
// With escapesAll, a backslash means inside quotes what it means outside.
func parseValue(text string, i int, escapesAll bool) (value []character, end int) {
	for i = skip(text, i, " \t"); i < len(text) && among(text[i], `"'`); i = skip(text, min(i+1, len(text)), " \t") {
		quote := text[i]
		for i++; i < len(text) && text[i] != quote; i++ {
			switch {
			case quote == '\'' && !escapesAll || text[i] != '\\':
				value = append(value, character{text[i], quote, i, i + 1})
			case i+1 == len(text) || text[i+1] == '\n' || escapesAll && text[i+1] == '\r':
				i++
			case escapesAll || among(text[i+1], "\"\\`$"):
				value = append(value, character{text[i+1], quote, i, i + 2})
				i++
			default:
				value = append(value, character{'\\', quote, i, i + 1})
			}
		}
	}
	kept := len(value)
	for ; i < len(text) && !among(text[i], newlines); i++ {
		if text[i] != '\\' {
			if value = append(value, character{text[i], 0, i, i + 1}); among(text[i], whitespace) {
				continue
			}
		} else if i++; i < len(text) && !among(text[i], newlines) {
			value = append(value, character{text[i], 0, i - 1, i + 1})
		}
		kept = len(value)
	}
	return value[:kept], min(i, len(text))
}

func among(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }

func skip(text string, i int, set string) int {
	for i < len(text) && among(text[i], set) {
		i++
	}
	return i
}
