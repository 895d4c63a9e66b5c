// Package taint works out a node's taints from edits in the syntax of kubectl taint.
// As in Kubernetes, a taint is identified by its key and effect.
package taint

import (
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Edit sets or removes one taint. Setting replaces the value of a taint that is there already.
// A removal disregards the value, and without an effect it takes every taint with the key.
type Edit struct {
	Key, Value string
	Effect     corev1.TaintEffect
	Remove     bool
}

// Parse reads "key=value:Effect" or "key:Effect". With a trailing dash these remove the taint, as does "key-".
func Parse(spec string) (Edit, error) {
	var edit Edit
	rest, remove := strings.CutSuffix(strings.TrimSpace(spec), "-")
	rest, effect, hasEffect := strings.Cut(rest, ":")
	edit.Key, edit.Value, _ = strings.Cut(rest, "=")
	edit.Effect, edit.Remove = corev1.TaintEffect(effect), remove

	err := edit.validate()
	if effect == "" && (hasEffect || edit.Key != rest) {
		// Read as "key-", this would remove more than it names.
		err = errNoEffect
	}
	if err != nil {
		return Edit{}, fmt.Errorf("taint %q: %w", spec, err)
	}
	return edit, nil
}

var errNoEffect = errors.New("the effect must be NoSchedule, PreferNoSchedule or NoExecute, as in key=value:NoSchedule")

func (e Edit) validate() error {
	if problems := validation.IsQualifiedName(e.Key); len(problems) > 0 {
		return fmt.Errorf("invalid key: %s", problems[0])
	}
	if problems := validation.IsValidLabelValue(e.Value); len(problems) > 0 {
		return fmt.Errorf("invalid value: %s", problems[0])
	}
	switch e.Effect {
	case corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute:
		return nil
	case "":
		if e.Remove {
			return nil
		}
	}
	return errNoEffect
}

// String returns the edit in kubectl's syntax.
func (e Edit) String() string {
	taint := e.taint()
	if e.Remove {
		taint.Value = ""
		return taint.ToString() + "-"
	}
	return taint.ToString()
}

func (e Edit) taint() corev1.Taint {
	return corev1.Taint{Key: e.Key, Value: e.Value, Effect: e.Effect}
}

func (e Edit) covers(taint corev1.Taint) bool {
	return e.Key == taint.Key && (e.Effect == "" || e.Effect == taint.Effect)
}
