package troubleshooting

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// value stands for whatever a message gets at run time.
const value = "…"

var (
	word = regexp.MustCompile(`[A-Za-z][\w'./-]*`)
	verb = regexp.MustCompile(`%[-+#\d.\[\]]*[a-zA-Z]`)
	// scriptValue matches a value in Jinja, Python and the shell, and scriptFailure the message of a failure in the last two.
	scriptValue   = regexp.MustCompile(`\{\{ [^'"\n]*? \}\}|\{[\w(',][^{}"\n]*\}|\$\w+`)
	scriptFailure = regexp.MustCompile(`(?:\braise \w+\(\s*|"stop": |\bfail )f?"([^"\n]+)`)
	// forTests matches what the product does not contain.
	forTests = regexp.MustCompile(`_test\.go$|test/|testdata/|__pycache__/`)
	// announces matches the functions that report a finding, a problem or a warning, or that wait. So does any that is given a check.
	announces = regexp.MustCompile(`(^|\.)(refuse|[wW]arn|tell|problem)$|^await\.(Until|Every)$`)
	check     = regexp.MustCompile(`^plan\.\w+Check$`)
)

func words(text string) int { return len(word.FindAllString(text, -1)) }

type message struct{ place, text string }

type source struct {
	// messages need an entry, texts are all that an entry may quote, and checks are the values of the type plan.Check.
	messages      []message
	texts, checks []string
	files         *token.FileSet
}

func readSource(t *testing.T) *source {
	s, tree := &source{files: token.NewFileSet()}, os.DirFS(root)
	for _, dir := range []string{"internal", "modules", "pkg", "playbooks", "plugins", "roles"} {
		require.NoError(t, fs.WalkDir(tree, dir, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || forTests.MatchString(name) {
				return err
			}
			content, err := fs.ReadFile(tree, name)
			switch path.Ext(name) {
			case ".go":
				s.addGo(t, name, string(content))
			case ".py", ".sh", ".yml":
				s.addScript(name, string(content))
			}
			return err
		}))
	}
	return s
}

func (s *source) require(place, text string, least int) {
	if words(text) >= least {
		s.messages = append(s.messages, message{place, text})
	}
}

func (s *source) addScript(name, content string) {
	content = scriptValue.ReplaceAllString(content, value)
	s.texts = append(s.texts, content)
	for _, match := range scriptFailure.FindAllStringSubmatch(content, -1) {
		s.require(name, match[1], errorWords)
	}
}

func (s *source) addGo(t *testing.T, name, content string) {
	file, err := parser.ParseFile(s.files, name, content, parser.SkipObjectResolution)
	require.NoError(t, err)
	need := func(e ast.Expr, least int) {
		s.require(fmt.Sprintf("%s:%d", name, s.files.Position(e.Pos()).Line), spell(e), least)
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.BasicLit, *ast.BinaryExpr:
			s.texts = append(s.texts, spell(n.(ast.Expr)))
		case *ast.ValueSpec:
			if n.Type != nil && types.ExprString(n.Type) == "Check" && len(n.Values) == 1 {
				s.checks = append(s.checks, spell(n.Values[0]))
			}
		case *ast.KeyValueExpr:
			if key := types.ExprString(n.Key); key == "Message" || key == "What" {
				need(n.Value, quotationWords)
			}
		case *ast.AssignStmt:
			for i, e := range n.Rhs {
				if target := types.ExprString(n.Lhs[i]); strings.HasSuffix(target, ".Stop") || strings.HasSuffix(target, ".Message") {
					need(e, quotationWords)
				}
			}
		case *ast.CallExpr:
			switch function := types.ExprString(n.Fun); {
			case function == "errors.New" || function == "fmt.Errorf":
				need(n.Args[0], errorWords)
			case announces.MatchString(function) || slices.ContainsFunc(n.Args, func(e ast.Expr) bool { return check.MatchString(types.ExprString(e)) }):
				for _, argument := range n.Args {
					need(argument, quotationWords)
				}
			}
		}
		return true
	})
}

// spell returns the text of an expression, as far as the expression itself shows it.
func spell(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.BasicLit:
		if text, err := strconv.Unquote(e.Value); err == nil {
			parts := strings.Split(text, "%%")
			for i := range parts {
				parts[i] = verb.ReplaceAllString(parts[i], value)
			}
			return strings.Join(parts, "%")
		}
	case *ast.BinaryExpr:
		if e.Op == token.ADD {
			return spell(e.X) + spell(e.Y)
		}
	case *ast.CallExpr:
		if types.ExprString(e.Fun) == "fmt.Sprintf" {
			return spell(e.Args[0])
		}
	}
	return value
}

func TestWhichStringsCount(t *testing.T) {
	s := &source{files: token.NewFileSet()}
	s.addGo(t, "a.go", `package a
func f() {
	fmt.Errorf("read the file %s: %w", path, err)
	fmt.Errorf("%[1]q must be a share of at most 100%%, not %.9s", name, text)
	found.add(true, plan.DiskCheck, node, "%s has no room", dir)
	await.Until(ctx, limit, "node "+name+" to drain", nil)
	_ = plan.Finding{Message: fmt.Sprintf("%s is not read", name)}
	log("this is no failure, however long it is")
}`)
	s.addScript("a.py", `raise AnsibleError(f"the inventory has no such group as {group}.")`)
	assert.Equal(t, []message{
		{"a.go:4", "… must be a share of at most 100%, not …"},
		{"a.go:5", "… has no room"},
		{"a.go:6", "node … to drain"},
		{"a.go:7", "… is not read"},
		{"a.py", "the inventory has no such group as …."},
	}, s.messages)
}
