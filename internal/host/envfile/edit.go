package envfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Replace puts a text in a word's place. The word must come from a variable; where the unit assigns that, the file at home takes it over.
// Like every edit, it leaves the text of all other words as it is.
func (u Unit) Replace(home string, word Word, text string) (Unit, error) {
	return u.splice(home, word.Variable, word.start, word.end, spell(text))
}

// Insert puts a text before a word.
func (u Unit) Insert(home string, word Word, text string) (Unit, error) {
	return u.splice(home, word.Variable, word.start, word.start, spell(text)+" ")
}

// Remove takes a word out, with the space that separates it from the next or the previous one.
func (u Unit) Remove(home string, word Word) (Unit, error) {
	value, _ := u.lookUp(word.Variable)
	start, end := word.start, skip(value, word.end, whitespace)
	if earlier := split(value[:start]); end == len(value) && len(earlier) > 0 {
		start, end = earlier[len(earlier)-1].end, word.end
	}
	return u.splice(home, word.Variable, start, end, "")
}

// Append adds a text after a variable's last word, which must not be open.
func (u Unit) Append(home, variable, text string) (Unit, error) {
	value, _ := u.lookUp(variable)
	if words := split(value); len(words) > 0 {
		end := words[len(words)-1].end
		return u.splice(home, variable, end, end, " "+spell(text))
	}
	return u.splice(home, variable, 0, 0, spell(text))
}

var (
	inWord         = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	inDoubleQuotes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "`", "\\`", `$`, `\$`)
	// escapes spell a part of a value, by the quote that it stands in.
	escapes = map[byte]*strings.Replacer{'"': inDoubleQuotes, '\'': strings.NewReplacer(`'`, `'"'"'`), 0: strings.NewReplacer(`\`, `\\`)}

	specifier = regexp.MustCompile(`%[A-Za-z]`)
)

func spell(word string) string {
	if word == "" || strings.ContainsAny(word, whitespace+`"'\`) {
		return `"` + inWord.Replace(word) + `"`
	}
	return word
}

// splice replaces a part of a variable's value. It takes the first way of writing that which reads back right.
func (u Unit) splice(home, variable string, start, end int, part string) (Unit, error) {
	value, _ := u.lookUp(variable)
	wanted := value[:start] + part + value[end:]
	quoted := `"` + inDoubleQuotes.Replace(wanted) + `"`
	index, present := u.assignment(variable)
	var candidates []string
	if index >= 0 {
		text := u.Files[index].Text
		// An unquoted value cannot hold a line break or begin with a quote.
		candidates = []string{present.splice(text, start, end, part), text[:present.start] + quoted + text[present.end:]}
	} else if index = slices.IndexFunc(u.Files, func(f File) bool { return f.Path == home }); index >= 0 && !specifier.MatchString(value) {
		text, line := u.Files[index].Text, variable+"="+quoted+"\n"
		if strings.Contains(text, "\r\n") {
			line = variable + "=" + quoted + "\r\n"
		}
		// The file may end in the middle of a line, or of a quote.
		candidates = []string{text + line, text + "\n" + line, line + text}
	}
	for _, text := range candidates {
		edited := u
		edited.Files = slices.Clone(u.Files)
		edited.Files[index].Text = text
		if got, _ := edited.lookUp(variable); slices.Equal(Split(got), Split(wanted)) && slices.Equal(edited.others(index, variable), u.others(index, variable)) {
			return edited, nil
		}
	}
	return u, fmt.Errorf("the unit itself sets $%s, and no EnvironmentFile can override it; move the setting into an EnvironmentFile of the unit", variable)
}

func (u Unit) others(file int, variable string) []string {
	var all []string
	for _, each := range u.parse(u.Files[file].Text) {
		if each.name != variable {
			all = append(all, each.name+"="+each.text())
		}
	}
	return all
}

// splice removes only the characters, so that the quotes and line continuations between them stay.
func (a assignment) splice(text string, start, end int, part string) string {
	if len(a.value) == 0 {
		return text
	}
	// New text follows the character before it, and otherwise takes the place of the one there.
	at, quote := a.value[max(start-1, 0)].end, a.value[max(start-1, 0)].quote
	if start < len(a.value) && !strings.HasPrefix(part, " ") {
		at, quote = a.value[start].start, a.value[start].quote
	}
	var edited strings.Builder
	edited.WriteString(text[:at] + escapes[quote].Replace(part))
	for _, c := range a.value[start:end] {
		edited.WriteString(text[at:c.start])
		at = c.end
	}
	return edited.String() + text[at:]
}
