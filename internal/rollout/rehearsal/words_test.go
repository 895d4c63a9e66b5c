package rehearsal

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
)

func TestTheReasonIsFoundInEachLogFormat(t *testing.T) {
	const klog = "E0102 03:04:05.678901       1 run.go:72] "
	for output, want := range map[string]string{
		"Error: unknown flag: --x\nUsage:\n  flags":                                   "unknown flag: --x",
		klog + "an earlier error\n" + klog + `"command failed" err="bad \"x\""`:       `bad "x"`,
		klog + "\"command failed\" err=<\n\tone\n\ttwo\n >":                           "one\n\ttwo",
		klog + "it broke\nI0102 03:04:05.678901       1 run.go:1] stopping":           "it broke",
		`{"level":"info"}` + "\n" + `{"level":"fatal","error":"bad quota"}` + "\nend": "bad quota",
		"panic: no way\n\ngoroutine 1 [running]:":                                     "no way",
		"I0102 03:04:05.678901       1 run.go:1] starting":                            "",
	} {
		assert.Equal(t, want, strings.TrimSpace(lastWords(output)), output)
	}
}

func TestAReasonHoldsNoSecret(t *testing.T) {
	p := process{
		args: []string{"--admission=/etc/admission.yaml"}, env: []string{"TOKEN=from-env"},
		view: view{
			"/etc/admission.yaml": {content: []byte("kind: AdmissionConfiguration\nname: PublicPlugin\nkubeConfigFile: /etc/hook.conf\n")},
			"/etc/hook.conf":      {content: []byte("kind: Config\ntokn: short\nkey: c2VjcmV0LXNlY3JldA==\nca: /etc/ca.crt\n")},
		},
	}
	for words, want := range map[string]string{
		`unknown field "tokn" with "short"`:       `unknown field "tokn" with ********`,
		"cannot parse c2VjcmV0LXNlY3JldA== at 3":  "cannot parse ******** at 3",
		"cannot parse `c2VjcmV...`":               "cannot parse ********",
		"bad value 'from-env'":                    "bad value ********",
		`no plugin "PublicPlugin"`:                `no plugin "PublicPlugin"`,
		`cannot open "/etc/ca.crt"`:               `cannot open "/etc/ca.crt"`,
		"invalid:\n\tKey{Secret: any}":            "invalid: Key{...}",
		"bad URL https://me:word@host/path?key=1": "bad URL https://********host/path?********",
	} {
		assert.Equal(t, want, p.hideSecrets(words))
	}
}

func TestALongReasonIsCutBetweenCharacters(t *testing.T) {
	reason := process{}.hideSecrets("a" + strings.Repeat("é", maxLength))
	assert.True(t, utf8.ValidString(reason))
	assert.LessOrEqual(t, len(reason), maxLength+len("..."))
}
