package inventory

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/pkg/plan"
)

// Misspelled warns of each variable that is not read and is one slip of the finger from one that is.
// It cannot refuse, since an inventory holds many variables for other purposes.
func Misspelled(node string, unread []string) []plan.Finding {
	const shortest = 10
	known := slices.Concat(SettingNames(), OverlayNames())
	var found []plan.Finding
	for _, name := range unread {
		meant := slices.IndexFunc(known, func(other string) bool { return oneSlipApart(name, other) })
		if len(name) >= shortest && meant >= 0 && !slices.Contains(unread, known[meant]) {
			found = append(found, plan.Finding{Check: plan.VariableCheck, Node: node, Message: fmt.Sprintf("%s is not read; did you mean %s?", name, known[meant])})
		}
	}
	return found
}

// oneSlipApart allows one letter more, less or wrong, or two swapped. Names that differ in a digit, as for IPv4 and IPv6, are meant so.
func oneSlipApart(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	swapped := len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
	return a != b && !strings.ContainsAny(a+b, "0123456789") && (len(a) <= 1 && len(b) <= 1 || swapped)
}
