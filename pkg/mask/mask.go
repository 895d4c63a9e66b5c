// Package mask hides credentials in what is about to be shown: [Value] for a setting whose name is known,
// and [Text] for messages and output, where only a credential's surroundings give it away.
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

// Text hides whatever looks like a credential. It also hides each of the secrets, such as those that [Find] returns,
// where it stands on its own: the password "prod" leaves the node prod-1 and the path /srv/prod alone.
func Text(text string, secrets ...string) string {
	for _, form := range forms(secrets) {
		text = hideWord(text, form)
	}
	for _, shape := range shapes {
		text = hide(text, shape)
	}
	return hideYAML(text)
}

// Everywhere hides these secrets and nothing else, even where one is part of a longer word.
func Everywhere(text string, secrets ...string) string {
	for _, form := range forms(secrets) {
		text = strings.ReplaceAll(text, form, Hidden)
	}
	return text
}

// forms returns the secrets both plain and as they look inside quotes.
func forms(secrets []string) []string {
	var all []string
	for _, secret := range secrets {
		if secret = strings.TrimSpace(secret); secret != "" {
			quoted := strconv.Quote(secret)
			all = append(all, secret, quoted[1:len(quoted)-1])
		}
	}
	// The longest goes first, or a secret that starts with another would show its tail.
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return slices.Compact(all)
}

var (
	nameBefore = regexp.MustCompile(`[\w/.-]$`)
	nameAfter  = regexp.MustCompile(`^(?:[\w/-]|\.\w)`)
)

func hideWord(text, word string) string {
	// Nothing this long is part of a name by chance.
	const unmistakable = 20
	pieces := strings.Split(text, word)
	var out strings.Builder
	for i, piece := range pieces[:len(pieces)-1] {
		next := pieces[i+1]
		inName := nameBefore.MatchString(piece[max(0, len(piece)-1):]) || nameAfter.MatchString(next[:min(2, len(next))])
		if inName && len(word) < unmistakable {
			out.WriteString(piece + word)
		} else {
			out.WriteString(piece + Hidden)
		}
	}
	return out.String() + pieces[len(pieces)-1]
}

const (
	// secretName matches the names of keys, flags and variables that hold a secret. The word has to
	// come last: token-auth-file, secretName and token-ttl hold none.
	secretName = `(?i:[\w.-]*(?:token|pass|password|passwd|passphrase|pwd|secret|credentials?|dsn|bgp_?peers|key[_-]?data|` +
		`(?:api|access|account|app|auth|certificate|client|encryption|license|master|private|secret|shared|signing)[_-]?key))`
	jsonString = `"((?:[^"\\]|\\.)*)"`
	// shellValue also covers a flag that is quoted as a whole, by stopping at the closing quote.
	shellValue = `(?:"([^"\n]*)"|'([^'\n]*)'|(\S*[^\s"',\]]))`
	// afterAt is a host. An image's digest is none.
	afterAt = `@(?:[^s]|s[^h]|sh[^a]|sha[^25])`
)

// In each shape, the group that took part in the match is the secret.
var shapes = slices.Concat(credentialShapes, errorShapes)

