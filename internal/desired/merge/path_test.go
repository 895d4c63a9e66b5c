package merge

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func tree(t *testing.T, text string) (value any) {
	t.Helper()
	require.NoError(t, yaml.Unmarshal([]byte(text), &value))
	return value
}

func TestSetChangesOnlyItsPlace(t *testing.T) {
	gate := At("args").Flag("gates").Pair("B")
	for name, c := range map[string]struct {
		path                 Path
		before, value, after string
	}{
		"missing levels are made":        {At("a.b"), "{z: 1}", "2", "{z: 1, a: {b: 2}}"},
		"a key may hold dots":            {At("a").Key("x.y"), "{}", "2", "{a: {x.y: 2}}"},
		"emptied levels go":              {At("a.b.c"), "{z: 1, a: {b: {c: 2}}}", "null", "{z: 1}"},
		"a level that was empty stays":   {At("a.b"), "{a: {}}", "null", "{a: {}}"},
		"an item keeps its position":     {At("l").Item("x").Key("v"), "{l: [{name: x, v: 1}, {name: z}]}", "2", "{l: [{name: x, v: 2}, {name: z}]}"},
		"a new item gets its name":       {At("l").Item("x").Key("v"), "{l: [{name: z}]}", "2", "{l: [{name: z}, {name: x, v: 2}]}"},
		"a member is added last":         {At("l").Member("a"), "{l: [b]}", "true", "{l: [b, a]}"},
		"every copy of a member goes":    {At("l").Member("a"), "{l: [a, b, a]}", "null", "{l: [b]}"},
		"only the first item changes":    {At("l").First().Key("v"), "{l: [{v: 1}, {v: 1}]}", "2", "{l: [{v: 2}, {v: 1}]}"},
		"a repeated flag becomes one":    {At("l").Flag("f"), "{l: [{name: f, value: a}, {name: g, value: b}, {name: f, value: c}]}", "[d]", "{l: [{name: f, value: d}, {name: g, value: b}]}"},
		"a pair keeps the others":        {gate, "{args: [{name: gates, value: 'A=1, B = 1'}, {name: gates, value: 'C=1,B=3'}]}", "'2'", "{args: [{name: gates, value: 'A=1,B=2,C=1'}]}"},
		"the last pair takes its flag":   {gate, "{args: [{name: gates, value: B=1}, {name: v, value: a}]}", "null", "{args: [{name: v, value: a}]}"},
		"the first pair brings its flag": {gate, "{}", "'2'", "{args: [{name: gates, value: B=2}]}"},
	} {
		t.Run(name, func(t *testing.T) {
			before := tree(t, c.before)
			after := c.path.Set(before, tree(t, c.value))
			assert.Equal(t, tree(t, c.after), after)
			assert.Equal(t, tree(t, c.value), c.path.Get(after))
			assert.Equal(t, tree(t, c.before), before, "the argument was modified")
		})
	}
}

func TestTheLaterPairWins(t *testing.T) {
	assert.Equal(t, map[string]any{"A": "3", "B": "x=y"}, Pairs([]any{"A=1,, B = x=y", "A=3"}))
}

func TestPathsWithOneParentDoNotShareSteps(t *testing.T) {
	parent := At("a.b.c")
	first, second := parent.Key("x"), parent.Key("y")
	assert.Equal(t, []string{"a.b.c.x", "a.b.c.y"}, []string{first.String(), second.String()})
	assert.True(t, first.Within(parent))
	assert.False(t, parent.Within(first))
	assert.False(t, At("a.bc").Within(At("a.b")))
}

func TestAPathIsSpelledUpToAnUnnamedItem(t *testing.T) {
	assert.Equal(t, "args.gates", At("args").Flag("gates").Pair("A").String())
	assert.Equal(t, "names", At("names").Member("a").String())
	assert.Equal(t, "profiles", At("profiles").First().Key("name").String())
}

func TestSameGoesByMeaning(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"'True'", "true", true}, {"60s", "1m", true}, {"'5'", "5", true}, {"'10000000000'", "10000000000", true},
		{"null", "''", true}, {"[]", "{}", true}, {"{a: ''}", "{a: null}", true},
		{"{name: a, readOnly: false}", "{name: a}", true},
		{"false", "null", false}, {"0", "null", false}, {"Webhook", "webhook", false}, {"61s", "1m", false},
		{"[a, b]", "[b, a]", false}, {"[a]", "a", false},
		{"{name: a, readOnly: true}", "{name: a}", false},
		{"{name: a, enabled: false}", "{name: a}", false},
		{"{name: a, identity: {}}", "{name: a}", false},
	} {
		assert.Equal(t, c.same, Same(tree(t, c.a), tree(t, c.b)), "%s and %s", c.a, c.b)
		assert.Equal(t, c.same, Same(tree(t, c.b), tree(t, c.a)), "%s and %s", c.b, c.a)
	}
	assert.True(t, Same(json.Number("1.50"), 1.5))
	assert.False(t, Same(json.Number("1.10"), "1.1"), "as text, such as a version, the spelling counts")
}
