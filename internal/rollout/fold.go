package rollout

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// fold shows each step of a pass once. The title has the nodes in their order, and a line that holds for only some of them says so.
func fold(steps []plan.Step, pass plan.Pass) section {
	var nodes, takers tally
	var order []string
	details := map[string]*tally{}
	previous := map[string]string{}
	for _, step := range steps {
		if step.Pass != pass {
			continue
		}
		node := step.Node
		step.Node = ""
		text := fmt.Sprintf("%s: %s", step, step.Reason)
		if details[text] == nil {
			details[text], order = &tally{}, slices.Insert(order, slices.Index(order, previous[node])+1, text)
		}
		nodes.add(node, "")
		takers.add(text, node)
		previous[node] = text
		for _, detail := range describe(step) {
			details[text].add(detail, node)
		}
	}
	only := func(some, all []string, text string) string {
		if len(some) == len(all) {
			return text
		}
		return "(" + nodeList(some) + ") " + text
	}
	title := strings.ToUpper(string(pass[:1])) + strings.ReplaceAll(string(pass[1:]), "-", " ")
	folded := section{title: strings.TrimSuffix(title+": "+nodeList(nodes.keys), ": ")}
	for _, text := range order {
		each := item{text: only(takers.nodes[text], nodes.keys, text)}
		for _, detail := range details[text].keys {
			each.details = append(each.details, only(details[text].nodes[detail], takers.nodes[text], detail))
		}
		folded.items = append(folded.items, each)
	}
	return folded
}

func describe(step plan.Step) []string {
	if step.Action == plan.WriteConfigFile { // Other steps, or the drift, have shown these.
		return nil
	}
	lines := slices.Clone(step.Images)
	for _, file := range step.Downloads {
		lines = append(lines, strings.TrimSpace(file.URL+" "+file.Checksum))
	}
	// A new kubeadm respells probes and ports, and each volume takes several lines. They would bury the lines that matter.
	var minor []string
	for _, change := range step.Changes {
		field, _, _ := strings.Cut(strings.TrimPrefix(change.Path, "spec."), ".")
		if step.Action == plan.Restart && (strings.HasSuffix(field, "Probe") || slices.Contains([]string{"ports", "volumes", "volumeMounts"}, field)) {
			minor = append(minor, field)
			continue
		}
		before, after := withoutCommon(change.Before, change.After)
		lines = append(lines, config.Change{Path: change.Path, Before: shown(before), After: shown(after), Source: change.Source}.String())
	}
	if len(minor) > 0 {
		lines = append(lines, strings.Join(slices.Compact(minor), ", ")+": changed; set refit_plan_file for the values")
	}
	return lines
}

// withoutCommon shortens two long lists of strings to the items in which they differ.
func withoutCommon(before, after string) (string, string) {
	var old, current []string
	if len(before+after) < longestValue || json.Unmarshal([]byte(before), &old) != nil || json.Unmarshal([]byte(after), &current) != nil {
		return before, after
	}
	only := func(list, other []string) string {
		own := slices.DeleteFunc(slices.Clone(list), func(text string) bool { return slices.Contains(other, text) })
		return "[" + strings.Join(append([]string{"..."}, own...), ", ") + "]"
	}
	return only(old, current), only(current, old)
}
