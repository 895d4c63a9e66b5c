package overlay

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/inventory"
	"github.com/kuberefit/kuberefit/internal/merge"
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
		var decided, changed string
		for _, touch := range result.Touches {
			if own := touch.Path.String() + "."; len(touch.Path) > 0 && !strings.HasPrefix(path, own) && !strings.HasPrefix(own, path) {
				continue
			}
			// A default that refills a place says less than the deletion that emptied it.
			refill := touch.Mode == merge.Fill || touch.Mode == merge.Claim
			if !refill || decided == "" {
				decided = sourceOf(touch)
			}
			if (!refill || changed == "") && !merge.Same(touch.Path.Get(result.Before), touch.Path.Get(result.After)) {
				changed = sourceOf(touch)
			}
		}
		changes[i].Source = cmp.Or(changed, decided, change.Source)
	}
	return changes
}

func sourceOf(touch merge.Touch) string {
	if touch.Deleted {
		return touch.Variable + " no longer asks for it"
	}
	return touch.Variable
}
