package inventory

import (
	"fmt"
	"strings"
	"time"
)

// DeadlineFrom returns the time after which a run that starts now begins no further host, or zero.
func (s Steering) DeadlineFrom(start time.Time) (time.Time, error) {
	text := strings.TrimSpace(s.Deadline)
	if text == "" {
		return time.Time{}, nil
	}
	if lasts, err := time.ParseDuration(text); err == nil {
		return start.Add(lasts), nil
	}
	// YAML reads an unquoted time itself, and Ansible hands it on with a space in it.
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00"} {
		if deadline, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return deadline, nil
		}
	}
	return time.Time{}, fmt.Errorf("refit_deadline is %q; write a time with its zone, such as 2027-01-16T05:00+01:00, or a duration, such as 90m", text)
}
