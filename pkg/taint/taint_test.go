package taint

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestParse(t *testing.T) {
	for spec, want := range map[string]Edit{
		"a=b:NoSchedule":            {Key: "a", Value: "b", Effect: "NoSchedule"},
		"example.com/a-b:NoExecute": {Key: "example.com/a-b", Effect: "NoExecute"},
		"a=:PreferNoSchedule":       {Key: "a", Effect: "PreferNoSchedule"},
		"a=b:NoSchedule-":           {Key: "a", Value: "b", Effect: "NoSchedule", Remove: true},
		"a-":                        {Key: "a", Remove: true},
	} {
		got, err := Parse(spec)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for spec, want := range map[string]string{
		"":                 "invalid key",
		"a b:NoSchedule":   "invalid key",
		"a=b=c:NoSchedule": "invalid value",
		"a":                "the effect must be",
		"a=b":              "the effect must be",
		"a=b-":             "the effect must be",
		"a:-":              "the effect must be",
		"a:noschedule":     "the effect must be",
		"a:NoSchedule:x":   "the effect must be",
	} {
		_, err := Parse(spec)
		assert.ErrorContains(t, err, want, spec)
	}
}

func edits(t *testing.T, specs string) (all []Edit) {
	for spec := range strings.FieldsSeq(specs) {
		edit, err := Parse(spec)
		require.NoError(t, err)
		all = append(all, edit)
	}
	return all
}

func taints(t *testing.T, specs string) (all []corev1.Taint) {
	for _, edit := range edits(t, specs) {
		all = append(all, edit.taint())
	}
	return all
}

func TestApply(t *testing.T) {
	const role, legacy = controlPlaneKey + ":NoSchedule", legacyKey + ":NoSchedule"
	for name, c := range map[string]struct {
		taints, owned, edits  string
		controlPlane          *bool
		prune                 bool
		wantTaints, wantOwned string
	}{
		"adds after the others":    {taints: "x:NoExecute", edits: "a=1:NoSchedule", wantTaints: "x:NoExecute a=1:NoSchedule", wantOwned: "a=1:NoSchedule"},
		"overwrites in place":      {taints: "a=1:NoSchedule a=1:NoExecute", edits: "a=2:NoSchedule", wantTaints: "a=2:NoSchedule a=1:NoExecute", wantOwned: "a=2:NoSchedule"},
		"repeated edit":            {edits: "a:NoSchedule a:NoSchedule", wantTaints: "a:NoSchedule", wantOwned: "a:NoSchedule"},
		"removes one effect":       {taints: "a=1:NoSchedule a:NoExecute", owned: "a=1:NoSchedule", edits: "a=2:NoSchedule-", wantTaints: "a:NoExecute"},
		"removes a whole key":      {taints: "a:NoSchedule a:NoExecute ab:NoSchedule", edits: "a- gone-", wantTaints: "ab:NoSchedule"},
		"present is not adopted":   {taints: "a:NoSchedule", edits: "a:NoSchedule", wantTaints: "a:NoSchedule"},
		"prune adopts":             {taints: "a:NoSchedule", edits: "a:NoSchedule", prune: true, wantTaints: "a:NoSchedule", wantOwned: "a:NoSchedule"},
		"owned stays unpruned":     {taints: "a:NoSchedule", owned: "a:NoSchedule", wantTaints: "a:NoSchedule", wantOwned: "a:NoSchedule"},
		"prunes only its own":      {taints: "a:NoSchedule a:NoExecute", owned: "a:NoSchedule", prune: true, wantTaints: "a:NoExecute"},
		"taken over by another":    {taints: "a=theirs:NoSchedule", owned: "a=ours:NoSchedule", prune: true, wantTaints: "a=theirs:NoSchedule"},
		"migrates the legacy key":  {taints: legacy + " x:NoExecute", controlPlane: new(true), wantTaints: "x:NoExecute " + role},
		"role is never owned":      {taints: role, owned: role, controlPlane: new(true), prune: true, wantTaints: role},
		"also a worker":            {taints: legacy + " " + role + " x:NoExecute", controlPlane: new(false), wantTaints: "x:NoExecute"},
		"role left alone":          {taints: legacy, prune: true, wantTaints: legacy},
		"an edit outranks no role": {edits: role, controlPlane: new(false), wantTaints: role, wantOwned: role},
		"an edit outranks a role":  {taints: role + " x:NoExecute", edits: role + "-", controlPlane: new(true), wantTaints: "x:NoExecute"},
	} {
		t.Run(name, func(t *testing.T) {
			request := Request{Edits: edits(t, c.edits), ControlPlane: c.controlPlane, Prune: c.prune}
			current := State{taints(t, c.taints), taints(t, c.owned)}
			next, err := request.Apply(current)
			require.NoError(t, err)
			assert.Equal(t, State{taints(t, c.wantTaints), taints(t, c.wantOwned)}, next)
			assert.Equal(t, State{taints(t, c.taints), taints(t, c.owned)}, current, "the argument was modified")

			again, err := request.Apply(next)
			require.NoError(t, err)
			assert.Equal(t, next, again)
		})
	}
}

func TestApplyKeepsTheTimeOfAnUnchangedTaint(t *testing.T) {
	current := State{Taints: []corev1.Taint{{Key: "a", Effect: "NoExecute", TimeAdded: new(metav1.Now())}}}
	next, err := Request{Edits: edits(t, "a:NoExecute"), Prune: true}.Apply(current)
	require.NoError(t, err)
	assert.Equal(t, current.Taints, next.Taints)
}

func TestApplyRefusesContradictions(t *testing.T) {
	for _, specs := range []string{"a=1:NoSchedule a=2:NoSchedule", "a:NoSchedule a-", "a- a:NoSchedule", "a:NoExecute- a=1:NoExecute"} {
		_, err := Request{Edits: edits(t, specs)}.Apply(State{})
		assert.ErrorContains(t, err, "contradict", specs)
	}
	_, err := Request{Edits: []Edit{{Key: "a"}}}.Apply(State{})
	assert.ErrorContains(t, err, "the effect must be")
}
