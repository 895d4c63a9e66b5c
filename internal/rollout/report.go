package rollout

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/component/backup"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// Report says what a run did, from the steps that its hosts finished. It is empty for a run that had no step.
func (c Course) Report(done []plan.Step, took time.Duration) []string {
	if c.Planned == 0 {
		return nil
	}
	warnings := Warnings(plan.Plan{Findings: c.Findings})
	headline := fmt.Sprintf("Unfinished after %s: %d of %d steps were done.", took.Round(time.Second), len(done), c.Planned)
	switch {
	case c.Verified && slices.ContainsFunc(c.Findings, isAboutHealth):
		headline = fmt.Sprintf("Done in %s: %d steps. Kubernetes is at %s, and what was unhealthy before the run still is.", took.Round(time.Second), len(done), c.To)
	case c.Verified:
		headline = fmt.Sprintf("Done in %s: %d steps, verified. Kubernetes is at %s.", took.Round(time.Second), len(done), c.To)
	case len(done) == c.Planned && !c.Verifies:
		headline = fmt.Sprintf("Done in %s: %d steps.", took.Round(time.Second), len(done))
	default:
		warnings = nil // The plan has shown them.
	}
	lines := []string{headline}
	if name := c.Backup(done); name != "" {
		lines = append(lines, "The backup is "+filepath.Join(backup.Dir(node.DefaultState), name)+" on the control-plane nodes.")
	}
	if variables := VariablesOf(done); len(variables) > 0 {
		lines = append(lines, map[bool]string{true: "applied: ", false: "applied at least in part: "}[c.Verified || len(done) == c.Planned]+strings.Join(variables, ", "))
	}
	lines = append(lines, disruption(done)...)
	for _, warning := range warnings {
		lines = append(lines, "warning: "+warning)
	}
	return lines
}

// Backup names the change's, or is "" if the run has not got as far as taking it.
func (c Course) Backup(done []plan.Step) string {
	if c.Entry == nil || c.TakesBackup && !takesBackup(plan.Plan{Steps: done}) {
		return ""
	}
	return c.Entry.Backup
}

// Remainder is a round, with the hosts that have not got through it.
type Remainder struct {
	Title string   `json:"title"`
	Hosts []string `json:"hosts"`
}

func (r Remainder) String() string { return "still to do: " + r.Title + " (" + nodeList(r.Hosts) + ")" }
