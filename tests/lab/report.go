package lab

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Report is what a Watcher saw.
type Report struct {
	// Started lists the processes that started, in order.
	Started []Started
	// MaxAPIServersDown is the most API servers that were not ready at one moment.
	MaxAPIServersDown int
	// Outages lists each period in which the same API servers were not ready.
	Outages []Outage
	// Skews lists each period in which a running kubelet was newer than an API server, or more than three minor versions older.
	Skews []Skew
	// Evictions lists the pods that were evicted. Before 1.26 they cannot be told from deleted ones.
	Evictions []Eviction
	// MinWebReady is the fewest ready pods that the web Deployment had.
	MinWebReady int
}

// Started is the start of a process.
type Started struct {
	Node, Program string
	At            time.Time
}

// Eviction is the eviction of a pod.
type Eviction struct {
	Node, Pod string
	At        time.Time
}

// Outage is a period in which some API servers were not ready.
type Outage struct {
	From, Until time.Time
	// Reasons has the first failure of each, by node.
	Reasons map[string]string
}

// Skew is a period in which a kubelet was newer than an API server, or more than three minor versions older.
type Skew struct {
	// Until is zero if the skew outlasted the watch.
	From, Until                     time.Time
	KubeletNode, KubeletVersion     string
	APIServerNode, APIServerVersion string
}

// Starts counts the starts of a program on a node.
func (r Report) Starts(node, program string) int {
	count := 0
	for _, s := range r.Started {
		if s.Node == node && s.Program == program {
			count++
		}
	}
	return count
}

// Absences returns each unbroken period in which one node's API server was not ready.
func (r Report) Absences(node string) []Outage {
	var periods []Outage
	for _, o := range r.Outages {
		switch last := len(periods) - 1; {
		case o.Reasons[node] == "":
		case last >= 0 && o.From.Sub(periods[last].Until) < 3*apiInterval/2:
			periods[last].Until = o.Until
		default:
			periods = append(periods, o)
		}
	}
	return periods
}

// String gives the figures and a timeline, for a test's log.
func (r Report) String() string {
	var lines []string
	add := func(at time.Time, format string, args ...any) {
		lines = append(lines, at.Format("15:04:05.0 ")+fmt.Sprintf(format, args...))
	}
	for _, s := range r.Started {
		add(s.At, "%s: %s started", s.Node, s.Program)
	}
	for _, e := range r.Evictions {
		add(e.At, "%s: %s evicted", e.Node, e.Pod)
	}
	for _, o := range r.Outages {
		for _, node := range slices.Sorted(maps.Keys(o.Reasons)) {
			add(o.From, "%s: API server not ready for %.1f s: %s", node, o.Until.Sub(o.From).Seconds(), o.Reasons[node])
		}
	}
	for _, s := range r.Skews {
		add(s.From, "%s: kubelet %s is newer than API server %s on %s", s.KubeletNode, s.KubeletVersion, s.APIServerVersion, s.APIServerNode)
	}
	slices.Sort(lines)
	summary := fmt.Sprintf("%d starts, at most %d API servers down, %d skews, at least %d web pods ready",
		len(r.Started), r.MaxAPIServersDown, len(r.Skews), r.MinWebReady)
	return strings.Join(append([]string{summary}, lines...), "\n")
}
