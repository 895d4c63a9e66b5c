package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the module reference from plugins/modules")

func TestModuleReferenceMatchesAnsibleDoc(t *testing.T) {
	const path, marker = "../docs/reference/modules.md", "<!-- The rest is generated from plugins/modules/*.yml: go test ./modules -update -->\n"
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	written, _, found := strings.Cut(string(page), marker)
	require.True(t, found, "the page lacks %s", marker)

	index, sections := "\n## List of modules\n\n| Module | Use it to |\n|---|---|\n", ""
	for _, name := range slices.Sorted(maps.Keys(documentedOptions)) {
		var doc moduleDoc
		readCollectionYAML(t, "plugins/modules/"+name+".yml", &doc)
		index += fmt.Sprintf("| [`%s`](#%[1]s) | %s |\n", name, doc.Documentation.Short)
		sections += "\n## " + name + "\n" + doc.markdown()
	}
	want := written + marker + index + sections
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
		return
	}
	assert.Equal(t, want, string(page), "run: go test ./modules -update")
}

type moduleDoc struct {
	Documentation struct {
		Short              string `json:"short_description"`
		Description, Notes []string
		Options            map[string]optionDoc
		Attributes         struct {
			Check optionDoc `json:"check_mode"`
			Diff  optionDoc `json:"diff_mode"`
		}
	}
	Examples string
	Return   map[string]returnDoc
}

type returnDoc struct {
	Description any
	Type        string
	Contains    map[string]returnDoc
}

func (m moduleDoc) markdown() string {
	var text strings.Builder
	doc := m.Documentation
	for _, paragraph := range slices.Concat(doc.Description, doc.Notes) {
		fmt.Fprintf(&text, "\n%s\n", prose(paragraph))
	}
	fmt.Fprintf(&text, "\n- With `--check`: %s\n- With `--diff`: %s\n", prose(doc.Attributes.Check.Description), prose(doc.Attributes.Diff.Description))
	fmt.Fprintf(&text, "\n```yaml\n%s```\n\n| Option | Type | Default | Meaning |\n|---|---|---|---|\n", m.Examples)
	for _, name := range slices.Sorted(maps.Keys(doc.Options)) {
		option, def := doc.Options[name], ""
		if option.Required {
			def = "required"
		} else if option.Default != nil {
			def = fmt.Sprintf("`%v`", option.Default)
		}
		if len(option.Choices) > 0 {
			option.Type = "one of `" + strings.Join(option.Choices, "`, `") + "`"
		}
		fmt.Fprintf(&text, "| `%s` | %s | %s | %s |\n", name, option.Type, def, prose(option.Description))
	}
	return text.String() + "\n| Returned value | Type | Meaning |\n|---|---|---|\n" + returnRows("", m.Return)
}

func returnRows(prefix string, values map[string]returnDoc) (rows string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := values[name]
		rows += fmt.Sprintf("| `%s` | %s | %s |\n", prefix+name, value.Type, prose(value.Description)) + returnRows(prefix+name+".", value.Contains)
	}
	return rows
}

var ansibleMarkup = regexp.MustCompile(`\b(?:C|O|V|M|RV)\(([^)]*)\)`)

// prose turns a description, which is a string or a list of them, into one line of Markdown.
func prose(description any) string {
	parts, isList := description.([]any)
	if !isList {
		parts = []any{description}
	}
	return ansibleMarkup.ReplaceAllString(strings.TrimSpace(fmt.Sprintln(parts...)), "`$1`")
}
