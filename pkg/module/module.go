// Package module lets one Go program act as any number of Ansible modules.
//
// Ansible checks nothing on behalf of a binary module: it does not convert or validate options,
// hide secrets or hold the module back in check mode. This package does the first two.
// Honouring [Call.CheckMode] is up to each [Handler].
package module

import (
	"context"
	"fmt"
	"slices"
	"sync"
)

// Handler is one module. When it returns an error the task fails with that message,
// and the rest of the Result is still reported, so a handler can say what it had changed by then.
type Handler func(ctx context.Context, call *Call) (Result, error)

// Call is one run of a module. Its methods are safe for concurrent use.
type Call struct {
	// CheckMode asks the handler to report what it would change and to write nothing.
	CheckMode bool
	// Diff is set when the user asked to see differences.
	Diff bool

	options  map[string]any
	noLog    bool
	verbatim bool

	mutex    sync.Mutex
	warnings []string
	secrets  []string
	// public names the options that are not searched for secrets.
	public []string
}

// Warn adds a warning to the answer. A repeated warning is shown once.
func (c *Call) Warn(format string, args ...any) {
	warning := fmt.Sprintf(format, args...)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !slices.Contains(c.warnings, warning) {
		c.warnings = append(c.warnings, warning)
	}
}

// Secret has these values masked wherever they appear in the answer. See [Result] for what is masked anyway.
func (c *Call) Secret(values ...string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.secrets = append(c.secrets, values...)
}

// Result is what a module reports. Its text goes through [mask.Text] on the way out, with the secrets that [mask.Find]
// sees in the options. A single word among its Values and Facts is data, and is only masked for [Call.Secret].
type Result struct {
	Changed bool
	Msg     string
	Diffs   []Diff
	// Verbatim says that Msg and Diffs hold no secret, however they look. They are then not masked.
	Verbatim bool
	// Facts become variables of the host.
	Facts map[string]any
	// Values is a struct or a map whose JSON fields become top-level keys of the task's result.
	// It cannot override the keys that the other fields and the handler's error produce.
	Values any
}

// Diff is one change, which Ansible shows under --diff when the task has changed something.
type Diff struct {
	// Header names what changed, such as a file.
	Header string
	// Before and After are whole texts, which Ansible compares line by line.
	Before, After string
	// Prepared is shown as it is.
	Prepared string
}
