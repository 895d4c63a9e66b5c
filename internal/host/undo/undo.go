// Package undo tells a failure after which the earlier component runs again from one that leaves work behind.
package undo

import "errors"

type undone struct{ error }

func (u undone) Unwrap() error { return u.error }

// Done marks a failure whose change has been taken back, or was never made.
func Done(failure error) error { return undone{failure} }

// IsDone reports whether a failure has that mark.
func IsDone(failure error) bool {
	_, is := errors.AsType[undone](failure)
	return is
}
