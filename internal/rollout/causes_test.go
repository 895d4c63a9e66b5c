package rollout

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kuberefit/kuberefit/pkg/plan"
)

func refusal(check plan.Check, node, message string) plan.Finding {
	return plan.Finding{Check: check, Node: node, Message: message, Blocking: true}
}

func TestOnlyCausesAreGiven(t *testing.T) {
	apiDown := func(node string) plan.Finding { return refusal(plan.HealthCheck, node, "the API server is not ready") }
	memberDown := refusal(plan.EtcdHealthCheck, "", "etcd member cp3 is not healthy (timeout); repair it")
	noGate := func(component, variable string) plan.Finding {
		return refusal(plan.FlagsCheck, "cp1", component+" v1.34.3 has no feature gate X; correct "+variable)
	}
	for name, each := range map[string]struct{ kept, following []plan.Finding }{
		"an unreachable host": {
			[]plan.Finding{refusal(plan.UnreachableCheck, "cp3.example", "Ansible cannot reach it"), apiDown("cp30")},
			[]plan.Finding{apiDown("cp3"), memberDown, refusal(plan.LimitCheck, "cp1", "the run leaves out cp3; include it")},
		},
		"a runtime that is down": {
			[]plan.Finding{refusal(plan.HostCheck, "cp3", "no answer; start the container runtime")},
			[]plan.Finding{apiDown("cp3"), memberDown},
		},
		"swap is no outage": {kept: []plan.Finding{apiDown("cp3"), refusal(plan.HostCheck, "cp3", "swap is on")}},
		"a member of etcd":  {[]plan.Finding{memberDown, apiDown("cp2")}, []plan.Finding{apiDown("cp3")}},
		"a wrong version": {
			[]plan.Finding{refusal(plan.VersionCheck, "", "it is a downgrade"), refusal(plan.ClockCheck, "w1", "its clock is ahead")},
			[]plan.Finding{refusal(plan.ProgramsCheck, "w1", "no such file"), noGate("kubelet", "a_b")},
		},
		"one node's version": {kept: []plan.Finding{refusal(plan.VersionCheck, "w2", "it is a downgrade"), refusal(plan.ProgramsCheck, "w1", "no such file")}},
		"a variable with no value": {
			[]plan.Finding{refusal(plan.VariableCheck, "cp1", "a_b cannot be evaluated"), noGate("kubelet", "a_bc")},
			[]plan.Finding{noGate("kubelet", "a_b")},
		},
		"one gate for all components": {
			[]plan.Finding{noGate("kube-apiserver", "a_b"), noGate("kube-scheduler", "c_d")},
			[]plan.Finding{noGate("kubelet", "a_b"), refusal(plan.FlagsCheck, "cp1", "kube-proxy v1.34.3 would not start: unrecognized feature gate: X; correct a_b")},
		},
		"a full disk": {
			[]plan.Finding{refusal(plan.DiskCheck, "w1", "make room"), refusal(plan.ProgramsCheck, "w2", "no such file")},
			[]plan.Finding{refusal(plan.ProgramsCheck, "w1", "no space left")},
		},
	} {
		assert.Equal(t, each.kept, causes(slices.Concat(each.kept, each.following)), name)
		if len(each.following) > 0 {
			assert.NotEmpty(t, causes(each.following), name)
		}
	}
}

func TestAWaivedCauseHidesNothing(t *testing.T) {
	down := refusal(plan.HealthCheck, "cp3", "the API server is not ready")
	assert.Equal(t, []plan.Finding{down}, causes([]plan.Finding{{Check: plan.UnreachableCheck, Node: "cp3"}, down}))
}

func TestARefusedRunBeginsWithItsFirstCause(t *testing.T) {
	s := newRefusedSite()
	assert.Equal(t, "cp3: Ansible cannot reach it; repair it, or add unreachable to refit_waive to go on without it [unreachable]\n"+
		"cp1, cp2: kube-apiserver v1.33.4 has no feature gate NoSuchGate; correct kube_feature_gates [flags]", decide(t, s.Run, s.observed, nil).Stop)
}
