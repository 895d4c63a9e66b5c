package window

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func dueWorkers(count int, rules Rules) []Worker {
	workers := make([]Worker, count)
	for i := range workers {
		workers[i] = Worker{Host: fmt.Sprint("host-", i), Node: fmt.Sprint("w", i), Rules: rules, Due: true}
	}
	return workers
}

func TestShares(t *testing.T) {
	for share, want := range map[Share]int{"3": 3, " 3 ": 3, "3.0": 3, "20%": 2, "29%": 2, "100%": 10, "0": 0} {
		assert.NoError(t, share.Check("x", false))
		assert.Equal(t, want, share.of(10), share)
	}
	for _, share := range []Share{"-1", "1.5", "%", "many", "NaN", "Inf", "1e99"} {
		assert.ErrorContains(t, share.Check("refit_window", false), "refit_window must be a count or a percentage", share)
	}
	assert.ErrorContains(t, Share("0%").Check("refit_window", true), "more than zero")
	assert.EqualError(t, Share("101%").Check("refit_window", true), "refit_window must be at most 100%, not 101%")
}

func TestTheWindowIsNoWiderThanTheWorkersThatCanShareIt(t *testing.T) {
	assert.Equal(t, 2, Arrange(dueWorkers(3, Rules{Size: "10"})).Size)
	assert.Equal(t, 3, Arrange(dueWorkers(3, Rules{Size: "10", NoCanary: true})).Size)
	assert.Equal(t, 1, Arrange(dueWorkers(1, Rules{Size: "10"})).Size)
}

func TestTheOrder(t *testing.T) {
	workers := dueWorkers(8, Rules{Size: "3", PerZone: "1"})
	for i := range workers {
		workers[i].Zone = []string{"a", "b"}[i/4]
	}
	workers[2].Resumed, workers[7].DrainSeconds, workers[3].Due = true, 300, false
	s := Arrange(workers)
	assert.Equal(t, "w2", s.Canary, "a node that is cordoned already goes first")
	assert.Equal(t, []string{"w2", "w7", "w0", "w4", "w1", "w5", "w6"}, s.Order, "then the longest drain, and the zones by turns")

	workers[5].Rules.Size = "1"
	assert.Equal(t, []string{"w2", "w0", "w1", "w4", "w5", "w6", "w7"}, Arrange(workers).Order, "one at a time, the inventory's order holds")
}

func TestARerunHasTheSameLimits(t *testing.T) {
	workers := dueWorkers(20, Rules{Size: "20%", Tolerance: "10%", PerGroup: map[string]Share{"all": "1%"}})
	for i := range 15 {
		workers[i].Due = false
	}
	s := Arrange(workers)
	assert.Equal(t, []int{4, 2, 1}, []int{s.Size, s.Tolerance, s.Limits["group all"]})
}

func TestAWorkerThatWantsMoreThanABudgetHasGoesAlone(t *testing.T) {
	var q Queue
	for rank, pods := range []int{3, 1, 1, 1} {
		q.Join(Ticket{Host: fmt.Sprint(rank), Rank: rank, Claims: []Claim{{"budget db", pods, 2}}})
	}
	assert.Equal(t, "room in budget db, held by 0", q.Obstacle(q.Waiting[0]))
	q.Finish("0")
	assert.Equal(t, []bool{true, true, false}, []bool{q.Admitted("1"), q.Admitted("2"), q.Admitted("3")})
}

// TestRandomRollouts has workers arrive, finish and fail in any order.
func TestRandomRollouts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		size, perZone, perGroup, tolerance := 1+random.IntN(6), 1+random.IntN(3), 1+random.IntN(2), random.IntN(3)
		share := func(n int) Share { return Share(fmt.Sprint(n)) }
		workers := dueWorkers(2+random.IntN(20), Rules{Size: share(size), PerZone: share(perZone), Tolerance: share(tolerance), NoCanary: random.IntN(3) == 0})
		for i := range workers {
			if workers[i].Zone = fmt.Sprint(random.IntN(3)); random.IntN(3) == 0 {
				workers[i].Rules.PerGroup = map[string]Share{"storage": share(perGroup)}
			}
		}
		s, q := Arrange(workers), Queue{}
		count := func(matches func(Worker) bool) int {
			return len(slices.DeleteFunc(slices.Clone(workers), func(w Worker) bool { return !q.Admitted(w.Host) || !matches(w) }))
		}
		fits := func(w Worker) bool {
			return len(q.Active) < size && count(func(o Worker) bool { return o.Zone == w.Zone }) < perZone &&
				(w.Rules.PerGroup == nil || count(func(o Worker) bool { return o.Rules.PerGroup != nil }) < perGroup)
		}
		canary, canaryDone, stopped := s.Tickets[s.Canary].Host, s.Canary == "", false
		for arrivals := random.Perm(len(workers)); len(arrivals)+len(q.Active) > 0; {
			before := len(q.Active) + q.Finished + len(q.Failed)
			switch {
			case len(q.Active) == 0 || len(arrivals) > 0 && random.IntN(2) == 0:
				q.Join(s.Tickets[workers[arrivals[0]].Node])
				arrivals = arrivals[1:]
			case random.IntN(10) == 0:
				host := q.Active[random.IntN(len(q.Active))].Host
				q.Fail(host)
				stopped = stopped || host == canary || len(q.Failed) > tolerance
			default:
				host := q.Active[random.IntN(len(q.Active))].Host
				q.Finish(host)
				canaryDone = canaryDone || host == canary
			}
			require.False(t, stopped && len(q.Active)+q.Finished+len(q.Failed) > before, "a start after too many failures")
			require.LessOrEqual(t, len(q.Active), size)
			require.LessOrEqual(t, count(func(w Worker) bool { return w.Rules.PerGroup != nil }), perGroup)
			for _, w := range workers {
				require.LessOrEqual(t, count(func(o Worker) bool { return o.Zone == w.Zone }), perZone)
				require.False(t, !canaryDone && w.Host != canary && q.Admitted(w.Host), "a start beside the canary")
				require.False(t, canaryDone && !stopped && slices.ContainsFunc(q.Waiting, named(w.Host)) && fits(w), "a worker waits for nothing")
			}
		}
		require.True(t, stopped || q.Finished+len(q.Failed) == len(workers))
	}
}
