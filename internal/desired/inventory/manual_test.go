package inventory

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/health"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

var update = flag.Bool("update", false, "rewrite what is generated from the table")

func readPage(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../../../docs/" + name)
	require.NoError(t, err)
	return string(text)
}

// requireGenerated compares, or with -update replaces, what follows the page's marker.
func requireGenerated(t *testing.T, name, source, generated string) {
	t.Helper()
	const command = "go test ./internal/desired/inventory -update"
	page, marker := readPage(t, name), "<!-- The rest is generated from "+source+": "+command+" -->\n"
	written, _, found := strings.Cut(page, marker)
	require.True(t, found, "%s lacks %s", name, marker)
	if *update {
		require.NoError(t, os.WriteFile("../../../docs/"+name, []byte(written+marker+generated), 0o644))
		return
	}
	require.Equal(t, written+marker+generated, page, "run: "+command)
}

func assertMentions(t *testing.T, names []string, pages ...string) {
	t.Helper()
	require.NotEmpty(t, names)
	var text string
	for _, page := range pages {
		text += readPage(t, page)
	}
	for _, name := range names {
		assert.True(t, strings.Contains(text, "`"+name+"`"), "%s is not in %v", name, pages)
	}
}

func TestManualMatchesTheTable(t *testing.T) {
	requireGenerated(t, "reference/variables.md", "the table in internal/desired/inventory", reference())
	assertMentions(t, slices.Concat(SettingNames(), OverlayNames()), "reference/variables.md", "reference/downloads.md", "etcd.md", "runtime-and-os.md")
}

func TestManualHasEveryCheckThatCanBeWaived(t *testing.T) {
	waive, _ := reflect.TypeFor[Steering]().FieldByName("Waive")
	assertMentions(t, strings.Split(strings.TrimPrefix(waive.Tag.Get("module"), "choices="), "|"), "reference/checks.md")
	assertMentions(t, health.Names, "health.md")
}

func TestManualMatchesTheTags(t *testing.T) {
	requireGenerated(t, "reference/tags.md", "internal/desired/inventory/tags.go", tagReference())
}

// tagReference tries each tag, so that the page says what the tag does rather than what it is meant to do.
func tagReference() string {
	tags := slices.Concat(slices.Concat(slices.Collect(maps.Values(tagsOf))...), []string{LabelsTag, TaintsTag, "pre-upgrade"})
	text := "\n| Tag | `--tags` runs only | `--skip-tags` leaves out |\n|---|---|---|\n"
	for _, tag := range slices.Compact(slices.Sorted(slices.Values(tags))) {
		remaining := selectedWork(Steering{SkipTags: []string{tag}})
		skipped := slices.DeleteFunc(selectedWork(Steering{}), func(work string) bool { return slices.Contains(remaining, work) })
		selected := slices.DeleteFunc(selectedWork(Steering{Tags: []string{tag}}), func(work string) bool { return work == drainWork })
		text += fmt.Sprintf("| `%s` | %s | %s |\n", tag, cmp.Or(strings.Join(selected, ", "), "nothing"), strings.Join(skipped, ", "))
	}
	return text
}

// drainWork comes with whatever work needs it, so no tag selects it.
const drainWork = "cordons and drains"

func selectedWork(s Steering) (names []string) {
	runs := func(pass plan.Pass) bool { return !slices.Contains(s.SkippedPasses(), pass) }
	for _, work := range []struct {
		name     string
		selected bool
	}{
		{"downloads", runs(plan.StagePass)},
		{"labels", s.Selects(LabelsTag)},
		{"taints", s.Selects(TaintsTag)},
		{"etcd as a systemd service", s.Selects(EtcdTag)},
		{"the control plane", runs(plan.ControlPlanePass)},
		{"kube-proxy and DNS", runs(plan.AddonsPass)},
		{drainWork, !s.SkipsDrains()},
		{"the container runtime", s.Selects(runtimeTag)},
		{"kubelets and the local load balancer", runs(plan.KubeletsPass)},
		{"OS packages and the reboot", s.Selects(systemTag)},
	} {
		if work.selected {
			names = append(names, work.name)
		}
	}
	return names
}

