package inventory

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADeadlineAsPeopleWriteIt(t *testing.T) {
	start := time.Date(2027, 1, 16, 2, 30, 0, 0, time.UTC)
	for _, text := range []string{"90m", "1h30m\n", "2027-01-16T04:00:00Z", "2027-01-16 05:00:00+01:00", "2027-01-16T05:00+01:00", "2027-01-16 04:00Z"} {
		deadline, err := Steering{Deadline: text}.DeadlineFrom(start)
		require.NoError(t, err)
		assert.Equal(t, 90*time.Minute, deadline.Sub(start), text)
	}
	for _, text := range []string{"2027-01-16 05:00:00", "05:00", "300", "tomorrow"} {
		_, err := Steering{Deadline: text}.DeadlineFrom(start)
		assert.ErrorContains(t, err, "write a time with its zone")
	}
}
