package envfile

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const text = `# ARGS="--not=this"
LEVEL='--v=2'
ARGS="--a=1 \
--b two --alone \
 "
PATH=/bin
`

var variables = []string{"LEVEL", "ARGS", "EXTRA"}

func TestFlags(t *testing.T) {
	want := []Flag{{"v", "2"}, {"a", "1"}, {"b", "two"}, {"alone", "true"}}
	assert.Equal(t, want, Parse(text, variables).Flags())
	assert.Equal(t, want, Parse(strings.NewReplacer("'\n", "'\r\n", "\"\n", "\"\r\n").Replace(text), variables).Flags())
	assert.Equal(t, []Flag{{"v", "4"}}, Parse("LEVEL=--v=2\nEXTRA=--v=4", variables).Flags())
}

func TestSetTouchesOnlyItsVariable(t *testing.T) {
	file := Parse(text, variables)
	file.Set("EXTRA", "v", "5")
	assert.Equal(t, strings.Replace(text, `'--v=2'`, `"--v=5"`, 1), file.String())
	file.Set("EXTRA", "new", "x", "y")
	file.Set("EXTRA", "b")
	assert.Equal(t, "# ARGS=\"--not=this\"\nLEVEL=\"--v=5\"\nARGS=\"--a=1 --alone=true\"\nPATH=/bin\nEXTRA=\"--new=x --new=y\"\n", file.String())
}

func TestValuesStayText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pieces := []string{`"`, `'`, `\`, "\n", " ", "$(x)", "${y}", "`", "{{ z }}", "#", "\nPATH=/evil\n", "é", "a", "="}
	for range 1000 {
		var value string
		for range random.IntN(8) {
			value += pieces[random.IntN(len(pieces))]
		}
		file := Parse(text, variables)
		file.Set("ARGS", "a", value)
		again := Parse(file.String(), variables)
		require.Equal(t, []Flag{{"v", "2"}, {"a", value}, {"b", "two"}, {"alone", "true"}}, again.Flags(), file.String())
		require.Equal(t, "/bin", again.value("PATH"))
	}
}
