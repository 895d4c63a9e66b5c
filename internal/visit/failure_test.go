package visit

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kuberefit/kuberefit/internal/host/undo"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

func TestAFailureNamesItsStepAndItsVariable(t *testing.T) {
	flags := []config.Change{{Path: "image", After: "x:v1.34.3"}, {Path: "--event-ttl", After: "2h", Source: "event_ttl_duration"}, {Path: "--token-auth-file", After: "/tokens.csv", Source: "extra_args"}}
	order := orderOf(plan.ControlPlanePass, drainStep, plan.Step{Node: "n", Action: plan.Restart, Subject: "etcd"}, plan.Step{Node: "n", Action: plan.Restart, Subject: "kube-apiserver", Changes: flags},
		plan.Step{Node: "n", Action: plan.WriteConfigFile, Changes: []config.Change{{Path: "a", Source: "unrelated"}}})
	const restart = "restart etcd and kube-apiserver"
	for cause, want := range map[error]Failure{
		undo.Done(errors.New("n: restart: open /tokens.csv: no such file")): {Doing: restart, Cause: "open /tokens.csv: no such file", Variables: []string{"extra_args"}, RolledBack: true},
		errors.New("n: restart: it keeps exiting"):                          {Doing: restart, Cause: "it keeps exiting", Variables: []string{"event_ttl_duration", "extra_args", "kube_version"}},
	} {
		want.Node = "n"
		assert.Equal(t, want, (&Runner{Order: order, At: Apply}).Explain(cause))
	}
	assert.Equal(t, Failure{Node: "n", Doing: "drain", Cause: "a pod remains", Limits: limits[Drain]}, (&Runner{Order: order, At: Drain}).Explain(errors.New("a pod remains")))
}
