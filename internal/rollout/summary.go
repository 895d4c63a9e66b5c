package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/pkg/plan"
)

const (
	// The JSON plan has every name and every whole value.
	longestNodeList = 12
	longestValue    = 160
)

type section struct {
	title string
	items []item
}

type item struct {
	text    string
	details []string
}

func plain(lines []string) []item {
	var items []item
	for _, line := range lines {
		items = append(items, item{text: line})
	}
	return items
}

func (p Preview) headline() string {
	if p.Nodes(plan.RepairPass) != nil {
		return "The control plane needs repair. The rest is planned once it has been repaired."
	}
	route := []string{p.From.String()}
	for _, hop := range p.Hops() {
		route = append(route, hop.To.String())
	}
	headline := "Kubernetes " + strings.Join(slices.Compact(route), " -> ") + "."
	if p.From == p.To {
		headline = fmt.Sprintf("Kubernetes stays at %s.", p.To)
		if slices.ContainsFunc(p.Steps, func(step plan.Step) bool {
			return step.Action == plan.ReplaceKubelet || step.Action == plan.UpgradeNode
		}) {
			headline = fmt.Sprintf("The upgrade to Kubernetes %s is unfinished.", p.To)
		}
	}
	if len(p.Steps) == 0 && p.Err() == nil {
		headline += " Nothing to do"
		if len(p.Differences) > 0 {
			headline += " here, but what is left to Kubespray has drifted"
		}
		headline += "."
	}
	return headline
}

func (p Preview) sections() []section {
	sections := []section{{"Refused", plain(Refusals(p.Plan))}, {"Warnings", plain(Warnings(p.Plan))}, {"Disruption", plain(slices.Concat(disruption(p.Steps), describeLeaders(p.Steps), p.startingAPIServers()))}}
	for _, pass := range []plan.Pass{plan.RepairPass, plan.StagePass, plan.ProtectPass} {
		sections = append(sections, fold(p.Steps, pass))
	}
	for _, hop := range p.Hops() {
		for _, pass := range []plan.Pass{plan.NodesPass, plan.KernelPass, plan.EtcdPatchPass, plan.EtcdServicePass, plan.EtcdPass, plan.ControlPlanePass, plan.SwitchPass, plan.RewritePass, plan.AddonsPass, plan.KubeletsPass} {
			folded := fold(hop.Steps, pass)
			if len(p.Via) > 0 {
				folded.title = "To " + hop.To.String() + ". " + folded.title
			}
			sections = append(sections, folded)
		}
	}
	var drift tally
	for _, d := range p.Drift {
		drift.add(describeDrift(d), d.Node)
	}
	if len(p.Avoided) > 0 {
		kubelets := &sections[len(sections)-1]
		kubelets.items = append(kubelets.items, item{text: "a node that awaits its drain has a PreferNoSchedule taint, so that evicted pods go to nodes that are done"})
	}
	sections = append(sections,
		section{"Workers", plain(describeSchedule(p.Window))},
		section{"Hooks, whose tasks are not previewed", plain(describeHooks(p.Hooks))},
		section{"Backing out", plain(p.BackOut)},
		section{"Drift", plain(drift.lines())},
		section{"Drift that only Kubespray corrects", plain(p.describeDifferences())},
		section{"Flags that no variable explains; refit_prune removes them", plain(p.Unexplained)},
		section{"Left to Kubespray", plain(p.LeftToKubespray)},
	)
	return slices.DeleteFunc(sections, func(s section) bool { return len(s.items) == 0 })
}

// Lines returns the preview as text. Nodes with the same steps are listed together.
func (p Preview) Lines() []string {
	lines := []string{p.headline()}
	for _, s := range p.sections() {
		lines = append(lines, "", s.title)
		for _, each := range s.items {
			lines = append(lines, "  "+each.text)
			for _, detail := range each.details {
				lines = append(lines, "      "+detail)
			}
		}
	}
	return lines
}

var markup = strings.NewReplacer(`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "<", `\<`, "&", `\&`, "~", `\~`, "$", `\$`)

// Markdown returns the same as a document. Values stay text.
func (p Preview) Markdown() string {
	lines := []string{"# " + p.headline()}
	for _, s := range p.sections() {
		lines = append(lines, "", "## "+markup.Replace(s.title), "")
		for _, each := range s.items {
			lines = append(lines, "- "+markup.Replace(each.text))
			for _, detail := range each.details {
				lines = append(lines, "  - "+markup.Replace(detail))
			}
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

// tally gathers the nodes that share a line, in the order of first appearance.
type tally struct {
	keys  []string
	nodes map[string][]string
}

func (t *tally) add(key, node string) {
	if t.nodes == nil {
		t.nodes = map[string][]string{}
	}
	if _, seen := t.nodes[key]; !seen {
		t.keys = append(t.keys, key)
	}
	t.nodes[key] = append(t.nodes[key], node)
}

func (t *tally) lines() []string {
	var lines []string
	for _, key := range t.keys {
		lines = append(lines, strings.TrimPrefix(nodeList(t.nodes[key])+": "+key, ": "))
	}
	return lines
}

func nodeList(nodes []string) string {
	if more := len(nodes) - longestNodeList; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(nodes[:longestNodeList], ", "), more)
	}
	return strings.Join(nodes, ", ")
}

func describeDrift(d NodeDrift) string {
	layers := []string{"inventory " + shown(d.Inventory)}
	if d.File != nil {
		layers = append(layers, "file "+shown(*d.File))
	}
	layers = append(layers, "ConfigMap "+shown(d.ConfigMap), "manifest "+shown(d.Manifest))
	if d.Process != nil {
		layers = append(layers, "running "+shown(*d.Process))
	}
	return fmt.Sprintf("%s --%s: %s", d.Component, d.Flag, strings.Join(layers, "; "))
}

func shown(value string) string {
	if letters := []rune(value); len(letters) > longestValue {
		value = string(letters[:longestValue]) + "..."
	}
	return cmp.Or(strings.NewReplacer("\n", `\n`, "\r", `\r`).Replace(value), "(unset)")
}
