package taint

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

const (
	controlPlaneKey = "node-role.kubernetes.io/control-plane"
	legacyKey       = "node-role.kubernetes.io/master"
)

// State is a node's taints, and those among them that earlier requests set.
type State struct {
	Taints []corev1.Taint
	// Owned is all that [Request.Prune] may remove. Store it together with Taints.
	Owned []corev1.Taint
}

// Request is what should be true of a node's taints. Taints that it does not mention stay.
type Request struct {
	Edits []Edit
	// ControlPlane, if not nil, says whether the node has kubeadm's control-plane taint. Either way the
	// legacy master taint goes, in the same step. An edit that names one of the two takes precedence.
	ControlPlane *bool
	// Prune makes the taints that Edits set the whole of what is owned: those already on the node are
	// adopted, and other owned taints are removed. A taint whose value someone else changed is no longer owned.
	Prune bool
}

// Validate reports a malformed edit, or two that contradict each other.
func (r Request) Validate() error {
	for i, edit := range r.Edits {
		if err := edit.validate(); err != nil {
			return fmt.Errorf("taint %q: %w", edit, err)
		}
		for _, earlier := range r.Edits[:i] {
			overlap := earlier.covers(edit.taint()) || edit.covers(earlier.taint())
			if overlap && (earlier.Remove != edit.Remove || !edit.Remove && earlier.Value != edit.Value) {
				return fmt.Errorf("taints %q and %q contradict each other", earlier, edit)
			}
		}
	}
	return nil
}

// Apply returns the state after the request, and leaves its argument as it was. Taints keep their order.
// Applying a request to its own result changes nothing.
func (r Request) Apply(current State) (State, error) {
	if err := r.Validate(); err != nil {
		return State{}, err
	}
	taints, owned := slices.Clone(current.Taints), slices.Clone(current.Owned)
	if r.Prune {
		taints = slices.DeleteFunc(taints, func(t corev1.Taint) bool { return contains(owned, t) && !r.mentions(t) })
		owned = nil
	}
	if r.ControlPlane != nil {
		taints = r.withRole(taints, *r.ControlPlane)
	}
	for _, edit := range r.Edits {
		if edit.Remove {
			taints = slices.DeleteFunc(taints, edit.covers)
			continue
		}
		wanted := edit.taint()
		present := contains(taints, wanted)
		if r.Prune || !present {
			owned = append(owned, wanted)
		}
		if i := slices.IndexFunc(taints, edit.covers); i < 0 {
			taints = append(taints, wanted)
		} else if !present {
			taints[i] = wanted
		}
	}

	next := State{Taints: taints}
	for _, taint := range taints {
		if contains(owned, taint) {
			taint.TimeAdded = nil
			next.Owned = append(next.Owned, taint)
		}
	}
	return next, nil
}

func (r Request) withRole(taints []corev1.Taint, controlPlane bool) []corev1.Taint {
	role := Edit{Key: controlPlaneKey, Effect: corev1.TaintEffectNoSchedule}
	legacy := Edit{Key: legacyKey, Effect: corev1.TaintEffectNoSchedule}
	if controlPlane && !slices.ContainsFunc(taints, role.covers) && !r.mentions(role.taint()) {
		taints = append(taints, role.taint())
	}
	return slices.DeleteFunc(taints, func(t corev1.Taint) bool {
		return !r.mentions(t) && (legacy.covers(t) || !controlPlane && role.covers(t))
	})
}

func (r Request) mentions(taint corev1.Taint) bool {
	return slices.ContainsFunc(r.Edits, func(edit Edit) bool { return edit.covers(taint) })
}

func contains(taints []corev1.Taint, wanted corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&wanted) && t.Value == wanted.Value })
}
