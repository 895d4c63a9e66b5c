package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/visit"
	"github.com/kuberefit/kuberefit/internal/visit/history"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// Verdict is the one sentence with which Ansible fails, or "".
func (r Report) Verdict() string {
	switch hosts := r.FailedOn(); {
	case r.Outcome == history.Done:
		return ""
	case r.Outcome == Refused:
		return "Refused, and nothing in the cluster was changed; the text above says why."
	case r.Outcome == history.Stopped:
		return "The run has stopped before its end; the report above says why."
	case len(hosts) > 0:
		return "The run did not finish on " + nodeList(hosts) + "; the report above says why."
	}
	return "The run did not finish; the report above says why."
}

func (r Report) headline() string {
	took := r.Ended.Sub(r.Started)
	switch {
	case r.Outcome == Refused:
		return "Refused, and nothing in the cluster was changed."
	case r.Outcome == history.Stopped:
		return fmt.Sprintf("Stopped after %s, with %d of %d steps done: %s.", took, r.Done, r.Planned, r.Stopped)
	case r.Outcome != history.Done:
		return fmt.Sprintf("Failed after %s, with %d of %d steps done.", took, r.Done, r.Planned)
	case r.Planned == 0:
		return fmt.Sprintf("There was nothing to do. Kubernetes is at %s.", r.To)
	case r.Verified:
		return fmt.Sprintf("Done in %s: %d steps, verified. Kubernetes is at %s.", took, r.Done, r.To)
	case r.stillUnhealthy:
		return fmt.Sprintf("Done in %s: %d steps. Kubernetes is at %s, and what was unhealthy before the run still is.", took, r.Done, r.To)
	}
	return fmt.Sprintf("Done in %s: %d steps.", took, r.Done)
}

func (r Report) facts() (lines []string) {
	if len(r.Via) > 0 && r.Outcome == history.Done {
		var releases []string
		for _, release := range r.Via {
			releases = append(releases, release.String())
		}
		lines = append(lines, "The control plane went through "+strings.Join(releases, ", ")+" on the way. A step that several versions needed is named once.")
	}
	if r.Backup != "" {
		lines = append(lines, "The backup, with etcd's snapshot, is "+r.Backup+" on the control-plane nodes.")
	}
	if len(r.Variables) > 0 {
		lines = append(lines, map[bool]string{true: "Variables applied: ", false: "Variables applied at least in part: "}[r.Outcome == history.Done]+strings.Join(r.Variables, ", ")+".")
	}
	return lines
}

func (r Report) remaining() (lines []string) {
	for _, left := range r.Left {
		lines = append(lines, left.Title+": "+nodeList(left.Hosts))
	}
	return lines
}

func (r Report) advice() string {
	if r.Outcome == history.Stopped {
		return "To finish, run this, with any other options that you gave:"
	}
	return "Remove the cause; docs/troubleshooting.md has a remedy under the words above. Then run this, with any other options that you gave:"
}

const givingUp = "To give up instead, run kuberefit.kubeadm.abandon in the same way. It lifts the cordons and taints of kuberefit."

// failureGroup is the hosts that have failed alike.
type failureGroup struct {
	visit.Failure
	hosts []string
}

func (r Report) failureGroups() (groups []failureGroup) {
	for _, failure := range r.Failures {
		at := slices.IndexFunc(groups, func(g failureGroup) bool { return g.Cause == failure.Cause && g.Doing == failure.Doing })
		if at < 0 {
			at, groups = len(groups), append(groups, failureGroup{Failure: failure})
		}
		if failure.Host != "" {
			groups[at].hosts = append(groups[at].hosts, failure.Host)
		}
	}
	return groups
}

func (g failureGroup) title() string {
	title := "What failed"
	if len(g.hosts) > 0 {
		title += " on " + nodeList(g.hosts)
	}
	return strings.TrimSuffix(title+": "+g.Doing, ": ")
}

func (g failureGroup) notes() (lines []string) {
	if len(g.Variables) > 0 {
		lines = append(lines, "Variables behind it: "+strings.Join(g.Variables, ", ")+".")
	}
	if len(g.Limits) > 0 {
		lines = append(lines, "Variables that say when this step gives up: "+strings.Join(g.Limits, ", ")+".")
	}
	if g.RolledBack {
		lines = append(lines, "The change that failed was rolled back.")
	}
	return lines
}

func inSeconds(seconds float64) time.Duration {
	return time.Duration(seconds * float64(time.Second)).Round(time.Second)
}

