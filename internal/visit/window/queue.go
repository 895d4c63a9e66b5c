// Package window lets workers take their turns in a sliding window. Ansible runs the hosts; this decides when each may start.
package window

import (
	"cmp"
	"slices"
	"strings"
)

// Claim is a worker's part of something scarce: the window, a zone's or a group's limit, or a disruption budget.
type Claim struct {
	Name   string `json:"name"`
	Amount int    `json:"amount"`
	Limit  int    `json:"limit"`
}

// Ticket is all that the queue must know of a worker, so that no request grows with the cluster.
type Ticket struct {
	Host string `json:"host"`
	// Rank is its place in the planned order.
	Rank   int     `json:"rank"`
	Claims []Claim `json:"claims"`
	// Canary is the host that must have finished before any other starts, or "".
	Canary string `json:"canary"`
	// Tolerance is how many workers may fail before no more start.
	Tolerance int `json:"tolerance"`
	// Hop tells apart the times that a run goes through the workers. Each has its own canary.
	Hop string `json:"hop,omitempty"`
}

// Queue is the state of one run's window.
type Queue struct {
	Waiting []Ticket `json:"waiting"`
	Active  []Ticket `json:"active"`
	Failed  []string `json:"failed"`
	// Finished counts the turns of this hop that ended well.
	Finished int    `json:"finished"`
	Hop      string `json:"hop,omitempty"`
}

func named(host string) func(Ticket) bool { return func(t Ticket) bool { return t.Host == host } }

// Join adds a worker, unless it is there already.
func (q *Queue) Join(ticket Ticket) {
	if q.Hop != ticket.Hop {
		q.Hop, q.Finished = ticket.Hop, 0
	}
	if !q.Admitted(ticket.Host) && !slices.ContainsFunc(q.Waiting, named(ticket.Host)) {
		q.Waiting = append(q.Waiting, ticket)
		slices.SortFunc(q.Waiting, func(a, b Ticket) int { return cmp.Compare(a.Rank, b.Rank) })
	}
	q.admit()
}

// Finish ends a turn that went well.
func (q *Queue) Finish(host string) {
	if q.Admitted(host) {
		q.Active, q.Finished = slices.DeleteFunc(q.Active, named(host)), q.Finished+1
	}
	q.admit()
}

// Fail ends the turns, or the waits, of workers that failed or became unreachable.
func (q *Queue) Fail(hosts ...string) {
	for _, host := range hosts {
		q.Active, q.Waiting = slices.DeleteFunc(q.Active, named(host)), slices.DeleteFunc(q.Waiting, named(host))
		if !slices.Contains(q.Failed, host) {
			q.Failed = append(q.Failed, host)
		}
	}
	q.admit()
}

// Admitted reports whether it is the worker's turn.
func (q *Queue) Admitted(host string) bool { return slices.ContainsFunc(q.Active, named(host)) }

// Stopped reports whether the worker will get no turn in this run. A failed canary is never tolerated.
func (q *Queue) Stopped(ticket Ticket) bool {
	return len(q.Failed) > ticket.Tolerance || slices.Contains(q.Failed, ticket.Canary)
}

// Obstacle says what a worker waits for, or is "".
func (q *Queue) Obstacle(ticket Ticket) string {
	if ticket.Canary != "" && ticket.Canary != ticket.Host && q.Finished == 0 {
		return "the canary " + ticket.Canary
	}
	for _, claim := range ticket.Claims {
		used, holders := claim.Amount, []string{}
		for _, other := range q.Active {
			if i := slices.IndexFunc(other.Claims, func(c Claim) bool { return c.Name == claim.Name }); i >= 0 {
				used, holders = used+other.Claims[i].Amount, append(holders, other.Host)
			}
		}
		if used > claim.Limit && len(holders) > 0 {
			return "room in " + claim.Name + ", held by " + strings.Join(holders, ", ")
		}
	}
	return ""
}

// admit lets a later worker pass one that cannot start, so that the window stays full.
func (q *Queue) admit() {
	q.Waiting = slices.DeleteFunc(q.Waiting, func(ticket Ticket) bool {
		free := !q.Stopped(ticket) && q.Obstacle(ticket) == ""
		if free {
			q.Active = append(q.Active, ticket)
		}
		return free
	})
}
