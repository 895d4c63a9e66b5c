package inventory

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
)

var update = flag.Bool("update", false, "rewrite what is generated from the table")

const (
	manualPath = "../../../docs/reference/variables.md"
	marker     = "<!-- The rest is generated from the table in internal/desired/inventory: go test ./internal/desired/inventory -update -->\n"
)

func TestManualMatchesTheTable(t *testing.T) {
	manual, err := os.ReadFile(manualPath)
	require.NoError(t, err)
	written, _, found := strings.Cut(string(manual), marker)
	require.True(t, found)
	want := written + marker + reference()
	if *update {
		require.NoError(t, os.WriteFile(manualPath, []byte(want), 0o644))
	} else {
		assert.Equal(t, want, string(manual), "run: go test ./internal/desired/inventory -update")
	}
	for _, page := range []string{"reference/downloads", "etcd", "runtime-and-os", "restore"} {
		text, err := os.ReadFile("../../../docs/" + page + ".md")
		require.NoError(t, err)
		want += string(text)
	}
	for _, name := range slices.Concat(SettingNames(), OverlayNames()) {
		assert.True(t, strings.Contains(want, "`"+name+"`"), "the manual lacks %s", name)
	}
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
		fmt.Fprintf(&text, "\n### %s\n\n| Variable | Sets | Needs | Kubespray's default |\n|---|---|---|---|\n", s.title)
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
		return spelled + ", brought by the feature"
	case r.undo == merge.KeepAdopted:
		return "kept"
	case r.def == nil:
		return "none"
	default:
		return spelled
	}
}
