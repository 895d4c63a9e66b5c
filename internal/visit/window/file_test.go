package window

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func never() bool { return false }

func newFile(t *testing.T) File { return File(filepath.Join(t.TempDir(), "window.json")) }

func TestNoUpdateIsLost(t *testing.T) {
	file, s := newFile(t), Arrange(dueWorkers(12, Rules{Size: "3"}))
	var workers sync.WaitGroup
	for _, ticket := range s.Tickets {
		workers.Go(func() {
			_, errJoin := file.Update(func(q *Queue) { q.Join(ticket) })
			q, errAwait := file.Await(t.Context(), ticket, time.Hour, never)
			assert.True(t, q.Admitted(ticket.Host))
			assert.LessOrEqual(t, len(q.Active), 3)
			_, errFinish := file.Update(func(q *Queue) { q.Finish(ticket.Host) })
			assert.Equal(t, []error{nil, nil, nil}, []error{errJoin, errAwait, errFinish})
		})
	}
	workers.Wait()
	q, err := file.Close()
	require.NoError(t, err)
	assert.Equal(t, 12, q.Finished)
	assert.NoFileExists(t, string(file))
}

func TestOnlyTheFirstInLineLosesPatience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file, s, began := newFile(t), Arrange(dueWorkers(3, Rules{Size: "1"})), time.Now()
		_, err := file.Update(func(q *Queue) { q.Join(s.Tickets["w2"]); q.Join(s.Tickets["w1"]); q.Join(s.Tickets["w0"]) })
		require.NoError(t, err)
		for _, wait := range []struct {
			node  string
			until time.Duration
		}{{"w1", time.Second}, {"w2", time.Minute}} {
			_, err = file.Await(t.Context(), s.Tickets[wait.node], time.Second, func() bool { return time.Since(began) >= time.Minute })
			require.NoError(t, err)
			assert.Equal(t, wait.until, time.Since(began))
		}
		q, err := file.Close()
		require.NoError(t, err)
		assert.Equal(t, []string{"host-0"}, q.Failed, "a turn that nobody ended")
	})
}

func TestAFileThatCannotBeReadIsLeftAlone(t *testing.T) {
	for _, text := range []string{"", "{", "[]", `{"version": 2}`} {
		file := newFile(t)
		require.NoError(t, os.WriteFile(string(file), []byte(text), 0o600))
		_, err := file.Update(func(q *Queue) { q.Fail("w1") })
		assert.ErrorContains(t, err, "damaged or from a newer kuberefit")
		after, _ := os.ReadFile(string(file))
		assert.Equal(t, text, string(after))
	}
}
