package window

import (
	"cmp"
	"maps"
	"slices"
)

const overall = "the window"

// Rules are one worker's variables.
type Rules struct {
	Size    Share `json:"size,omitempty"`
	PerZone Share `json:"per_zone,omitempty"`
	// PerGroup has the groups that the worker is in.
	PerGroup  map[string]Share `json:"per_group,omitempty"`
	Tolerance Share            `json:"tolerance,omitempty"`
	NoCanary  bool             `json:"no_canary,omitempty"`
	// OneAtATime names what needs a linear play, or is "".
	OneAtATime string `json:"lockstep,omitempty"`
}

// Worker is one of the run's workers, whether or not it has work.
type Worker struct {
	Host, Node, Zone string
	Rules            Rules
	// Due is true when its kubelet has work, and Resumed when an earlier run left it cordoned.
	Due, Resumed bool
	// DrainSeconds is how long its drain may be expected to take.
	DrainSeconds int64
}

func (w Worker) limits() map[string]Share {
	limits := map[string]Share{overall: w.Rules.Size}
	if w.Zone != "" {
		limits["zone "+w.Zone] = w.Rules.PerZone
	}
	for group, share := range w.Rules.PerGroup {
		limits["group "+group] = share
	}
	maps.DeleteFunc(limits, func(_ string, share Share) bool { return share == "" })
	return limits
}

// Schedule is how the workers take their turns. It is a part of the stored plan.
type Schedule struct {
	// Size is the most that are under way at once.
	Size int `json:"size"`
	// Limits are those of zones and groups.
	Limits map[string]int `json:"limits,omitempty"`
	// Canary is the node that goes first and alone, or "".
	Canary    string `json:"canary,omitempty"`
	Tolerance int    `json:"tolerance"`
	// OneAtATime names what holds the workers to one at a time in a linear play, or is "".
	OneAtATime string `json:"lockstep,omitempty"`

	// Order has the nodes that are due, and Tickets one for each.
	Order   []string          `json:"-"`
	Tickets map[string]Ticket `json:"-"`
}

// Arrange takes the workers in the inventory's order. Where their rules differ, the strictest holds.
func Arrange(workers []Worker) Schedule {
	s := Schedule{Limits: resolveLimits(workers), Tolerance: len(workers), Tickets: map[string]Ticket{}}
	due := slices.DeleteFunc(slices.Clone(workers), func(w Worker) bool { return !w.Due })
	wantsCanary := false
	for _, w := range due {
		s.Tolerance, s.OneAtATime = min(s.Tolerance, w.Rules.Tolerance.of(len(workers))), cmp.Or(s.OneAtATime, w.Rules.OneAtATime)
		wantsCanary = wantsCanary || !w.Rules.NoCanary
	}
	if s.Size = min(len(due), cmp.Or(s.Limits[overall], len(due))); s.OneAtATime != "" {
		s.Size, s.Tolerance = min(s.Size, 1), 0
	}
	delete(s.Limits, overall)

	slices.SortStableFunc(due, resumedFirst)
	var canary Worker
	rest := due
	if wantsCanary && len(due) > 1 {
		canary, rest = due[0], due[1:]
		s.Size = min(s.Size, len(rest))
	}
	if s.Canary = canary.Node; s.Size > 1 {
		longestFirst(rest)
	}
	for rank, w := range due {
		ticket := Ticket{Host: w.Host, Rank: rank, Canary: canary.Host, Tolerance: s.Tolerance, Claims: []Claim{{overall, 1, s.Size}}}
		for _, name := range slices.Sorted(maps.Keys(w.limits())) {
			if name != overall {
				ticket.Claims = append(ticket.Claims, Claim{name, 1, s.Limits[name]})
			}
		}
		s.Order, s.Tickets[w.Node] = append(s.Order, w.Node), ticket
	}
	return s
}

// resolveLimits takes a percentage of all the workers that it covers, so that a rerun has the same limits.
func resolveLimits(workers []Worker) map[string]int {
	covered, limits := map[string]int{}, map[string]int{}
	for _, w := range workers {
		for name := range w.limits() {
			covered[name]++
		}
	}
	for _, w := range workers {
		for name, share := range w.limits() {
			if limit := max(1, share.of(covered[name])); limits[name] == 0 || limit < limits[name] {
				limits[name] = limit
			}
		}
	}
	return limits
}

func resumedFirst(a, b Worker) int {
	rank := map[bool]int{true: -1}
	return rank[a.Resumed] - rank[b.Resumed]
}

// longestFirst keeps a slow drain from being the last to start. Among equals it alternates between zones and
// groups, since a worker that waits for its zone takes up one of Ansible's forks.
func longestFirst(workers []Worker) {
	type class struct {
		limits  string
		seconds int64
	}
	counts, place := map[class]int{}, map[string]int{}
	for _, w := range workers {
		own := class{seconds: w.DrainSeconds}
		for _, name := range slices.Sorted(maps.Keys(w.limits())) {
			own.limits += name + "\n"
		}
		place[w.Node] = counts[own]
		counts[own]++
	}
	slices.SortStableFunc(workers, func(a, b Worker) int {
		return cmp.Or(resumedFirst(a, b), cmp.Compare(b.DrainSeconds, a.DrainSeconds), place[a.Node]-place[b.Node])
	})
}
