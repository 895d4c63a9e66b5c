package rollout

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"

	"github.com/kuberefit/kuberefit/internal/component/backup"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/visit"
	"github.com/kuberefit/kuberefit/internal/visit/history"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

const reportFormat = 1

// Refused is the outcome of a run that ends before its first step. The history has no such run.
const Refused = "refused"

// Progress is how far the controller has seen a run get.
type Progress struct {
	Hosts    []HostProgress  `json:"hosts"`
	Failures []visit.Failure `json:"failures"`
	// Stopped says why a host was not begun.
	Stopped string      `json:"stopped"`
	Left    []Remainder `json:"left"`
	// Command runs the playbook again.
	Command string `json:"command"`
}

// HostProgress has the steps that a host has finished, and the time from the start to the end of each of its visits.
type HostProgress struct {
	Host    string      `json:"host"`
	Seconds float64     `json:"seconds"`
	Done    []plan.Step `json:"done"`
}

// Remainder is a round, with the hosts that have not got through it.
type Remainder struct {
	Title string   `json:"title"`
	Hosts []string `json:"hosts"`
}

// Report is what a run did. It is a stored format.
type Report struct {
	Format    int               `json:"version"`
	Run       string            `json:"run,omitempty"`
	Kuberefit string            `json:"kuberefit"`
	Started   time.Time         `json:"started"`
	Ended     time.Time         `json:"ended"`
	Outcome   string            `json:"outcome"`
	From      version.Version   `json:"from,omitzero"`
	To        version.Version   `json:"to,omitzero"`
	Via       []version.Version `json:"via,omitempty"`
	Planned   int               `json:"steps_planned"`
	Done      int               `json:"steps_done"`
	// Verified is true when a last comparison has found nothing to do, and nothing unhealthy.
	Verified  bool         `json:"verified"`
	Hosts     []HostReport `json:"hosts"`
	Variables []string     `json:"variables,omitempty"`
	// Backup is its directory on the control-plane nodes.
	Backup   string          `json:"backup,omitempty"`
	Warnings []string        `json:"warnings,omitempty"`
	Failures []visit.Failure `json:"failures,omitempty"`
	Stopped  string          `json:"stopped,omitempty"`
	Left     []Remainder     `json:"left,omitempty"`
	// State has sentences on the cluster as an unfinished run leaves it, and Next the command that goes on from there.
	State []string `json:"state,omitempty"`
	Next  string   `json:"next,omitempty"`

	stillUnhealthy bool
}

// HostReport names the steps that a host has finished.
type HostReport struct {
	Host    string   `json:"host"`
	Seconds float64  `json:"seconds"`
	Steps   []string `json:"steps"`

	done []plan.Step
}

// Report says what a run did. Who ran it, and the cluster's state, are the caller's to add.
func (c Course) Report(p Progress, now time.Time) Report {
	r := Report{
		Format: reportFormat, Started: cmp.Or(c.Started, now).UTC().Truncate(time.Second), Ended: now.UTC().Truncate(time.Second), Outcome: c.outcome(p), To: c.To,
		Via: c.PlannedVia, Planned: c.Planned, Hosts: []HostReport{}, Failures: p.Failures, Stopped: p.Stopped, Left: p.Left,
	}
	var done []plan.Step
	for _, host := range p.Hosts {
		own := HostReport{Host: host.Host, Seconds: time.Duration(host.Seconds * float64(time.Second)).Round(100 * time.Millisecond).Seconds(), done: host.Done}
		for _, step := range host.Done {
			own.Steps = append(own.Steps, step.String())
		}
		if done = append(done, host.Done...); len(host.Done) > 0 {
			r.Hosts = append(r.Hosts, own)
		}
	}
	r.Done, r.Variables = len(done), VariablesOf(done)
	if c.Entry != nil {
		if r.From = c.Entry.From; c.Entry.Backup != "" && (!c.TakesBackup || takesBackup(plan.Plan{Steps: done})) {
			r.Backup = filepath.Join(backup.Dir(node.DefaultState), c.Entry.Backup)
		}
	}
	if c.Verified { // Otherwise the plan has shown them.
		r.Warnings, r.stillUnhealthy = Warnings(plan.Plan{Findings: c.Findings}), slices.ContainsFunc(c.Findings, isAboutHealth)
		r.Verified = !r.stillUnhealthy
	}
	if r.Outcome != history.Done {
		r.Next = p.Command
	}
	return r
}

func (c Course) outcome(p Progress) string {
	rolledBack := !slices.ContainsFunc(p.Failures, func(f visit.Failure) bool { return !f.RolledBack })
	switch {
	case len(p.Failures) > 0 && len(p.Hosts) == 0:
		return Refused
	case len(p.Failures) > 0 && rolledBack:
		return history.RolledBack
	case len(p.Failures) > 0:
		return history.Failed
	case p.Stopped != "":
		return history.Stopped
	case len(p.Left) > 0:
		return history.Failed
	}
	return history.Done
}

// FailedOn names the hosts.
func (r Report) FailedOn() (hosts []string) {
	for _, failure := range r.Failures {
		if failure.Host != "" {
			hosts = append(hosts, failure.Host)
		}
	}
	return hosts
}
