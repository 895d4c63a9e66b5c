package rollout

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// Report says what a run did, from the steps that its hosts finished. It is empty for a run that had no step.
func (c Course) Report(done []plan.Step, took time.Duration) []string {
	if c.Planned == 0 {
		return nil
	}
	warnings := Warnings(plan.Plan{Findings: c.Findings})
	headline := fmt.Sprintf("Stopped after %s: %d of %d steps were done.", took.Round(time.Second), len(done), c.Planned)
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
	var changed tally
	for _, step := range done {
		for _, change := range step.Changes {
			changed.add(strings.Replace(change.Source, overlay.Withdrawn, " (deleted)", 1), "")
		}
		if step.Action == plan.SnapshotEtcd {
			lines = append(lines, step.Reason)
		}
	}
	if sources := slices.DeleteFunc(changed.keys, func(source string) bool { return source == "" }); len(sources) > 0 {
		lines = append(lines, "applied: "+strings.Join(sources, ", "))
	}
	lines = append(lines, slices.DeleteFunc(disruption(done), func(line string) bool { return strings.HasSuffix(line, bystanders) })...)
	for _, warning := range warnings {
		lines = append(lines, "warning: "+warning)
	}
	return lines
}
