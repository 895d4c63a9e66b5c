package inventory

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// Typo is a variable that is not read, and whose name is nearly that of one which is not set.
type Typo struct {
	Typed string `json:"typed"`
	Meant string `json:"meant"`
	// Likely is true when the two differ by no more than one typo of the finger.
	Likely bool `json:"likely,omitempty"`
}

// Typos compares the names of the variables that are not read with those of the ones that are.
func (o Overlay) Typos(unread []string) []Typo {
	const shortest, furthest = 10, 2
	known := slices.Concat(SettingNames(), OverlayNames())
	var typos []Typo
	for _, typed := range unread {
		for _, meant := range known {
			if _, set := o[meant]; set || len(typed) < shortest {
				continue
			}
			if mistyped := typosApart(strings.ToLower(typed), strings.ToLower(meant), furthest); mistyped <= furthest {
				typos = append(typos, Typo{typed, meant, mistyped <= 1})
			}
		}
	}
	return typos
}

// Judge refuses each typo that would undo a variable. Of the others it can only warn, since an inventory holds many variables for other purposes.
func Judge(node string, typos []Typo, withdrawn []string) []plan.Finding {
	var found []plan.Finding
	for _, typo := range typos {
		finding := plan.Finding{Check: plan.VariableCheck, Node: node, Message: fmt.Sprintf("%s is not read; did you mean %s?", typo.Typed, typo.Meant)}
		if finding.Blocking = slices.Contains(withdrawn, typo.Meant); finding.Blocking {
			finding.Message = fmt.Sprintf("%s looks like a misspelling of %s, which an earlier run applied and this one would undo; correct the name, or delete %[1]s to undo the setting", typo.Typed, typo.Meant)
		}
		if finding.Blocking || typo.Likely {
			found = append(found, finding)
		}
	}
	return found
}

// listWithdrawn names the variables whose settings are being taken back, with the switches of their features.
func (b *builder) listWithdrawn() {
	var names []string
	for _, result := range b.outcome.Documents {
		for _, touch := range result.Touches {
			if touch.Deleted && !merge.Same(touch.Path.Get(result.Before), touch.Path.Get(result.After)) {
				names = append(names, touch.Variable)
			}
		}
	}
	for _, r := range b.table {
		if slices.Contains(names, r.name) && r.gate != nil {
			names = append(names, r.gate.variable)
		}
	}
	b.outcome.Withdrawn = slices.Compact(slices.Sorted(slices.Values(names)))
}

// typosApart counts letters that are extra, missing, wrong or swapped, and gives up past a limit.
// Names that differ in a digit, as for IPv4 and IPv6, are meant so.
func typosApart(a, b string, limit int) int {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	switch {
	case a == b:
		return 0
	case limit == 0 || strings.ContainsAny(a[:min(1, len(a))]+b[:min(1, len(b))], "0123456789"):
		return limit + 1
	}
	skip := func(inA, inB int) int { return 1 + typosApart(a[min(inA, len(a)):], b[min(inB, len(b)):], limit-1) }
	fewest := min(skip(1, 0), skip(0, 1), skip(1, 1))
	if len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0] {
		fewest = min(fewest, skip(2, 2))
	}
	return fewest
}
