package health

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestOnlyWhatWorkedIsRequired(t *testing.T) {
	always, never := func(int) bool { return true }, func(int) bool { return false }
	for name, c := range map[string]struct {
		before, after  func(attempt int) bool
		waive          []string
		warns, refuses bool
	}{
		"it works on":           {before: always, after: always},
		"it comes back":         {before: always, after: func(n int) bool { return n > 20 }},
		"it breaks":             {before: always, after: never, refuses: true},
		"it never passes twice": {before: always, after: func(n int) bool { return n%2 == 0 }, refuses: true},
		"it was broken":         {before: never, after: never, warns: true},
		"it is waived":          {before: always, after: never, waive: []string{"dns"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			warned, works, attempts := false, c.before, 0
			g := &Gate{Rules: Rules{Waive: c.waive}, Node: "w1", Timeout: time.Minute, Warn: func(string, ...any) { warned = true }}
			g.Keep(t.Context(), Check{Name: "dns", What: "an answer", Look: "dig", Run: func(context.Context) error {
				if attempts++; !works(attempts) {
					return errors.New("silence")
				}
				return nil
			}})
			g.Recorded()
			works, attempts = c.after, 0
			err := g.Require(t.Context())
			assert.Equal(t, []bool{c.warns, c.refuses}, []bool{warned, err != nil}, name)
			if c.refuses {
				assert.Regexp(t, "before the change on w1, .*an answer.*: silence\nSee `dig`.*add dns to refit_health_waive", err, name)
			}
		})
	}
}

func TestSpellingsThatWouldDoNothing(t *testing.T) {
	assert.NoError(t, Rules{Watch: []string{"shop/Deployment/web"}, Waive: []string{"all", "dns", "ci/*"}}.CheckSpelling())
	for _, rules := range []Rules{{Watch: []string{"shop/web"}}, {Watch: []string{"shop/job/web"}}, {Waive: []string{"dsn"}}, {Waive: []string{"ci/["}}} {
		assert.Error(t, rules.CheckSpelling(), rules)
	}
}

func TestWhatCountsAsAPodsRegression(t *testing.T) {
	pod := func(uid, kind, status string) (pod corev1.Pod) {
		text := fmt.Sprintf("{metadata: {uid: %s, ownerReferences: [{kind: %s, uid: owner, controller: true}]}, spec: {restartPolicy: Always}, status: {%s}}", uid, kind, status)
		require.NoError(t, yaml.Unmarshal([]byte("--- "+text), &pod))
		return pod
	}
	const ready = "conditions: [{type: Ready, status: 'True'}]"
	for _, c := range []struct {
		kind, uid, status, problem string
		final                      bool
	}{
		{"ReplicaSet", "a", ready, "", false},
		{"ReplicaSet", "a", "", "is not ready", false},
		{"ReplicaSet", "b", "", "", false},
		{"DaemonSet", "b", "", "is not ready", false},
		{"DaemonSet", "a", "containerStatuses: [{restartCount: 3}]", "keeps exiting", true},
		{"DaemonSet", "a", ready + ", containerStatuses: [{restartCount: 1, state: {running: {startedAt: '" + time.Now().Add(time.Hour).Format(time.RFC3339) + "'}}}]", "has only just restarted", false},
		{"ReplicaSet", "a", "phase: Failed, reason: OutOfpods, message: full", "was ended by the kubelet (OutOfpods: full)", true},
	} {
		problem, final := regression(new(pod("a", c.kind, ready)), []corev1.Pod{pod(c.uid, c.kind, c.status)}, time.Time{})
		assert.Equal(t, []any{c.problem, c.final}, []any{problem, final}, c)
	}
}
