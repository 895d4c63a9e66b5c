package preflight

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/cluster/etcd"
	"github.com/kuberefit/kuberefit/internal/kubetest"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

func TestTheRealBinariesNameEveryComplaint(t *testing.T) {
	for _, release := range []string{"1.30.3", "1.34.3"} {
		path := kubetest.Binary(t, "kube-apiserver", release)
		complaints, err := ask(t.Context(), path, []string{"--gone=1", "--apiserver-count=3", "--also-gone", "x", "--event-ttl=soon", "--feature-gates=A=true,AllBeta=true,B=false"}, "--version")
		require.NoError(t, err)
		plugins, err := unknownPlugins(t.Context(), path, map[string]string{"enable-admission-plugins": "NodeRestriction,PodSecurityPolicy,ValidatingAdmissionWebhook"})
		require.NoError(t, err)
		var subjects []string
		for _, each := range append(complaints, plugins...) {
			subjects = append(subjects, each.subject)
		}
		assert.ElementsMatch(t, []string{"--gone", "--also-gone", "--event-ttl", "A", "B", "PodSecurityPolicy"}, subjects, release)
	}
}

func TestEtcdMembers(t *testing.T) {
	member := func(name, release string) etcd.Member {
		return etcd.Member{Name: name, Version: version.MustParse(release)}
	}
	c := Cluster{
		Plan:     plan.Plan{Steps: []plan.Step{{Node: "cp1", Subject: "etcd", Restarts: []string{"etcd"}}}},
		Observed: plan.Cluster{Nodes: []plan.Node{{ControlPlane: &plan.ControlPlane{Etcd: version.MustParse("3.5.32"), EtcdTarget: version.MustParse("3.6.5")}}}},
	}
	for want, change := range map[string]func([]etcd.Member){
		"^$":                        func(m []etcd.Member) { m[0].Problem = errors.New("down, and about to be restarted") },
		"member cp2 is not healthy": func(m []etcd.Member) { m[1].Problem = errors.New("down") },
		"cp1 has the alarm NOSPACE": func(m []etcd.Member) { m[0].Alarms = []string{"NOSPACE"} },
		"member cp3 is at v3.5.21":  func(m []etcd.Member) { m[2] = member("cp3", "3.5.21") },
	} {
		members := []etcd.Member{member("cp1", "3.5.32"), member("cp2", "3.5.32"), member("cp3", "3.5.32")}
		change(members)
		var found findings
		c.judgeMembers(members, "cp1", nil, &found)
		var refusals string
		if err := (plan.Plan{Findings: found}).Err(); err != nil {
			refusals = fmt.Sprint(err)
		}
		assert.Regexp(t, want, refusals)
	}
}
