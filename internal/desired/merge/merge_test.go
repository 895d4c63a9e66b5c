package merge

import (
	"encoding/json"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// stored returns a record as the next run reads it.
func stored(t *testing.T, record []Entry) (read []Entry) {
	text, err := json.Marshal(record)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &read))
	return read
}

func TestWhatAWantDoesAndLeavesBehind(t *testing.T) {
	a := At("a")
	for name, c := range map[string]struct {
		want                  Want
		adopt                 bool
		before, during, after string
	}{
		"the earlier value comes back":           {Want{Mode: Set, Default: "default"}, true, "{a: old}", "{a: new}", "{a: old}"},
		"an added value goes":                    {Want{Mode: Set}, false, "{z: 1}", "{z: 1, a: new}", "{z: 1}"},
		"an adopted value ends as the default":   {Want{Mode: Set, Default: "default"}, true, "{a: new}", "{a: new}", "{a: default}"},
		"the operator's equal value stays":       {Want{Mode: Set, Default: "default"}, false, "{a: new}", "{a: new}", "{a: new}"},
		"KeepAdopted keeps an adopted value":     {Want{Mode: Set, Undo: KeepAdopted}, true, "{a: new}", "{a: new}", "{a: new}"},
		"KeepAdopted restores a replaced value":  {Want{Mode: Set, Undo: KeepAdopted}, true, "{a: old}", "{a: new}", "{a: old}"},
		"Never takes nothing back":               {Want{Mode: Set, Undo: Never}, false, "{a: old}", "{a: new}", "{a: new}"},
		"Clear forgets the earlier value":        {Want{Mode: Set, Undo: Clear}, false, "{a: old}", "{a: new}", "{}"},
		"an implied value is not spelled out":    {Want{Mode: Set, Implied: "new"}, false, "{}", "{}", "{}"},
		"an implied value replaces another":      {Want{Mode: Set, Implied: "new"}, false, "{a: old}", "{a: new}", "{a: old}"},
		"Fill fills an empty place":              {Want{Mode: Fill}, false, "{}", "{a: new}", "{}"},
		"Fill leaves the operator's value":       {Want{Mode: Fill}, false, "{a: old}", "{a: old}", "{a: old}"},
		"the installer's fill goes with its use": {Want{Mode: Fill}, true, "{a: old}", "{a: old}", "{}"},
		"Claim adds nothing":                     {Want{Mode: Claim}, false, "{}", "{}", "{}"},
		"Remove is for good":                     {Want{Mode: Remove}, false, "{a: old}", "{}", "{}"},
	} {
		t.Run(name, func(t *testing.T) {
			c.want.Path, c.want.Value = a, "new"
			options := Options{Adopt: c.adopt}
			first := Merge(tree(t, c.before), []Want{c.want}, nil, options)
			assert.Equal(t, tree(t, c.during), first.After)
			assert.Equal(t, c.before != c.during, first.Changed())
			assert.Equal(t, tree(t, c.after), Merge(first.After, nil, stored(t, first.Record), options).After)
		})
	}
}

func TestWhichWantWins(t *testing.T) {
	set := func(path string, value any) Want { return Want{Path: At(path), Mode: Set, Value: value} }
	for name, c := range map[string]struct {
		wants []Want
		after string
	}{
		"the later of two":               {[]Want{set("a.b", "one"), set("a.b", "two")}, "{a: {b: two, c: old}}"},
		"a later whole over its part":    {[]Want{set("a.b", "one"), set("a", tree(t, "{d: two}"))}, "{a: {d: two}}"},
		"a later part within its whole":  {[]Want{set("a", tree(t, "{d: two}")), set("a.b", "one")}, "{a: {b: one, d: two}}"},
		"a value over a later default":   {[]Want{set("a.b", "one"), {Path: At("a.b"), Mode: Fill, Value: "two"}}, "{a: {b: one, c: old}}"},
		"a value over a removal outside": {[]Want{set("a.b", "one"), {Path: At("a"), Mode: Remove}}, "{a: {b: one, c: old}}"},
	} {
		assert.Equal(t, tree(t, c.after), Merge(tree(t, "{a: {c: old}}"), c.wants, nil, Options{}).After, name)
	}
}