// The controller reads this file, so that no host has to be asked which variables to evaluate.
func TestTheControllersListMatchesTheTable(t *testing.T) {
	const path = "../../../plugins/plugin_utils/variables.json"
	want, err := json.MarshalIndent(map[string]any{"settings": SettingNames(), "overlay": OverlayNames(), "leftovers": LeftoverPattern(), "definitions": Definitions()}, "", " ")
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile(path, append(want, '\n'), 0o644))
	}
	written, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.JSONEq(t, string(want), string(written), "run: go test ./internal/desired/inventory -update")
}

func reference() string {
	var text strings.Builder
	for _, s := range sections() {
		if !slices.ContainsFunc(s.rows, func(r row) bool { return r.rule == nil || r.gate != nil }) {
			fmt.Fprintf(&text, "\n### %s\n\n| Variable | Meaning |\n|---|---|\n", s.title)
			for _, r := range s.rows {
				fmt.Fprintf(&text, "| `%s` | %s |\n", strings.Join(r.variables(), "`, `"), r.note)
			}
			continue
		}
		fmt.Fprintf(&text, "\n### %s\n\n| Variable | What it sets | Applies only with | Kubespray's default |\n|---|---|---|---|\n", s.title)
		for _, r := range s.rows {
			names, needs := append([]string{r.name}, r.others...), ""
			switch {
			case r.name == "" && (r.gate == nil || !r.places[0].isFlag()):
				continue
			case r.name == "":
				names = []string{r.gate.variable}
			case r.gate != nil && r.name != r.gate.variable:
				needs = r.gate.when
				for _, word := range strings.Fields(needs) {
					if strings.Contains(word, "_") {
						needs = strings.Replace(needs, word, "`"+strings.TrimSuffix(word, ",")+"`"+word[len(strings.TrimSuffix(word, ",")):], 1)
					}
				}
			}
			fmt.Fprintf(&text, "| `%s` | %s | %s | %s |\n", strings.Join(names, "`, `"), describePlaces(r), strings.ReplaceAll(needs, "``", "`"), describeDefault(r))
		}
	}
	return text.String()
}

func describePlaces(r row) string {
	if r.rule != nil {
		return r.note
	}
	owners := map[string]string{
		"apiServer.extraArgs": "API server", "controllerManager.extraArgs": "controller manager", "scheduler.extraArgs": "scheduler",
		"etcd.local.extraArgs": "etcd", "flags": "kubelet",
	}
	documents := map[Doc]string{Cluster: "ClusterConfiguration", SharedKubelet: "kubelet ConfigMap", Init: "InitConfiguration", Upgrade: "UpgradeConfiguration"}
	var all []string
	for _, p := range r.places {
		path := strings.TrimPrefix(p.path.String(), "spec.containers.kube-vip.")
		document, known := documents[p.doc]
		if !known {
			document = strings.Replace(string(p.doc), ":", " ", 1)
		}
		switch {
		case p.isFlag() && p.doc != KubeVIP:
			all = append(all, owners[p.path[:len(p.path)-1].String()]+" `--"+p.path[len(p.path)-1][1:]+"`")
		case owners[path] != "":
			all = append(all, "any "+owners[path]+" flag")
		case slices.Contains(p.path, merge.Path{}.First()[0]):
			all = append(all, document+" `"+p.path[len(p.path)-1][1:]+"`")
		case path == "":
			all = append(all, "any "+document+" field")
		case path == "names":
			all = append(all, document)
		default:
			all = append(all, document+" `"+path+"`")
		}
	}
	return strings.TrimSuffix(strings.Join(all, ", ")+". "+r.note, ". ")
}

func describeDefault(r row) string {
	value, _ := json.Marshal(r.def)
	switch spelled := "`" + strings.Trim(string(value), `"`) + "`"; {
	case r.rule != nil:
		return ""
	case r.undo == merge.Never:
		return "never undone"
	case r.brought && len(value) < 80:
		return spelled + " with the feature"
	case r.undo == merge.KeepAdopted:
		return "kept"
	case r.def == nil:
		return "none"
	default:
		return spelled
	}
}
