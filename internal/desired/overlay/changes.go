package overlay

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// Changes returns what must change in a document, each with its variable.
func (o *Overlay) Changes(doc inventory.Doc) []config.Change {
	result := o.Documents[doc]
	if !result.Changed() {
		return nil
	}
	// Documents come from JSON, so they convert.
	before, _ := Document(result.Before)
	after, _ := Document(result.After)
	changes := config.Diff(before, after)
	if slices.Contains([]config.Kind{before.Kind(), after.Kind()}, "EncryptionConfiguration") {
		changes = nil // Its keys are inside lists, where no name gives them away.
	}
	if len(changes) == 0 {
		changes = []config.Change{{Path: "content", Before: sketch(result.Before, "earlier"), After: sketch(result.After, "new")}}
	}
	changes = o.Attribute(doc, changes, func(path string) string { return path })
	for i, change := range changes {
		if change.Source == "" && len(result.Touches) > 0 {
			changes[i].Source = sourceOf(result.Touches[len(result.Touches)-1])
		}
	}
	return changes
}

func sketch(content any, word string) string {
	if content == nil {
		return ""
	}
	return word
}

// Attribute names the variable behind each change. inDocument translates a change's path to the document's.
func (o *Overlay) Attribute(doc inventory.Doc, changes []config.Change, inDocument func(path string) string) []config.Change {
	result := o.Documents[doc]
	for i, change := range changes {
		path := inDocument(change.Path) + "."
		var best int
		var sources []string
		for _, touch := range result.Touches {
			if own := touch.Path.String() + "."; len(touch.Path) > 0 && !strings.HasPrefix(path, own) && !strings.HasPrefix(own, path) {
				continue
			}
			switch score := relevance(touch, result); {
			case score > best:
				best, sources = score, []string{sourceOf(touch)}
			case score == best && !slices.Contains(sources, sourceOf(touch)):
				sources = append(sources, sourceOf(touch))
			}
		}
		changes[i].Source = cmp.Or(strings.Join(sources, ", "), change.Source)
	}
	return changes
}

// relevance ranks the touches around a change: one that changes something, then the innermost. At one place, a value
// says more than a deletion, and that more than a default which refills the place.
func relevance(touch merge.Touch, result merge.Result) int {
	score := 1 + 10*len(touch.Path)
	if !merge.Same(touch.Path.Get(result.Before), touch.Path.Get(result.After)) {
		score += 1000
	}
	switch {
	case touch.Deleted:
		score++
	case touch.Mode == merge.Set || touch.Mode == merge.Remove:
		score += 2
	}
	return score
}

// Withdrawn follows a variable's name in the source of a change that undoes it.
const Withdrawn = " no longer asks for it"

func sourceOf(touch merge.Touch) string {
	if touch.Deleted {
		return touch.Variable + Withdrawn
	}
	return touch.Variable
}
