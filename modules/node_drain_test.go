package main

import (
	"fmt"
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/cluster/drain"
	"github.com/kuberefit/kuberefit/internal/cluster/drain/draintest"
)

func runNodeDrain(t *testing.T, fake *draintest.Fake, options map[string]any) map[string]any {
	t.Helper()
	all := map[string]any{"name": fake.Name, "kubeconfig": fake.Kubeconfig, "_ansible_diff": true}
	maps.Copy(all, options)
	return runModule(t, "node_drain", all)
}

func TestNodeDrainPreviewsThenActsThenRests(t *testing.T) {
	t.Parallel()
	fake := draintest.New(t)
	fake.RunKubelet()
	pod := fake.AddPod("web")

	for _, step := range []struct {
		state   string
		evicted []any
		before  string
	}{
		{"cordoned", []any{}, "schedulable\n"},
		{"drained", []any{pod}, "cordoned by kuberefit\npod " + pod + "\n"},
		{"released", []any{}, "cordoned by kuberefit\n"},
	} {
		options := map[string]any{"state": step.state, "timeout": "10m", "server": fake.Address, "_ansible_check_mode": true}
		node, pods := fake.Node(), fake.Pods()
		preview := runNodeDrain(t, fake, options)
		assert.Equal(t, node, fake.Node())
		assert.Equal(t, pods, fake.Pods())

		options["_ansible_check_mode"] = false
		answer := runNodeDrain(t, fake, options)
		assert.Equal(t, preview, answer)
		assert.Subset(t, answer, map[string]any{"failed": false, "changed": true, "cordoned": step.state != "released", "evicted": step.evicted})
		assert.Contains(t, fmt.Sprint(answer["diff"]), "before:"+step.before)
		assert.Equal(t, answer["cordoned"], drain.CordonedByUs(fake.Node()))

		assert.Subset(t, runNodeDrain(t, fake, options), map[string]any{"failed": false, "changed": false, "evicted": []any{}})
	}
	assert.Empty(t, fake.Pods())
}

func TestNodeDrainWhenBlocked(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		options                   map[string]any
		operator                  bool
		failed, changed, cordoned bool
		says                      string
	}{
		"uncordons":            {failed: true, says: "(first, second)"},
		"keeps an operator's":  {operator: true, failed: true, cordoned: true, says: "(first, second)"},
		"takes an operator's":  {operator: true, options: map[string]any{"always_cordon": true}, failed: true, changed: true, says: "(first, second)"},
		"keeps the cordon":     {options: map[string]any{"uncordon_after_failure": "no"}, failed: true, changed: true, cordoned: true, says: "(first, second)"},
		"warns and goes on":    {options: map[string]any{"fail_if_blocked": false}, changed: true, cordoned: true, says: "Going on although"},
		"deletes when allowed": {options: map[string]any{"fallback": true, "fallback_grace_period": "0"}, changed: true, cordoned: true, says: "fallback deleted"},
	} {
		t.Run(name, func(t *testing.T) {
			fake := draintest.New(t)
			fake.AddPod("web")
			fake.AddBudget("first", "web")
			fake.AddBudget("second", "web")
			fake.OperatorCordons(test.operator)

			answer := runNodeDrain(t, fake, test.options)
			assert.Subset(t, answer, map[string]any{"failed": test.failed, "changed": test.changed, "cordoned": test.cordoned})
			assert.Contains(t, fmt.Sprint(answer["msg"], answer["warnings"]), test.says)
			assert.Equal(t, test.cordoned, fake.Node().Spec.Unschedulable)
			assert.Equal(t, test.options["fallback"] == true, len(fake.Pods()) == 0)
		})
	}
}

func TestNodeDrainGracePeriod(t *testing.T) {
	t.Parallel()
	fake := draintest.New(t)
	fake.SetReady(corev1.ConditionUnknown)
	for name, test := range map[string]struct{ given, want any }{"own": {nil, draintest.PodGraceSeconds}, "given": {300, 300}} {
		pod := fake.AddPod(name)
		answer := runNodeDrain(t, fake, map[string]any{"grace_period": test.given, "pod_selector": "app=" + name})
		require.Equal(t, false, answer["failed"], answer)
		assert.Contains(t, fmt.Sprint(answer["warnings"]), "may still run: "+pod)
		assert.EqualValues(t, test.want, *fake.Pods()[name].DeletionGracePeriodSeconds)
	}
}

func TestNodeDrainRejectsBadInputBeforeCordoning(t *testing.T) {
	t.Parallel()
	fake := draintest.New(t)
	for want, options := range map[string]map[string]any{
		"pod_selector is not a label selector": {"pod_selector": "app in"},
		"server must be host:port":             {"server": "https://" + fake.Address},
		"must be more than zero":               {"timeout": 0},
		"must not be negative":                 {"retries": -1},
		"no node named absent":                 {"name": "absent"},
		"forbidden":                            {"kubeconfig": fake.KubeconfigFor(t, "nobody")},
	} {
		answer := runNodeDrain(t, fake, options)
		assert.Subset(t, answer, map[string]any{"failed": true, "changed": false})
		assert.Contains(t, answer["msg"], want)
	}
	assert.False(t, fake.Node().Spec.Unschedulable)
}
