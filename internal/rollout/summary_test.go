package rollout

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

func TestTheSummaryOfARerun(t *testing.T) {
	at := version.MustParse("1.34.3")
	rest := plan.Plan{From: at, To: at, Steps: []plan.Step{
		{Action: plan.ConfigureKubelet, Node: "w1", Changes: []config.Change{{Path: "maxPods", Source: "kubelet_max_pods no longer asks for it"}}},
	}}
	assert.Equal(t, "Kubernetes stays at v1.34.3.", Preview{Plan: rest}.headline())
	assert.Equal(t, []string{"kubelet_max_pods (deleted)"}, VariablesOf(rest.Steps))

	rest.Steps = append(rest.Steps, plan.Step{Action: plan.ReplaceKubelet, Node: "w1"})
	assert.Equal(t, "The upgrade to Kubernetes v1.34.3 is unfinished.", Preview{Plan: rest}.headline())
}