func TestTheFirstValueComesBackAfterSeveralChanges(t *testing.T) {
	result := Result{After: tree(t, "{a: first}")}
	for _, value := range []string{"second", "third"} {
		result = Merge(result.After, []Want{{Path: At("a"), Variable: "v", Mode: Set, Value: value}}, stored(t, result.Record), Options{})
	}
	result = Merge(result.After, nil, stored(t, result.Record), Options{})
	assert.Equal(t, tree(t, "{a: first}"), result.After)
	assert.Equal(t, []Touch{{Path: At("a"), Variable: "v", Mode: Set, Deleted: true}}, result.Touches)
}

func TestAnEntryStaysUntilTheDocumentShowsItTakenBack(t *testing.T) {
	record := []Entry{{Path: At("a"), Variable: "v", Restore: "old"}}
	ended := Merge(tree(t, "{a: new}"), nil, record, Options{})
	assert.Equal(t, record, ended.Record)
	assert.Empty(t, Merge(ended.After, nil, ended.Record, Options{}).Record)

	held := Merge(tree(t, "{a: new}"), nil, record, Options{Hold: true})
	assert.False(t, held.Changed())
	assert.Equal(t, record, held.Record)
}

func TestAClaimRefillsThePlaceOfAValueThatEnded(t *testing.T) {
	result := Merge(tree(t, "{a: own}"), []Want{{Path: At("a"), Mode: Claim, Value: "default"}}, []Entry{{Path: At("a")}}, Options{})
	assert.Equal(t, tree(t, "{a: default}"), result.After)
}

func TestAFlagThatTheInstallerWroteTwiceEndsAsItsBuiltInValue(t *testing.T) {
	flag, options := At("args").Flag("f"), Options{Adopt: true}
	first := Merge(flag.Set(nil, []any{"built-in", "own"}), []Want{{Path: flag, Mode: Set, Value: []any{"own"}}}, nil, options)
	assert.Equal(t, []any{"built-in"}, flag.Get(Merge(first.After, nil, stored(t, first.Record), options).After))
}

func TestAnotherSpellingIsNoChange(t *testing.T) {
	present := tree(t, "{a: 60s, b: 'True'}")
	result := Merge(present, []Want{{Path: At("a"), Mode: Set, Value: "1m"}, {Path: At("b"), Mode: Set, Value: true}}, nil, Options{})
	assert.Equal(t, present, result.After)
}

func TestAnEmptyFileIsStillRemoved(t *testing.T) {
	result := Merge("", []Want{{Path: At(""), Mode: Remove}}, nil, Options{})
	assert.Nil(t, result.After)
	assert.True(t, result.Changed())
}

// Each history changes its wants several times, and some of its runs die between storing the record and the document.
func TestRandomHistoriesSettleAndCanBeTakenBack(t *testing.T) {
	places := []Path{At("a"), At("b.c"), At("b.d"), At("l").Item("x").Key("v"), At("args").Flag("gates").Pair("A"), At("args").Flag("gates").Pair("B")}
	values := []any{"one", "two", "three"}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		original := tree(t, "{untouched: here}")
		for _, place := range places {
			if random.IntN(2) == 0 {
				original = place.Set(original, values[random.IntN(len(values))])
			}
		}
		document, record := original, []Entry(nil)
		for range 5 {
			var wants []Want
			for _, i := range random.Perm(len(places))[:random.IntN(len(places))] {
				wants = append(wants, Want{Path: places[i], Mode: []Mode{Set, Set, Fill}[random.IntN(3)], Value: values[random.IntN(len(values))]})
			}
			result := Merge(document, wants, record, Options{})
			for _, want := range wants {
				if want.Mode == Set {
					require.Equal(t, want.Value, want.Path.Get(result.After), "seed %d", seed)
				}
			}
			record = stored(t, result.Record)
			require.False(t, Merge(result.After, wants, record, Options{}).Changed(), "seed %d", seed)
			if random.IntN(4) > 0 {
				document = result.After
			}
		}
		document = Merge(document, nil, record, Options{}).After
		for _, place := range append(places, At("untouched")) {
			require.Equal(t, place.Get(original), place.Get(document), "seed %d, %v", seed, place)
		}
	}
}
