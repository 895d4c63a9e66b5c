package rollout

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

var parse = version.MustParse

func TestWhereTheReleasesOnTheWayComeFrom(t *testing.T) {
	stored, s := parse("1.29.4"), inventory.Settings{Version: parse("1.34.3"), Via: []version.Version{parse("1.28.1"), parse("1.31.2")}}
	s.KubeadmChecksums = inventory.ChecksumTable{runtime.GOARCH: {"1.30.9": "a", "1.31.9": "a", "v1.32.9": "a", "1.32.10": "a", "1.32.11": "0"}}
	nodes := []plan.Node{{Kubelet: stored, ControlPlane: &plan.ControlPlane{Version: parse("1.30.3")}}, {Kubelet: stored}}
	site := func(minor version.Version) (version.Version, error) {
		return parse(fmt.Sprintf("1.%d.7", minor.Minor())), nil
	}
	assert.Equal(t, "[{30 v1.30.3 } {31 v1.31.2 } {32 v1.32.10 } {33 v1.33.7 }]", fmt.Sprint(route(stored, stored, nodes, s, site)))

	nodes[0].ControlPlane.Version = stored
	assert.Equal(t, stored, route(stored, parse("1.28.1"), nodes, s, site)[0].Release, "kube-proxy lags")
	s.Version = parse("1.30.3")
	assert.Empty(t, route(stored, stored, nodes, s, site))
	nodes[1].Kubelet = parse("1.26.1")
	assert.Equal(t, []Waypoint{{Minor: 29, Release: stored}}, route(stored, stored, nodes, s, site), "a kubelet would fall out of the skew policy")
}

func TestAnApprovedPlanFixesTheReleases(t *testing.T) {
	run, observed := newRun("new", 1)
	run.Members[0].Incomplete = true
	run.Members[0].Route = route(parse("1.31.4"), version.Version{}, nil, inventory.Settings{Version: parse("1.34.3")}, func(version.Version) (version.Version, error) {
		return version.Version{}, errors.New("no answer")
	})
	assert.Contains(t, decide(t, run, observed, nil).Stop, `a release of 1.32, 1.33, and none is to be had (no answer); name the latest ones that your mirror has, in the form refit_via: ["1.32.0", "1.33.0"]`)

	via := []version.Version{parse("1.32.3"), parse("1.33.4")}
	run.Members[0].Route[1].Release, run.Approved = parse("1.33.9"), new(encode(t, &Preview{Format: 1, Plan: plan.Plan{Via: via, Steps: []plan.Step{}}}))
	decision := decide(t, run, observed, nil)
	assert.Equal(t, via, decision.Course.Via)
	assert.Equal(t, []string{"Plan again"}, titlesOf(decision.Rounds))
}

func walkingRun(to int) (*Run, plan.Cluster, *Course) {
	run, observed := newRun("new", 2)
	course := &Course{}
	for minor := current.Minor() + 1; minor < to; minor++ {
		course.Via = append(course.Via, parse(fmt.Sprintf("1.%d.1", minor)))
	}
	for i := range run.Members {
		member, compared := &run.Members[i], Comparison{}
		if member.ControlPlane != nil {
			compared.ControlPlane = &controlplane.Observation{Cluster: plan.Cluster{Nodes: observed.Nodes[i : i+1]}}
		}
		member.Wants, member.Via = parse(fmt.Sprintf("1.%d.1", to)), slices.Repeat([]Comparison{compared}, len(course.Via))
	}
	return run, observed, course
}

func TestASettingWaitsForTheVersionThatHasIt(t *testing.T) {
	run, observed, course := walkingRun(37)
	run.Members[2].Via[1].Rejected = []string{"NewGate"}
	again := decide(t, run, observed, course)
	assert.Equal(t, []string{"Plan again"}, titlesOf(again.Rounds))
	for i, want := range [][]string{{"NewGate"}, {"NewGate"}, nil} {
		assert.Equal(t, want, again.Course.withheldAt(course.Via[i]))
	}
	assert.NotNil(t, decide(t, run, observed, &again.Course).Preview, "one that is rejected again is not the inventory's, and its refusal stands")
}

func TestSeveralHopsFitThePlaybook(t *testing.T) {
	run, observed, course := walkingRun(38)
	decision := decide(t, run, observed, course)
	assert.Equal(t, []string{"Stage binaries and images", "Take the control plane to v1.36.1", "Update the workers", "Take the control plane to v1.38.1", "Update the workers", "Verify"}, titlesOf(decision.Rounds))
	assert.NotEqual(t, decision.Rounds[2].Visits[0].Ticket.Hop, decision.Rounds[4].Visits[0].Ticket.Hop)
	var carried []plan.Step
	for _, round := range decision.Rounds {
		for _, each := range round.Visits {
			carried = append(carried, each.Steps...)
		}
	}
	assert.Equal(t, decision.Preview.Steps, carried)
	assert.Equal(t, course.Via, decision.Course.Report(Progress{}, decision.Course.Started).Via)
	assert.Subset(t, decision.Preview.Lines(), []string{
		"Kubernetes v1.33.4 -> v1.34.1 -> v1.35.1 -> v1.36.1 -> v1.37.1 -> v1.38.1.", "  w1, w2: restart kubelet (twice); drain (twice)", "  3. Control plane for v1.35.1, one at a time: cp1, cp2",
	})

	run, observed, course = walkingRun(60)
	decision = decide(t, run, observed, course)
	require.Empty(t, decision.Rounds)
	assert.Contains(t, decision.Stop, "set kube_version to an earlier minor version first")
}