var credentialShapes = []*regexp.Regexp{
	regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(.*?)(?:-----END |\z)`),
	// The last lines of a program's output can start in the middle of a key.
	regexp.MustCompile(`(?m)^((?:[ \t+-]*[A-Za-z0-9+/=]+\r?\n)+)[ \t+-]*-----END [A-Z ]*PRIVATE KEY-----`),
	regexp.MustCompile(`(?i:certificate[ -]?key)[:=\s\\"']+([0-9a-fA-F]{32,})`),
	// A bootstrap token's shape alone proves nothing, since worker.productioneurope has it. The first half is public.
	regexp.MustCompile(`(?i:token)[:= \\"']+[a-z0-9]{6}\.([a-z0-9]{16})\b`),
	regexp.MustCompile(`\b(eyJ[\w-]+\.eyJ[\w-]+\.[\w-]+)`),
	regexp.MustCompile(`(?:\bBearer|(?i:authorization)["']?[:=] *["']?(?i:bearer|basic|token|splunk)) +([^\s"',\]]+)`),

	// A URL's user may be a token, and any part of its query may be one.
	regexp.MustCompile(`"\w+://([^"\n]*)` + afterAt),
	regexp.MustCompile(`://([^\s"]*)` + afterAt),
	regexp.MustCompile(`://[^\s"?]*\?([^\s"]*[^\s"':,.)\]])`),
	// A proxy needs no scheme.
	regexp.MustCompile(`(?i:proxy)["']?(?:=|: +)["']?([^\s"/]*(?:/[^\s"/][^\s"]*)?)` + afterAt),
	regexp.MustCompile(`(?:^|[\s"'=])([^\s"'=:/@]+:[^\s"/][^\s"]*)@[\w.-]+:\d+\b`),

	regexp.MustCompile(`(?m)^[ \t+-]*- --` + secretName + `=(.*\S)`),
	regexp.MustCompile(`--` + secretName + `=` + shellValue),
	regexp.MustCompile(`\b(?:bgp_peerpass|bgp_peers|[A-Z0-9_]*(?:TOKEN|PASS|PASSWORD|PWD|SECRET|_KEY))=` + shellValue),
	regexp.MustCompile(`"` + secretName + `"\s*:\s*` + jsonString),
	regexp.MustCompile(`"name"\s*:\s*"` + secretName + `"\s*,\s*"value"\s*:\s*` + jsonString),
	regexp.MustCompile(`\{(?:[^{}\n]*,)?\s*(?:` + secretName + `|name: ["']?` + secretName + `["']?,\s*value): +(?:` + jsonString + `|([^,}\n]+))`),
}

// errorShapes are the places where libraries quote their input. The components and kubeadm use the same libraries.
var errorShapes = []*regexp.Regexp{
	regexp.MustCompile(`unknown anchor '([^'\n]*)'|anchor '([^'\n]*)' value contains`),
	regexp.MustCompile("(?s)cannot (?:unmarshal|decode) !!\\w+ `(.*?)` (?:into|as) "),
	regexp.MustCompile(`(?:invalid map key|unsupported map key of type|invalid Yaml document separator): (.+)`),
	regexp.MustCompile(`duplicate name "[^"\n]*" in list: (.+)`),
	regexp.MustCompile(`invalid port ` + jsonString + ` after host|invalid URL escape ` + jsonString),
	regexp.MustCompile(`(?:the bootstrap token|` + secretName + `: Invalid value:) ` + jsonString),
}

func hide(text string, shape *regexp.Regexp) string {
	var out strings.Builder
	done := 0
	for _, span := range spans(text, shape) {
		out.WriteString(text[done:span[0]] + Hidden)
		done = span[1]
	}
	return out.String() + text[done:]
}

// spans returns the start and the end of each secret of one shape.
func spans(text string, shape *regexp.Regexp) (all [][]int) {
	for _, match := range shape.FindAllStringSubmatchIndex(text, -1) {
		for group := range slices.Chunk(match[2:], 2) {
			if group[0] >= 0 && !harmless(text[group[0]:group[1]]) {
				all = append(all, group)
			}
		}
	}
	return all
}

// A password may start with a slash too, so a path has to start in a directory that hosts have.
var filePath = regexp.MustCompile(`^/(?:etc|var|run|usr|opt|srv|mnt|home|root|tmp)(?:/[\w.-]+)+/?$`)

// hiddenChange is a line of a plan, whose source is worth keeping.
var hiddenChange = regexp.MustCompile(`^(?:\*+|\(unset\)) -> (?:\*+|\(unset\))(?: \[[\w ,]+\])?$`)

// harmless reports whether a value under a secret's name is a switch, only says where the secret is, or is hidden already.
func harmless(value string) bool {
	value = strings.Trim(value, `"' `)
	switch strings.ToLower(value) {
	case "", "true", "false", "null", "{}", "[]", Hidden:
		return true
	}
	return filePath.MatchString(value) || hiddenChange.MatchString(value)
}
