package mask

import (
	"regexp"
	"strings"
)

// margin is what can come before a key: indentation, list dashes and the signs of a diff.
const margin = `^[ \t+-]*`

var (
	marginOf    = regexp.MustCompile(margin)
	secretEntry = regexp.MustCompile(margin + secretName + `:[ \t]+`)
	// The kubeadm phase of this name often leads a message.
	phaseEntry = regexp.MustCompile(margin + `bootstrap-token:`)
	// Environment variables and kubeadm's extraArgs have the name on one line and the value on another.
	secretNameEntry = regexp.MustCompile(margin + `name:[ \t]+["']?` + secretName + `["']?\s*$`)
	valueEntry      = regexp.MustCompile(margin + `value:[ \t]+`)
)

// hideYAML goes line by line, because the text may be a fragment, a diff or a log and need not parse.
func hideYAML(text string) string {
	if !strings.Contains(text, ":") {
		return text
	}
	lines := strings.Split(text, "\n")
	named := false // The last entry was the name of a secret.
	depth := -1    // Lines indented further than this continue a secret value.
	for i, line := range lines {
		indent := len(marginOf.FindString(line))
		if depth >= 0 && (indent > depth || indent == len(line)) {
			if indent < len(line) {
				lines[i] = line[:indent] + Hidden
			}
			continue
		}
		depth = -1

		key := secretEntry.FindString(line)
		if value := valueEntry.FindString(line); value == "" {
			named = secretNameEntry.MatchString(line)
		} else if named || valueBeforeName(lines[i:]) {
			key = value
		}
		if key != "" && !harmless(line[len(key):]) && !phaseEntry.MatchString(line) {
			lines[i], depth = key+Hidden, indent
		}
	}
	return strings.Join(lines, "\n")
}

// valueBeforeName reports whether the lines start with "- value: x" and go on with a secret's name.
func valueBeforeName(lines []string) bool {
	return len(lines) > 1 && strings.Contains(lines[0], "- value:") &&
		secretNameEntry.MatchString(lines[1]) && !strings.Contains(lines[1], "- name:")
}
