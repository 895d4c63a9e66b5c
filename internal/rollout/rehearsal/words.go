package rehearsal

import (
	"bytes"
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	hidden    = "********"
	maxLength = 600
)

var (
	// lastLine matches how a component's reason begins, in each of the log formats.
	lastLine = regexp.MustCompile(`(?m)^(?:Error: |error: |panic: |[EF]\d{4} [^\]\n]*\] |\{.*"(?:err|error)":)`)
	// afterReason matches how whatever follows the reason begins.
	afterReason = regexp.MustCompile(`(?m)^(?:[IW]\d{4} |goroutine \d|Usage:)`)
	errField    = regexp.MustCompile(`(?s)err=(?:("(?:[^"\\]|\\.)*")|<(.*)\n >)`)
)

// lastWords finds the reason in the output of a component that has failed.
func lastWords(output string) string {
	starts := lastLine.FindAllStringIndex(output, -1)
	if starts == nil {
		return ""
	}
	start := starts[len(starts)-1]
	var record struct{ Err, Error string }
	if json.NewDecoder(strings.NewReader(output[start[0]:])).Decode(&record) == nil {
		return record.Err + record.Error
	}
	words := afterReason.Split(output[start[1]:], 2)[0]
	if match := errField.FindStringSubmatch(words); match != nil {
		unquoted, _ := strconv.Unquote(match[1])
		return unquoted + match[2]
	}
	return words
}

var (
	dump       = regexp.MustCompile(`(?s)\{.*\}|map\[[^\]]*:.*\]`)
	quotation  = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\B'[^']*'\B|` + "`[^`]*`")
	longWord   = regexp.MustCompile(`[\w+/=-]{12,}`)
	fieldName  = regexp.MustCompile(`^[a-zA-Z-]+$`)
	urlSecrets = regexp.MustCompile(`(://)[^/\s]*@|(\?)[^\s"]+`)
	// public matches the files that hold no credential.
	public = regexp.MustCompile(`(?m)^kind: (?:Policy|Configuration|(?:Admission|PodSecurity|ResourceQuota|Authentication|Authorization|Tracing|KubeProxy|KubeScheduler)Configuration)\s*$|^-----BEGIN CERTIFICATE-----`)
	// secretField finds one in a file that would otherwise count as public.
	secretField = regexp.MustCompile(`PRIVATE KEY|keyData`)
)

// hideSecrets makes one short line of a component's reason. Components print whole structures, and quote what they
// cannot parse, so no structure is kept, and nothing that was taken from a file that may hold a credential.
func (p process) hideSecrets(words string) string {
	private := p.privateTexts()
	isPrivate := func(text string) bool {
		if text == "" || strings.HasPrefix(text, "/") && text == strings.ToLower(text) { // A path.
			return false
		}
		return slices.ContainsFunc(private, func(content []byte) bool {
			isName := bytes.Contains(content, []byte(text+": ")) || bytes.Contains(content, []byte(text+":\n")) || bytes.Contains(content, []byte("kind: "+text))
			return bytes.Contains(content, []byte(text)) && (!isName || !fieldName.MatchString(text))
		})
	}
	words = dump.ReplaceAllString(words, "{...}")
	words = quotation.ReplaceAllStringFunc(words, func(quoted string) string {
		text, err := strconv.Unquote(quoted)
		if err != nil {
			text = quoted[1 : len(quoted)-1]
		}
		if isPrivate(strings.TrimSuffix(text, "...")) || isPrivate(strings.TrimPrefix(text, "!")) {
			return hidden
		}
		return quoted
	})
	words = longWord.ReplaceAllStringFunc(words, func(word string) string {
		if isPrivate(word) {
			return hidden
		}
		return word
	})
	words = strings.Join(strings.Fields(urlSecrets.ReplaceAllString(words, "$1$2"+hidden)), " ")
	if len(words) > maxLength {
		words = strings.ToValidUTF8(words[:maxLength], "") + "..."
	}
	return words
}

// privateTexts returns the environment and the files that may hold a credential, of those that the flags lead to.
func (p process) privateTexts() [][]byte {
	private := [][]byte{[]byte(strings.Join(p.env, "\n"))}
	unread := maps.Clone(p.view)
	for texts := []string{strings.Join(p.args, " ")}; len(texts) > 0; texts = texts[1:] {
		for name, file := range unread {
			if !strings.Contains(texts[0], path.Base(name)) {
				continue
			}
			delete(unread, name)
			texts = append(texts, file.link+string(file.content))
			if !public.Match(file.content) || secretField.Match(file.content) {
				private = append(private, file.content)
			}
		}
	}
	return private
}
