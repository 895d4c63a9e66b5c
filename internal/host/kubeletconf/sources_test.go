package kubeletconf

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/host/envfile"
)

func line(kubeadm, operator string, literal ...string) CommandLine {
	return CommandLine{envfile.Unit{
		Args:  append(literal, "$KUBELET_KUBEADM_ARGS", "$KUBELET_EXTRA_ARGS"),
		Files: []envfile.File{{Path: KubeadmFlags, Text: `KUBELET_KUBEADM_ARGS="` + kubeadm + `"`}, {Path: "/etc/default/kubelet", Text: `KUBELET_EXTRA_ARGS="` + operator + `"`}},
	}}
}

func spelled(c CommandLine) (all []string) {
	for _, flag := range c.Flags() {
		all = append(all, flag.String())
	}
	return all
}

func TestFlags(t *testing.T) {
	assert.Equal(t,
		[]string{"--pod-max-pids=-1", "--v=2", "--v=3", "--v=4", "--max-pods=5", "--fail-swap-on=true", "false", "--newer=true", "--node-ip="},
		spelled(line("--pod-max-pids -1 -v 2 -v=3 -v4", "--max_pods 5 --fail-swap-on false --newer --node-ip=")))
}

func TestSetFlag(t *testing.T) {
	for _, c := range []struct{ kubeadm, before, flag, values, after string }{
		{"", "--pod-max-pids -1", "v", "3", "--pod-max-pids -1 --v=3"},
		{"", "--pod-max-pids -1 --runonce", "pod-max-pids", "9", "--pod-max-pids 9 --runonce"},
		{"", "--v 2 --provider-id=it's", "port", "1", "--v 2 --port=1 --provider-id=it's"},
		{"", "--v 2 --runonce", "v", "", "--runonce"},
		{"", "--runonce", "runonce", "True", "--runonce"},
		{"--v=2", "--v=4", "v", "4", "--v=4"},
		{"--v=2", "--v=4", "v", "2", ""},
		{"--v=2", "", "v", "4", "--v=4"},
		{"--node-labels=a=b", "", "node-labels", "c=d e=f", "--node-labels=c=d --node-labels=e=f"},
		{"--node-labels=a=b", "--node-labels=c=d --node-labels e=f", "node-labels", "e=f", "--node-labels e=f"},
		{"--feature-gates=A=true", "--feature-gates=B=true", "feature_gates", "", ""},
	} {
		edited, err := line(c.kubeadm, c.before).SetFlag(c.flag, strings.Fields(c.values)...)
		require.NoError(t, err)
		assert.Equal(t, line(c.kubeadm, c.after).Files, edited.Files, c)
	}
}

func TestAFlagOfTheUnitCanBeOverriddenButNotRemoved(t *testing.T) {
	edited, err := line("", "", "--max-pods=5").SetFlag("max-pods", "6")
	require.NoError(t, err)
	assert.Equal(t, "6", edited.Last("max-pods"))
	_, err = edited.SetFlag("max-pods")
	assert.ErrorContains(t, err, "--max-pods cannot be removed: it is written in the ExecStart")
}

func TestSettingAFlagChangesNoOther(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	flags := func() (text string) {
		for range random.IntN(5) {
			text += pick("--v=2", "-v 3", "--pod-max-pids -1", "--runonce", "--node-labels a=b", "--node-labels='c=d e'", "--provider-id=x") + pick(" ", "  ", " \\\n")
		}
		return text + pick("", "", "--provider-id=it's", "--node-labels=it's")
	}
	for range 2000 {
		before, name := line(flags(), flags()), pick("v", "pod-max-pids", "node-labels", "provider-id", "port")
		values := make([]string, random.IntN(3))
		for i := range values {
			values[i] = pick("2", "-1", "--x", "a b", "it's", `"\$`, "", "a=b")
		}
		after, err := before.SetFlag(name, values...)
		require.NoError(t, err)
		others := func(c CommandLine) []string {
			return slices.DeleteFunc(append(spelled(c), ""), func(flag string) bool { return strings.HasPrefix(flag, "--"+name+"=") })
		}
		require.Equal(t, others(before), others(after), "%q to %q", before.Files, after.Files)
		if Accumulates(name) {
			require.Equal(t, before.Files[0], after.Files[0])
			require.True(t, slices.Equal(values, valuesOf(line("", "").withOperators(after).occurrences(name))), "%q: %q", values, after.Files)
		} else {
			require.Equal(t, append([]string{""}, values...)[len(values)], after.Last(name), "%q to %q", before.Files, after.Files)
		}
		again, err := after.SetFlag(name, values...)
		require.NoError(t, err)
		require.Equal(t, after.Files, again.Files)
	}
}

func (c CommandLine) withOperators(other CommandLine) CommandLine {
	c.Files[1] = other.Files[1]
	return c
}

func TestPrecedence(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"config.yaml":      "{maxPods: 1, port: 1, podsPerCore: 1, eventBurst: 1, featureGates: {A: true, B: true}, kubeReserved: {pid: '1'}, evictionHard: {a: '1'}}",
		"d/10.conf":        "{maxPods: 2, port: 2, podsPerCore: 2, evictionHard: {b: '2'}}",
		"d/20/nested.conf": "{maxPods: 3, port: 3, eventBurst: null}",
		"d/30.yaml":        "{port: 9}",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	flags := "--max-pods=4 --feature-gates=B=false,C=true --kube-reserved=cpu=1 --anonymous-auth=false"
	sources, err := Read(line(flags, "--kube-reserved=memory=1Gi --config-dir="+dir+"/d"), dir+"/config.yaml")
	require.NoError(t, err)
	type fields = map[string]any
	before := fields{
		"maxPods": 4.0, "port": 3.0, "podsPerCore": 2.0, "featureGates": fields{"A": true, "B": false, "C": true}, "evictionHard": fields{"a": "1", "b": "2"},
		"kubeReserved": fields{"cpu": "1", "memory": "1Gi"}, "authentication": fields{"anonymous": fields{"enabled": false}},
	}
	require.Equal(t, before, sources.Settings())

	for field, value := range (fields{"maxPods": 7, "port": 7, "podsPerCore": nil, "featureGates.B": true, "kubeReserved.cpu": "2", "evictionHard": fields{"c": "3"}}) {
		edited, err := sources.Set(merge.At(field), value)
		require.NoError(t, err)
		assert.Equal(t, merge.At(field).Set(before, value), edited.Settings(), field)
	}
	assert.Equal(t, before, sources.Settings(), "an edit changed its receiver")

	same, err := sources.Set(merge.At("maxPods"), 4)
	require.NoError(t, err)
	assert.Equal(t, sources, same)

	gates, err := sources.Set(merge.At("featureGates"), fields{"B": true})
	require.NoError(t, err)
	assert.Equal(t, fields{"B": true, "C": true}, merge.At("featureGates").Get(gates.Settings()), "a gate that only the flag names stays")

	_, err = sources.Set(merge.At("eventBurst"), 5)
	assert.ErrorContains(t, err, "erases eventBurst")
}