// hostLines folds the hosts that had the same steps.
func (r Report) hostLines() (lines []string) {
	var order []string
	alike := map[string][]HostReport{}
	for _, host := range r.Hosts {
		names := visit.Names(host.done)
		if alike[names] = append(alike[names], host); len(alike[names]) == 1 {
			order = append(order, names)
		}
	}
	for _, names := range order {
		var hosts []string
		for _, host := range alike[names] {
			hosts = append(hosts, fmt.Sprintf("%s in %s", host.Host, inSeconds(host.Seconds)))
		}
		line := nodeList(hosts)
		if !strings.HasSuffix(line, hosts[len(hosts)-1]) {
			slowest := slices.MaxFunc(alike[names], func(a, b HostReport) int { return cmp.Compare(a.Seconds, b.Seconds) })
			line += fmt.Sprintf("; the slowest was %s in %s", slowest.Host, inSeconds(slowest.Seconds))
		}
		lines = append(lines, line+":", "    "+names)
	}
	return lines
}

// Lines returns the report as text, with a failure last, where the operator looks.
func (r Report) Lines() []string {
	lines := append([]string{r.headline()}, r.facts()...)
	section := func(title string, items ...string) {
		if len(items) > 0 {
			lines = append(lines, "", title)
		}
		for _, item := range items {
			lines = append(lines, "  "+item)
		}
	}
	section("What was done", r.hostLines()...)
	section("Warnings", r.Warnings...)
	section("Still to do", r.remaining()...)
	for _, group := range r.failureGroups() {
		section(group.title(), append(strings.Split(group.Cause, "\n"), group.notes()...)...)
	}
	section("The cluster now", r.State...)
	if r.Next != "" && r.Outcome != Refused {
		section("What to do next", r.advice(), "    "+r.Next, givingUp)
	}
	return lines
}

// Markdown returns the report as a document, with every host.
func (r Report) Markdown() string {
	lines := []string{"# " + asProse(r.headline()), ""}
	list := func(title string, items ...string) {
		if len(items) > 0 && title != "" {
			lines = append(lines, "", "## "+asProse(title), "")
		}
		for _, item := range items {
			lines = append(lines, "- "+asProse(item))
		}
	}
	about := fmt.Sprintf("kuberefit %s ran from %s to %s", r.Kuberefit, r.Started.Format(time.RFC3339), r.Ended.Format(time.RFC3339))
	list("", append([]string{strings.TrimSuffix(about+", as run "+r.Run, ", as run ") + "."}, r.facts()...)...)
	for _, group := range r.failureGroups() {
		lines = slices.Concat(lines, []string{"", "## " + asProse(group.title()), ""}, fenced(strings.Split(group.Cause, "\n")), []string{""})
		list("", group.notes()...)
	}
	list("The cluster now", r.State...)
	if r.Next != "" {
		lines = append(lines, "", "## What to do next", "", r.advice(), "", "    "+r.Next)
	}
	if len(r.Hosts) > 0 {
		lines = append(lines, "", "## What was done", "", "| Host | Time | Steps |", "|---|---|---|")
	}
	cell := func(text string) string { return strings.ReplaceAll(asProse(text), "|", `\|`) }
	for _, host := range r.Hosts {
		lines = append(lines, fmt.Sprintf("| %s | %s | %s |", cell(host.Host), inSeconds(host.Seconds), cell(visit.Names(host.done))))
	}
	list("Warnings", r.Warnings...)
	list("Still to do", r.remaining()...)
	return strings.Join(lines, "\n") + "\n"
}

// StateOf describes nodes for an operator whose run has not finished.
func StateOf(nodes []plan.Node) (lines []string) {
	servers, kubelets := map[string][]string{}, map[string][]string{}
	var cordoned []string
	for _, n := range nodes {
		if state := n.ControlPlane; state != nil {
			condition := map[bool]string{true: "are ready at " + state.Version.String(), false: "are NOT ready"}[state.Unhealthy == ""]
			servers[condition] = append(servers[condition], n.Name)
		}
		kubelets[n.Kubelet.String()] = append(kubelets[n.Kubelet.String()], n.Name)
		if n.Cordon == plan.OwnCordon {
			cordoned = append(cordoned, n.Name)
		}
	}
	for _, condition := range slices.Sorted(maps.Keys(servers)) {
		lines = append(lines, "These API servers "+condition+": "+nodeList(servers[condition])+".")
	}
	for _, release := range slices.Sorted(maps.Keys(kubelets)) {
		lines = append(lines, "These kubelets are at "+cmp.Or(release, "an unknown version")+": "+nodeList(kubelets[release])+".")
	}
	if len(cordoned) == 0 {
		return append(lines, "kuberefit has left no node cordoned.")
	}
	return append(lines, "These nodes stay cordoned by kuberefit: "+nodeList(cordoned)+".")
}
