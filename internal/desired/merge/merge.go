// Package merge lays wanted values over a document and takes back those that are no longer wanted:
// a three-way merge of the document, the wants, and the record of earlier wants. It does no I/O.
package merge

import (
	"cmp"
	"slices"
)

// Mode is how strongly a value is wanted.
type Mode int

// The modes, in the order in which they are applied.
const (
	// Remove empties the place, unless another want concerns it. It is not recorded.
	Remove Mode = iota
	// Fill is a default that a feature brings. It never replaces a value.
	Fill
	// Claim is a Fill for a feature that is on already. It only fills a place that taking back a Set has emptied.
	Claim
	// Set replaces the value. Of two for one place, the later wins.
	Set
)

// Undo says what happens when a want ends.
type Undo int

const (
	// Restore puts back the earlier value, or the default if the place had the wanted value from the start.
	Restore Undo = iota
	// KeepAdopted is Restore for a place whose default is not known: a value that was there from the start stays.
	KeepAdopted
	// Never leaves the value for good.
	Never
	// Clear empties the place, whatever it held before.
	Clear
)

// Want is one variable's wish for one place.
type Want struct {
	Path     Path
	Variable string
	Value    any
	Mode     Mode
	Undo     Undo
	// Default is what the installer writes without the variable.
	Default any
	// Implied is what an absent value means. It is not spelled out.
	Implied any
}

// Entry records a place that a variable has. It is a stored format.
type Entry struct {
	Path     Path   `json:"path"`
	Variable string `json:"variable"`
	// Filled is true for a default that a feature brought.
	Filled bool `json:"filled,omitempty"`
	// Restore is the value for when the variable is gone, unless Keep is true.
	Restore any  `json:"restore,omitempty"`
	Keep    bool `json:"keep,omitempty"`
}

// Options are the circumstances of a merge.
type Options struct {
	// Adopt says that the installer read the same variables, so a value that is already as wanted came from its variable.
	Adopt bool
	// Hold takes nothing back, for when some wants are not known.
	Hold bool
}

// Touch is a place that a variable decides, or did until it was deleted.
type Touch struct {
	Path     Path
	Variable string
	Mode     Mode
	Deleted  bool
}

// Result is a merged document.
type Result struct {
	Before, After any
	// Record must be stored before After is. An entry stays in it until Before shows that it has been taken back.
	Record []Entry
	// Touches are in the order of their effect.
	Touches []Touch
}

// Changed reports whether the document must be written.
func (r Result) Changed() bool {
	return !Same(r.Before, r.After) || (r.Before == nil) != (r.After == nil)
}

// Merge returns what a document should be. Merging the result again changes nothing.
func Merge(present any, wants []Want, record []Entry, options Options) Result {
	wants = winners(wants)
	result := Result{Before: present, After: present}

	// Values are taken back before the defaults under them, and inner places before outer ones.
	record = slices.SortedStableFunc(slices.Values(record), func(a, b Entry) int {
		return cmp.Or(compareBools(a.Filled, b.Filled), len(b.Path)-len(a.Path))
	})
	earlier := present
	var ended []Entry
	for _, entry := range record {
		wanted := slices.ContainsFunc(wants, entry.matches)
		if !entry.Keep && (!entry.Filled || !wanted) {
			earlier = put(earlier, entry.Path, entry.Restore)
		}
		if wanted {
			continue
		}
		ended = append(ended, entry)
		if !entry.Keep && !options.Hold {
			result.After = put(result.After, entry.Path, entry.Restore)
			result.Touches = append(result.Touches, Touch{entry.Path, entry.Variable, Set, true})
		}
	}

	for _, want := range wants {
		result.After = want.apply(result.After, present)
		result.Touches = append(result.Touches, Touch{want.Path, want.Variable, want.Mode, false})
		if want.Mode == Remove || want.Undo == Never {
			continue
		}
		entry := want.newEntry(want.Path.Get(earlier), options)
		if i := slices.IndexFunc(record, func(e Entry) bool { return e.matches(want) }); i >= 0 {
			entry.Restore, entry.Keep = record[i].Restore, record[i].Keep
		}
		// The default that this value replaced must not come back once its feature has gone.
		if i := slices.IndexFunc(ended, func(e Entry) bool { return e.Filled && !e.Keep && slices.Equal(e.Path, want.Path) }); i >= 0 && !options.Hold && !entry.Keep {
			entry.Restore = ended[i].Restore
		}
		result.Record = append(result.Record, entry)
	}
	result.After = leastChange(present, result.After, result.Touches)
	for _, entry := range ended {
		if options.Hold || (Result{Before: entry.Path.Get(present), After: entry.Path.Get(result.After)}).Changed() {
			result.Record = append(result.Record, entry)
		}
	}
	slices.SortFunc(result.Record, func(a, b Entry) int {
		return cmp.Or(slices.Compare(a.Path, b.Path), compareBools(a.Filled, b.Filled))
	})
	return result
}

