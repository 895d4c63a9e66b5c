package config_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/pkg/config"
)

const (
	v3Cluster = "apiVersion: kubeadm.k8s.io/v1beta3\nkind: ClusterConfiguration\n"
	v4Cluster = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n"
)

func parse(t *testing.T, text string) config.File {
	t.Helper()
	file, err := config.Parse("test.yaml", []byte(text))
	require.NoError(t, err)
	return file
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := v3Cluster + "dns:\n  disabled: true\napiServer:\n  extraArgs:\n    v: \"2\"\nscheduler:\n  extraArgs:\n    v: \"2\"\n"
	for name, text := range map[string]string{
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"BOM":             "\ufeff" + clean,
		"comments":        "# top\n" + strings.ReplaceAll(clean, "\n", " # note\n"),
		"empty documents": "---\n# nothing\n---\n" + clean + "---\n...\n",
		"YAML 1.1":        strings.Replace(clean, "true", "yes", 1),
		"anchors":         v3Cluster + "dns: {disabled: true}\napiServer: &a {extraArgs: {v: '2'}}\nscheduler: {<<: *a}\n",
		"JSON":            `{"apiVersion":"kubeadm.k8s.io/v1beta3","kind":"ClusterConfiguration","dns":{"disabled":true},"apiServer":{"extraArgs":{"v":"2"}},"scheduler":{"extraArgs":{"v":"2"}}}`,
	} {
		assert.Equal(t, parse(t, clean), parse(t, text), name)
	}
}

func TestParseErrorsNameFileAndLine(t *testing.T) {
	for text, want := range map[string]string{
		v4Cluster + strings.Repeat("a: 1\n", 3000):    "test.yaml: line 104: a replaces that of line 103, and more than 100 keys are repeats",
		v4Cluster + "a: b\npassword: *hunter2\n":      "test.yaml: line 4: an alias has no anchor",
		v4Cluster + "password: !!int hunter2\n":       "test.yaml: line 3: a value does not fit its tag",
		v4Cluster + "password: {{ hunter2 }}\n":       "test.yaml: line 3: a key is empty, a list or a mapping",
		v4Cluster + "password: &hunter2 [*hunter2]\n": "test.yaml: line 3: an anchor contains its own alias",
		v4Cluster + "a: [hunter2\nb: c\n":             "did not find expected ',' or ']'",
		v4Cluster + "a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a, ", 1000) + "]": "test.yaml: line 4: excessive aliasing",
		v4Cluster + "dns:\n\tdisabled: true\n":                                  "test.yaml: line 4: found character that cannot start any token (line 4 is indented with a tab)",
		v4Cluster + "a:\u00a0b\nc: d\n":                                         "(line 3 has a no-break space)",
		v4Cluster + "kubernetesVersion: 1.30\n":                                 "test.yaml: line 3: kubernetesVersion must be a string, not a number",
		v4Cluster + "apiServer:\n  extraArgs:\n    v: '2'\n":                    "test.yaml: line 5: apiServer.extraArgs must be a list, not a mapping",
		v4Cluster + "scheduler:\n  extraArgs:\n  - name: v\n    value: 2\n":     "test.yaml: line 6: scheduler.extraArgs.0.value must be a string, not a number",
		v3Cluster + "etcd:\n  local:\n    extraArgs:\n      client-auth: yes\n": "test.yaml: line 6: etcd.local.extraArgs.client-auth must be a string, not true or false",
		v4Cluster + "---\n" + v3Cluster:                                         "test.yaml: line 4: a second ClusterConfiguration",
		"kind: ClusterConfiguration\n":                                          "test.yaml: line 1: the document needs both apiVersion and kind",
		v4Cluster + "x: " + strings.Repeat("[", 101) + strings.Repeat("]", 101): "test.yaml: line 3: nested more than 100 levels",
		v4Cluster + "x: " + strings.Repeat("[", 500_000):                        "exceeded max depth",
		v4Cluster + aliasBomb():                                                 "excessive aliasing",
		"\t" + v4Cluster:                                                        "test.yaml: line 1: found character",
		"- a\n":                                                                 "test.yaml: line 1: a document must be a mapping",
		v4Cluster + "#" + strings.Repeat("x", 1<<20):                            "more than the limit",
	} {
		_, err := config.Parse("test.yaml", []byte(text))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.Less(t, len(err.Error()), 120)
	}
}

func TestTheLastOfTwoEqualKeysWins(t *testing.T) {
	text := v3Cluster + "dns: {imageTag: a}\nscheduler:\n  extraArgs:\n    profiling: 'True'\n    profiling: 'false'\ndns: {imageRepository: b}\n"
	assert.Equal(t, parse(t, v3Cluster+"scheduler: {extraArgs: {profiling: 'false'}}\ndns: {imageRepository: b}"), parse(t, text))
	assert.ElementsMatch(t, []string{"line 7: profiling replaces that of line 6", "line 8: dns replaces that of line 3"}, config.RepeatedKeys([]byte(text)))
}

func TestUnmarshal(t *testing.T) {
	var into struct {
		Pin  int8      `json:"pin"`
		When time.Time `json:"when"`
	}
	require.NoError(t, config.Unmarshal([]byte("---\n---\npin: 1\npin: 2\n---\npin: 3"), &into))
	assert.EqualValues(t, 2, into.Pin)
	assert.EqualError(t, config.Unmarshal([]byte("pin: 12345"), &into), "pin must be a number that fits int8")
	assert.EqualError(t, config.Unmarshal([]byte("when: hunter2"), &into), "parsing time ******** as ********: cannot parse ******** as ********")
}

func TestSet(t *testing.T) {
	document := parse(t, v4Cluster+"dns:\nclusterName: x\n")[0]
	require.NoError(t, document.Set(true, "dns", "disabled"))
	assert.Equal(t, true, document.Get("dns", "disabled"))
	assert.ErrorContains(t, document.Set(1, "clusterName", "below"), "clusterName.below")
	assert.Equal(t, "x", document.Text("clusterName"))
}

func TestSetArg(t *testing.T) {
	document := parse(t, v4Cluster+"apiServer:\n  extraArgs: [{name: a, value: '1'}, {name: b, value: '2'}, {name: a, value: '3'}]\n")[0]
	require.NoError(t, document.SetArg(config.APIServerArgs, "a", "4"))
	require.NoError(t, document.SetArg(config.APIServerArgs, "c", "5", "6"))
	require.NoError(t, document.SetArg(config.APIServerArgs, "b"))
	assert.Equal(t, []config.Arg{{Name: "a", Value: "4"}, {Name: "c", Value: "5"}, {Name: "c", Value: "6"}}, document.Args(config.APIServerArgs))

	assert.ErrorContains(t, parse(t, v3Cluster)[0].SetArg(config.APIServerArgs, "c", "5", "6"), "repeats c")
}

func aliasBomb() string {
	text := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for level := 1; level < 12; level++ {
		text += fmt.Sprintf("a%d: &a%d [%s]\n", level, level, strings.Repeat(fmt.Sprintf("*a%d, ", level-1), 9))
	}
	return text
}

func TestTheOrderOfDocumentsDoesNotMatter(t *testing.T) {
	start := "apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\n"
	assert.ElementsMatch(t, parse(t, start+"---\n"+v4Cluster), parse(t, v4Cluster+"---\n"+start))
}
