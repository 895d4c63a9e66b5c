// Package mask hides credentials in text that is about to be shown.
package mask

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Hidden stands in for a secret.
const Hidden = "********"

// Masker hides known values, and anything that has the shape of a credential.
type Masker struct{ literals *strings.Replacer }

// New returns a Masker that also hides these values, both plain and as they look inside quotes.
func New(secrets ...string) Masker {
	var forms []string
	for _, secret := range secrets {
		if secret = strings.TrimSpace(secret); secret != "" {
			quoted := strconv.Quote(secret)
			forms = append(forms, secret, quoted[1:len(quoted)-1])
		}
	}
	// The longest goes first, or a secret that starts with another would show its tail.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, form := range forms {
		pairs = append(pairs, form, Hidden)
	}
	return Masker{strings.NewReplacer(pairs...)}
}

// Text returns the text with its secrets replaced by [Hidden].
func (m Masker) Text(text string) string {
	text = m.literals.Replace(text)
	for _, shape := range shapes {
		text = hide(text, shape)
	}
	return hideYAML(hideBootstrapTokens(text))
}

const (
	// secretName matches the names of keys, flags and variables that hold a secret. The word has to
	// come last: token-auth-file, secretName and token-ttl hold none.
	secretName = `(?i:[\w.-]*(?:token|password|passwd|secret|secret[_-]?(?:access[_-]?)?key)|` +
		`client-key-data|certificate-?key|bgp_peerpass|bgp_peers)`
	jsonString = `"((?:[^"\\]|\\.)*)"`
	// shellValue also covers a flag that is quoted as a whole, by stopping at the closing quote.
	shellValue = `(?:"([^"\n]*)"|'([^'\n]*)'|(\S*[^\s"',\]]))`
)

// In each shape, the group that took part in the match is the secret.
var shapes = []*regexp.Regexp{
	regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(.*?)(?:-----END |\z)`),
	// The last lines of a program's output can start in the middle of a key.
	regexp.MustCompile(`(?m)^((?:[ \t+-]*[A-Za-z0-9+/=]+\r?\n)+)[ \t+-]*-----END [A-Z ]*PRIVATE KEY-----`),
	regexp.MustCompile(`(?i:certificate[ -]?key)[:=\s\\"']+([0-9a-fA-F]{32,})`),
	regexp.MustCompile(`://[^\s/:@"]*:([^\s/"]+)@`),
	regexp.MustCompile(`[?&]` + secretName + `=([^\s&"']+)`),
	regexp.MustCompile(`\b(eyJ[\w-]+\.eyJ[\w-]+\.[\w-]+)`),
	regexp.MustCompile(`(?m)^[ \t+-]*- --` + secretName + `=(.*\S)`),
	regexp.MustCompile(`--` + secretName + `=` + shellValue),
	regexp.MustCompile(`\b(?:bgp_peerpass|bgp_peers|[A-Z_]*(?:TOKEN|PASSWORD|SECRET|SECRET_ACCESS_KEY))=` + shellValue),
	regexp.MustCompile(`"` + secretName + `"\s*:\s*` + jsonString),
	regexp.MustCompile(`"name"\s*:\s*"` + secretName + `"\s*,\s*"value"\s*:\s*` + jsonString),
	regexp.MustCompile(`\{(?:[^{}\n]*,)?\s*(?:` + secretName + `|name: ["']?` + secretName + `["']?,\s*value): +(?:` + jsonString + `|([^,}\n]+))`),
}

func hide(text string, shape *regexp.Regexp) string {
	var out strings.Builder
	done := 0
	for _, match := range shape.FindAllStringSubmatchIndex(text, -1) {
		for group := range slices.Chunk(match[2:], 2) {
			if start, end := group[0], group[1]; start >= 0 && !harmless(text[start:end]) {
				out.WriteString(text[done:start] + Hidden)
				done = end
			}
		}
	}
	return out.String() + text[done:]
}

var (
	filePath = regexp.MustCompile(`^\.{0,2}(/[\w.-]+)+/?$`)
	// One base64 key in 64 starts with a slash.
	base64Key = regexp.MustCompile(`^([A-Za-z0-9/]{4}){4,}$`)
)

// harmless reports whether a value under a secret's name is a switch, or only says where the secret is.
func harmless(value string) bool {
	value = strings.Trim(value, `"' `)
	switch strings.ToLower(value) {
	case "", "true", "false", "null", "{}", "[]", Hidden:
		return true
	}
	return filePath.MatchString(value) && (value == strings.ToLower(value) || !base64Key.MatchString(value))
}

var (
	dottedWord     = regexp.MustCompile(`\w[\w-]*(?:\.[\w-]+)+`)
	bootstrapToken = regexp.MustCompile(`^([a-z0-9]{6}\.)[a-z0-9]{16}$`)
)

// hideBootstrapTokens keeps the public id of a token. It looks at whole words, to spare longer host names.
func hideBootstrapTokens(text string) string {
	return dottedWord.ReplaceAllStringFunc(text, func(word string) string {
		return bootstrapToken.ReplaceAllString(word, "${1}"+Hidden)
	})
}