// leastChange keeps the order and the spelling of all that ends up as it was, whatever was taken back and put again.
func leastChange(present, merged any, touches []Touch) any {
	before := present
	for _, touch := range slices.SortedStableFunc(slices.Values(touches), func(a, b Touch) int { return len(b.Path) - len(a.Path) }) {
		if fills := touch.Mode == Fill || touch.Mode == Claim; !fills || touch.Path.Get(before) == nil {
			present = put(present, touch.Path, touch.Path.Get(merged))
		}
	}
	return present
}

func (e Entry) matches(want Want) bool {
	return want.Mode != Remove && e.Filled == (want.Mode != Set) && slices.Equal(e.Path, want.Path)
}

// winners drops the wants that a stronger or later one overrules, and puts the rest in the order of their effect.
func winners(wants []Want) []Want {
	var kept []Want
	for i, want := range wants {
		overruled := slices.ContainsFunc(wants[i+1:], func(later Want) bool {
			return want.Mode == Set && later.Mode == Set && want.Path.Within(later.Path) ||
				want.Mode != Set && rank(later) == rank(want) && slices.Equal(want.Path, later.Path)
		})
		needless := want.Mode == Remove && slices.ContainsFunc(wants, func(other Want) bool {
			return other.Mode != Remove && other.Path.Within(want.Path)
		})
		if !overruled && !needless {
			kept = append(kept, want)
		}
	}
	slices.SortStableFunc(kept, func(a, b Want) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), len(a.Path)-len(b.Path)) })
	return kept
}

func rank(want Want) Mode {
	if want.Mode == Claim {
		return Fill
	}
	return want.Mode
}

func (w Want) apply(tree, present any) any {
	current := w.Path.Get(tree)
	switch {
	case w.Mode == Remove && !Same(current, []any{""}):
		return put(tree, w.Path, nil)
	case w.Mode == Set && (current != nil || w.Implied == nil || !Same(w.Value, w.Implied)):
		return put(tree, w.Path, w.Value)
	case current == nil && (w.Mode == Fill || w.Mode == Claim && w.Path.Get(present) != nil):
		return w.Path.Set(tree, w.Value)
	}
	return tree
}

func (w Want) newEntry(earlier any, options Options) Entry {
	entry := Entry{Path: w.Path, Variable: w.Variable, Filled: w.Mode != Set, Restore: earlier}
	already := Same(earlier, w.Value) || earlier == nil && w.Implied != nil && Same(w.Implied, w.Value)
	switch adopted := already || entry.Filled && earlier != nil; {
	case w.Undo == Clear:
		entry.Restore = nil
	case earlier == nil && Same(w.Default, w.Implied):
	case adopted && options.Adopt && w.Undo == Restore:
		entry.Restore = w.Default
	case adopted && earlier != nil && (entry.Filled || w.Undo == KeepAdopted):
		entry.Restore, entry.Keep = nil, true
	case options.Adopt && len(w.Path) > 0 && w.Path[len(w.Path)-1][0] == flagStep:
		entry.Restore = without(earlier, w.Value)
	}
	return entry
}

// without finds the built-in value of a flag that the installer wrote twice, the second time for the user.
func without(values, wanted any) any {
	all, _ := values.([]any)
	own, _ := wanted.([]any)
	rest := slices.DeleteFunc(slices.Clone(all), func(value any) bool {
		return slices.ContainsFunc(own, func(o any) bool { return Same(o, value) })
	})
	if len(all) < 2 || len(rest) == 0 {
		return values
	}
	return rest
}

func put(tree any, path Path, value any) any {
	// An empty file is still a file.
	if Same(path.Get(tree), value) && (len(path) > 0 || value != nil) {
		return tree
	}
	return path.Set(tree, value)
}

func compareBools(a, b bool) int {
	rank := map[bool]int{true: 1}
	return rank[a] - rank[b]
}
