package envfile

import (
	"regexp"
	"slices"
	"strings"
)

// Variables returns what the files assign.
func (u Unit) Variables() map[string]string {
	all := map[string]string{}
	for _, file := range u.Files {
		for _, each := range u.parse(file.Text) {
			all[each.name] = each.text()
		}
	}
	return all
}

var bare = regexp.MustCompile(`^[\w@%+=:,./\[\]-]+$`)

// Set gives a variable a value where it is assigned last, or at the end of the first file.
func (u Unit) Set(name, value string) Unit {
	if !bare.MatchString(value) {
		value = `"` + inDoubleQuotes.Replace(value) + `"`
	}
	u.Files = slices.Clone(u.Files)
	if index, present := u.assignment(name); index >= 0 {
		text := u.Files[index].Text
		u.Files[index].Text = text[:present.start] + value + text[present.end:]
		return u
	}
	text, newline := u.Files[0].Text, "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += newline
	}
	u.Files[0].Text = text + name + "=" + value + newline
	return u
}

// Unset removes each line that assigns a variable.
func (u Unit) Unset(name string) Unit {
	u.Files = slices.Clone(u.Files)
	for index, present := u.assignment(name); index >= 0; index, present = u.assignment(name) {
		text := u.Files[index].Text
		_, rest, _ := strings.Cut(text[present.end:], "\n")
		u.Files[index].Text = text[:strings.LastIndexByte(text[:present.start], '\n')+1] + rest
	}
	return u
}
