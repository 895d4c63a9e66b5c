// Package troubleshooting has only the tests that keep docs/troubleshooting.md in step with the code.
//
// The page quotes a message in a code span, in a table's column "It prints". A quotation is any stretch of the message,
// with … for each value. These need one of at least three words:
//
//   - every refusal, warning, wait and health check;
//   - every error of at least six words. Shorter ones, such as "read %s: %w", only pass another error on.
//
// A message is seen where its text is written into the call or the field that reports it, and not through a variable.
package troubleshooting

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/health"
)

const (
	root = "../../"
	page = "docs/troubleshooting.md"

	quotationWords = 3
	errorWords     = 6
)

var codeSpan = regexp.MustCompile("`([^`]+)`")

// column returns the code spans below a heading, in all of the page's tables.
func column(t *testing.T, heading string) (spans []string) {
	text, err := os.ReadFile(root + page)
	require.NoError(t, err)
	at := -1
	for line := range strings.Lines(string(text)) {
		switch cells := strings.Split(line, "|"); {
		case !strings.HasPrefix(line, "|"):
			at = -1
		case at < 0:
			at = slices.Index(cells, " "+heading+" ")
		default:
			for _, match := range codeSpan.FindAllStringSubmatch(cells[at], -1) {
				spans = append(spans, match[1])
			}
		}
	}
	return spans
}

func TestThePageHasEveryMessage(t *testing.T) {
	quotations := slices.DeleteFunc(column(t, "It prints"), func(quotation string) bool { return words(quotation) < quotationWords })
	for _, m := range readSource(t).messages {
		if !slices.ContainsFunc(quotations, func(quotation string) bool { return strings.Contains(m.text, quotation) }) {
			t.Errorf("%s prints %q.\nIn %s, quote three or more of those words, with … for each value, under \"It prints\". Give the cause and the remedy beside them.", m.place, m.text, page)
		}
	}
}

func TestTheCodePrintsEveryQuotation(t *testing.T) {
	texts := readSource(t).texts
	for _, quotation := range column(t, "It prints") {
		if !slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, quotation) }) {
			t.Errorf("%s quotes `%s`, which the code does not print.\nCopy the new words, with … for each value, or remove the entry.", page, quotation)
		}
	}
}

func TestThePageNamesEveryCheck(t *testing.T) {
	for heading, names := range map[string][]string{"Check": readSource(t).checks, "Health check": health.Names} {
		listed := slices.Compact(slices.Sorted(slices.Values(column(t, heading))))
		assert.ElementsMatch(t, names, listed, "list A is the code's, and list B is the column %q of %s", heading, page)
	}
}
