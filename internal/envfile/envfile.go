// Package envfile reads and edits the command-line flags in a systemd EnvironmentFile.
package envfile

import (
	"regexp"
	"slices"
	"strings"
)

// Flag is a command-line flag without its dashes. One that stands alone has the value "true".
type Flag struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// File is an environment file. Edits keep all text but that of the variables that they change.
type File struct {
	text string
	// variables hold flags, in the order in which the unit's command line names them.
	variables []string
}

// Parse never fails, as systemd skips what it cannot read.
func Parse(text string, variables []string) *File { return &File{text, variables} }

// String returns the file's text.
func (f *File) String() string { return f.text }

// statement matches a comment or an assignment. Quotes count only at the start of a value or after other quotes.
var statement = regexp.MustCompile(`(?m)^[ \t]*(?:[#;].*|(\w+)[ \t]*=((?:[ \t]*(?:"(?:[^"\\]|\\(?s:.))*"|'[^']*'))*(?:[^\\\n]|\\(?s:.))*))`)

// find returns where the value of a variable's last assignment is.
func (f *File) find(variable string) (start, end int, found bool) {
	for _, match := range statement.FindAllStringSubmatchIndex(f.text, -1) {
		if match[2] >= 0 && f.text[match[2]:match[3]] == variable {
			start, end, found = match[4], match[5], true
		}
	}
	return start, end, found
}

var (
	quotedPart   = regexp.MustCompile(`^[ \t]*(?:"((?:[^"\\]|\\(?s:.))*)"|'([^']*)')`)
	quotedEscape = strings.NewReplacer("\\\n", "", `\"`, `"`, `\\`, `\`, "\\`", "`", `\$`, `$`)
	bareEscape   = regexp.MustCompile(`\\\n|\\(.)`)
)

func (f *File) value(variable string) string {
	start, end, _ := f.find(variable)
	raw, value := f.text[start:end], ""
	for match := quotedPart.FindStringSubmatch(raw); match != nil; match = quotedPart.FindStringSubmatch(raw) {
		raw, value = raw[len(match[0]):], value+quotedEscape.Replace(match[1])+match[2]
	}
	return value + bareEscape.ReplaceAllString(strings.TrimSpace(raw), "$1")
}

// words splits a value as systemd does for $VARIABLE on a command line.
func words(value string) []string {
	var all []string
	var word []rune
	var quote rune
	inWord, escaped := false, false
	for _, r := range value + " " {
		switch {
		case escaped:
			word, escaped = append(word, r), false
		case r == '\\':
			inWord, escaped = true, true
		case r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			inWord, quote = true, r
		case quote != 0 || !strings.ContainsRune(" \t\r\n", r):
			word, inWord = append(word, r), true
		case inWord:
			all, word, inWord = append(all, string(word)), nil, false
		}
	}
	return all
}

func (f *File) flagsIn(variable string) []Flag {
	var flags []Flag
	all := words(f.value(variable))
	for i := 0; i < len(all); i++ {
		name, value, hasValue := strings.Cut(strings.TrimLeft(all[i], "-"), "=")
		if !hasValue {
			if value = "true"; i+1 < len(all) && !strings.HasPrefix(all[i+1], "-") {
				i++
				value = all[i]
			}
		}
		flags = append(flags, Flag{name, value})
	}
	return flags
}

// Flags returns the flags. Of one that several variables have, only the last variable's values count.
func (f *File) Flags() []Flag {
	var all []Flag
	for _, variable := range f.variables {
		own := f.flagsIn(variable)
		all = append(slices.DeleteFunc(all, func(flag Flag) bool { return slices.ContainsFunc(own, named(flag.Name)) }), own...)
	}
	return all
}

func named(name string) func(Flag) bool { return func(flag Flag) bool { return flag.Name == name } }

// Set gives a flag these values in the last variable that has it, or else in the variable for new ones.
// With no value it removes the flag.
func (f *File) Set(forNew, name string, values ...string) {
	var flags []Flag
	for _, value := range values {
		flags = append(flags, Flag{name, value})
	}
	for _, variable := range slices.Backward(f.variables) {
		present := f.flagsIn(variable)
		if place := slices.IndexFunc(present, named(name)); place >= 0 {
			f.assign(variable, slices.Insert(slices.DeleteFunc(present, named(name)), place, flags...))
			if len(flags) > 0 {
				return
			}
		}
	}
	if len(flags) > 0 {
		f.assign(forNew, append(f.flagsIn(forNew), flags...))
	}
}

var (
	wordEscape  = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	valueEscape = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "`", "\\`", `$`, `\$`)
)

func (f *File) assign(variable string, flags []Flag) {
	spelled := make([]string, len(flags))
	for i, flag := range flags {
		if spelled[i] = "--" + flag.Name + "=" + flag.Value; strings.ContainsAny(spelled[i], " \t\r\n\"'\\") {
			spelled[i] = `"` + wordEscape.Replace(spelled[i]) + `"`
		}
	}
	value := `"` + valueEscape.Replace(strings.Join(spelled, " ")) + `"`
	if start, end, found := f.find(variable); found {
		f.text = f.text[:start] + value + f.text[end:]
		return
	}
	if f.text != "" && !strings.HasSuffix(f.text, "\n") {
		f.text += "\n"
	}
	f.text += variable + "=" + value + "\n"
}
