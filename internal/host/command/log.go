package command

import (
	"regexp"
	"slices"
	"strings"
)

// causes match the line of a log that says why its process failed, the surest first.
var causes = []*regexp.Regexp{
	// These are followed by a vaguer verdict: a panic, kubeadm's checks, apt's dependencies and dpkg's failures.
	regexp.MustCompile(`^panic: |^\s*\[ERROR |\bDepends: |^dpkg: error`),
	regexp.MustCompile(`^(?:[Ee]rror|E): |^error execution phase |^F\d{4} |command failed|"(?:fatal|panic)"|level=fatal`),
	regexp.MustCompile(`^E\d{4} |(?i:level=error|"level":"error"|invalid|failed)`),
}

// Evidence quotes at most so many lines of a log. The one that gives the cause comes first, and the others follow in their order.
func Evidence(log string, lines int) string {
	all := strings.Split(strings.TrimSpace(log), "\n")
	// kubeadm ends every failure with this.
	all = slices.DeleteFunc(all, func(line string) bool { return strings.HasPrefix(line, "To see the stack trace of this error") })
	if len(all) == 0 {
		return ""
	}
	at := cause(all)
	end := len(all)
	if at < end-lines { // A stack or a usage text has followed it.
		end = at + 1
	}
	return strings.Join(slices.Concat([]string{strings.TrimSpace(all[at])}, all[max(0, end-lines):at], all[at+1:end]), "\n")
}

func cause(lines []string) int {
	for _, pattern := range causes {
		for i, line := range slices.Backward(lines) {
			if pattern.MatchString(line) {
				return i
			}
		}
	}
	return len(lines) - 1
}

// Tail returns the last lines of a text.
func Tail(text string, lines int) string {
	all := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}
