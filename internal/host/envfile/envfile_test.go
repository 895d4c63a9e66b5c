package envfile

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func unit(text string) Unit {
	return Unit{Args: []string{"$A", "$B"}, Files: []File{{"/env", text}}}
}

func texts(u Unit) []string {
	all := []string{}
	for _, word := range u.Words() {
		all = append(all, word.Text)
	}
	return all
}

func TestWords(t *testing.T) {
	for text, want := range map[string][]string{
		"A=\"--a=1 \\\n--b -1 \\\n \"\nB='--c'": {"--a=1", "--b", "-1", "--c"},
		"A=\"--a\"\r\nB=--b \r\n":               {"--a", "--b"},
		"A=\"--a \\\r\n--b\"\r\n":               {"--a", "\r", "--b"},
		"A=\"--a=it's --b\"\nB=--c":             {"--a=its --b", "--c"},
		"A=--a='x y' --b=\"\"":                  {"--a=x y", "--b="},
		"A=--old\n A = --new\n#A=--no\n;A=--no": {"--new"},
		"export A=--a\nB=--b":                   {"--b"},
		"\ufeffA=--a\nB=--b":                    {"--b"},
		"A=--a # not a comment":                 {"--a", "#", "not", "a", "comment"},
		"A=\"--a=\\$B ${B}\"":                   {"--a=$B", "${B}"},
		"A=\"never closed\nB=--b":               {"never", "closed", "B=--b"},
	} {
		assert.Equal(t, want, texts(unit(text)), "%q", text)
	}
}

func TestPrecedence(t *testing.T) {
	u := Unit{
		Args:        []string{"--ip=${IP}", "${WHOLE}", "$OWN", "$A", "$UNSET", "$$A"},
		Environment: map[string]string{"A": "--unit", "OWN": "--own"},
		Files:       []File{{"/first", "A=--first\nIP=10.0.0.1\nWHOLE=--x=a b"}, {"/second", "A=--second"}, {"/absent", ""}},
	}
	assert.Equal(t, []string{"--ip=10.0.0.1", "--x=a b", "--own", "--second", "$A"}, texts(u))

	edited, err := u.Append("/absent", "A", "--more")
	require.NoError(t, err)
	edited, err = edited.Append("/absent", "OWN", "--too")
	require.NoError(t, err)
	assert.Equal(t, []File{u.Files[0], {"/second", "A=--second --more"}, {"/absent", "OWN=\"--own --too\"\n"}}, edited.Files)

	u.Environment["OWN"] = "--hostname-override=%H"
	_, err = u.Append("/absent", "OWN", "--too")
	assert.ErrorContains(t, err, "the unit itself sets $OWN")
}

func TestOlderSystemd(t *testing.T) {
	u := unit("# old \\\nA=--a\n")
	assert.Equal(t, []string{"--a"}, texts(u))
	u.Systemd = 253
	assert.Empty(t, texts(u))

	u = unit("A=\"--a \\\r\n--b\"\r\n")
	u.Systemd = 239
	assert.Equal(t, []string{"--a", "--b"}, texts(u))
}

func TestEditsKeepTheRestOfTheText(t *testing.T) {
	const text = "# it's\r\nA=\"--a=1 \\\n--b  two \\\n'--c=x y' \\\n \"\r\nPATH=/bin"
	u := unit(text)
	check := func(old, replacement string) func(Unit, error) {
		return func(edited Unit, err error) {
			require.NoError(t, err)
			assert.Equal(t, strings.Replace(text, old, replacement, 1), edited.Files[0].Text)
		}
	}
	check("two", "2")(u.Replace("/env", u.Words()[2], "2"))
	check("--a=1 ", "")(u.Remove("/env", u.Words()[0]))
	check("--b ", "--n --b ")(u.Insert("/env", u.Words()[1], "--n"))
	check("y'", `y' \"--n=\$ \\\"\"`)(u.Append("/env", "A", `--n=$ "`))
	check("/bin", "/bin\nB=\"--n\"\r\n")(u.Append("/env", "B", "--n"))
}

var pieces = []string{`"`, `"`, `'`, `\`, "\\\n", "\n", "\r\n", " ", " ", "\t", "$x", "${B}", "`", "#", "é", "--a", "-1", "=", "\nA=", "\nB=", "\nC=", "\nexport A="}

func randomText(random *rand.Rand, most int) string {
	var text string
	for range random.IntN(most) {
		text += pieces[random.IntN(len(pieces))]
	}
	return text
}

// randomEdit returns an edited unit, and the arguments that it must give.
func randomEdit(t *testing.T, random *rand.Rand, u Unit) (edited Unit, want []string) {
	words, text := u.Words(), randomText(random, 5)
	want = texts(u)
	var err error
	switch i, choice := random.IntN(len(words)+1), random.IntN(3); {
	case i == len(words) && (i == 0 || !words[i-1].Open):
		edited, err = u.Append("/env", "B", text)
		want = append(want, text)
	case i == len(words):
		edited = u
	case choice == 0:
		edited, err = u.Remove("/env", words[i])
		want = slices.Delete(want, i, i+1)
	case choice == 1:
		edited, err = u.Insert("/env", words[i], text)
		want = slices.Insert(want, i, text)
	default:
		edited, err = u.Replace("/env", words[i], text)
		want[i] = text
	}
	require.NoError(t, err, "%q", u.Files[0].Text)
	return edited, want
}

func TestAnEditChangesOneWord(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		u := unit("A=" + randomText(random, 20))
		u.Systemd = []int{239, 252, 257}[random.IntN(3)]
		edited, want := randomEdit(t, random, u)
		require.Equal(t, want, texts(edited), "%q to %q", u.Files[0].Text, edited.Files[0].Text)
		before, _ := u.lookUp("C")
		after, _ := edited.lookUp("C")
		require.Equal(t, before, after)
	}
}

// TestAsSystemd starts a service, so it runs only where the end-to-end tests put it: on a lab node, with systemd 252.
func TestAsSystemd(t *testing.T) {
	if os.Getenv("KUBEREFIT_ON_LAB_NODE") == "" {
		t.Skip("needs a systemd of its own")
	}
	random, path := rand.New(rand.NewPCG(2, 2)), filepath.Join(t.TempDir(), "env")
	for i := range 300 {
		u := unit("A=" + randomText(random, 20))
		u.Systemd, u.Args = 252, []string{"$A", "[${C}]", "$B"}
		if i%2 == 0 {
			edited, _ := randomEdit(t, random, Unit{Args: unit("").Args, Files: u.Files, Systemd: 252})
			u.Files = edited.Files
		}
		require.NoError(t, os.WriteFile(path, []byte(u.Files[0].Text), 0o600))
		service := "[Service]\nType=oneshot\nEnvironmentFile=" + path + "\nStandardOutput=truncate:" + path + ".out\nExecStart=/usr/bin/printf %%s| " + strings.Join(u.Args, " ") + "\n"
		if i == 0 {
			require.NoError(t, os.WriteFile("/run/systemd/system/envfile-test.service", []byte("[Unit]\nStartLimitIntervalSec=0\n"+service), 0o644))
		}
		output, err := exec.CommandContext(t.Context(), "systemctl", "start", "envfile-test").CombinedOutput()
		require.NoError(t, err, "%s", output)
		printed, err := os.ReadFile(path + ".out")
		require.NoError(t, err)
		assert.Equal(t, string(printed), strings.Join(texts(u), "|")+"|", "%q", u.Files[0].Text)
	}
}
