// Package docs tests the manual's links.
package docs

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)]*)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	// mention is how a comment or a message names a page.
	mention = regexp.MustCompile(`\bdocs/[\w/-]+\.md(#[\w-]+)?`)
)

func TestEveryLinkWorks(t *testing.T) {
	assert.Empty(t, brokenLinks(t, os.DirFS("..")))
}

func TestBrokenLinksAreFound(t *testing.T) {
	file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }
	assert.ElementsMatch(t, []string{
		"README.md: docs/gone.md does not exist",
		"README.md: docs/a.md has no heading #comment",
		"docs/a.md: docs/a.md has no heading #limits-2",
		"main.go: docs/old.md does not exist",
		"docs/alone.md: no other page links to it",
	}, brokenLinks(t, fstest.MapFS{
		"README.md":     file("[a](docs/a.md#etcds-kube_version) [b](docs/gone.md) [c](docs/a.md#comment) [d](https://example.com/x) `[e](code)`"),
		"docs/a.md":     file("# etcd's `kube_version`\n## Limits\n## Limits\n```sh\n# comment\n[f](code)\n```\n[g](#limits-1) [h](#limits-2) [i](../README.md)"),
		"docs/alone.md": file("# Alone\n[j](#alone)"),
		"main.go":       file("// See docs/a.md#limits and docs/old.md."),
	}))
}

func brokenLinks(t *testing.T, checkout fs.FS) (broken []string) {
	t.Helper()
	texts := readTexts(t, checkout)
	linked := map[string]bool{}
	for name, text := range texts {
		for _, target := range targets(name, text) {
			file, anchor, hasAnchor := strings.Cut(target, "#")
			linked[file] = linked[file] || file != name && path.Ext(name) == ".md"
			if _, err := fs.Stat(checkout, file); err != nil {
				broken = append(broken, fmt.Sprintf("%s: %s does not exist", name, file))
			} else if hasAnchor && !slices.Contains(anchors(texts[file]), anchor) {
				broken = append(broken, fmt.Sprintf("%s: %s has no heading #%s", name, file, anchor))
			}
		}
	}
	for name := range texts {
		if strings.HasPrefix(name, "docs/") && path.Ext(name) == ".md" && !linked[name] {
			broken = append(broken, name+": no other page links to it")
		}
	}
	slices.Sort(broken)
	return broken
}

// readTexts returns the pages, and the source files that may mention one.
func readTexts(t *testing.T, checkout fs.FS) map[string]string {
	t.Helper()
	texts := map[string]string{}
	require.NoError(t, fs.WalkDir(checkout, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (name == "dist" || entry.Name() == "testdata" || entry.Name()[0] == '.'):
			return fs.SkipDir
		case name == "docs/links_test.go" || !slices.Contains([]string{".md", ".go", ".py", ".yml", ".sh"}, path.Ext(name)):
			return nil
		}
		text, err := fs.ReadFile(checkout, name)
		texts[name] = string(text)
		return err
	}))
	require.Contains(t, texts, "README.md")
	return texts
}

// targets returns what a file refers to, as paths from the top of the checkout.
func targets(name, text string) (found []string) {
	if path.Ext(name) != ".md" {
		return mention.FindAllString(text, -1)
	}
	for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(text, ""), ""), -1) {
		switch target := match[1]; {
		case strings.HasPrefix(target, "#"):
			found = append(found, name+target)
		case !strings.Contains(target, "://"):
			found = append(found, path.Join(path.Dir(name), target))
		}
	}
	return found
}

// anchors returns those that GitHub makes from a page's headings.
func anchors(page string) (found []string) {
	earlier := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		anchor := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if earlier[anchor]++; earlier[anchor] > 1 {
			anchor = fmt.Sprintf("%s-%d", anchor, earlier[anchor]-1)
		}
		found = append(found, anchor)
	}
	return found
}
