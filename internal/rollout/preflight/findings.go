// Package preflight finds what would stop a plan halfway, before any of it is carried out. It changes nothing that runs.
package preflight

import (
	"fmt"

	"github.com/kuberefit/kuberefit/pkg/plan"
)

// findings gathers them in order. Each message gives a cause, and after a semicolon a remedy.
type findings []plan.Finding

func (f *findings) add(blocking bool, check plan.Check, node, format string, args ...any) {
	*f = append(*f, plan.Finding{Check: check, Node: node, Message: fmt.Sprintf(format, args...), Blocking: blocking})
}

func (f *findings) refuse(check plan.Check, node, format string, args ...any) {
	f.add(true, check, node, format, args...)
}

func (f *findings) warn(check plan.Check, node, format string, args ...any) {
	f.add(false, check, node, format, args...)
}
