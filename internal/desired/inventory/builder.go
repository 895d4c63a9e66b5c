package inventory

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// builder turns variables into wants.
type builder struct {
	variables  Overlay
	unresolved Unresolved
	site       Site
	identity   Identity
	table      []row
	wants      map[Doc][]merge.Want
	outcome    *Outcome
	problems   []error
	// unnamed has the paths of side files that no flag names.
	unnamed map[Doc]string
	// hold is true when a variable's value is not known, so that its absence must not undo anything.
	hold bool
	// onlyChecking is true while variables are read that change nothing.
	onlyChecking bool
}

func newBuilder(variables Overlay, unresolved Unresolved, site Site) *builder {
	site.Record = splitGateEntries(site)
	b := &builder{variables: variables, unresolved: unresolved, site: site, identity: variables.Identity(site), table: table(), wants: map[Doc][]merge.Want{}, outcome: &Outcome{Documents: map[Doc]merge.Result{}}}
	known := OverlayNames()
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if !slices.Contains(known, name) {
			b.fail(fmt.Errorf("%s is not a variable that kuberefit applies", name))
		}
	}
	return b
}

func (b *builder) fail(err error) {
	if !slices.ContainsFunc(b.problems, func(known error) bool { return known.Error() == err.Error() }) {
		b.problems = append(b.problems, err)
	}
}

func (b *builder) find(finding plan.Finding) {
	if !slices.Contains(b.outcome.Findings, finding) {
		b.outcome.Findings = append(b.outcome.Findings, finding)
	}
}

func (b *builder) warn(format string, args ...any) {
	b.find(plan.Finding{Check: plan.VariableCheck, Node: b.site.Name, Message: fmt.Sprintf(format, args...)})
}

func (b *builder) refuse(check plan.Check, format string, args ...any) {
	b.find(plan.Finding{Check: check, Node: b.site.Name, Message: fmt.Sprintf(format, args...), Blocking: true})
}

func (b *builder) has(doc Doc) bool {
	_, has := b.site.Documents[doc]
	return has
}

func (b *builder) present(p place) any { return p.path.Get(b.site.Documents[p.doc]) }

// presentText is the last value of a flag, or a field's text.
func (b *builder) presentText(p place) string { return lastText(b.present(p)) }

func lastText(value any) string {
	if values, _ := value.([]any); len(values) > 0 {
		value = values[len(values)-1]
	}
	return merge.Text(value)
}

func (b *builder) isSet(name string) bool {
	_, set := b.raw(name)
	return set
}

// get returns a variable's value, or nil when it is unset, empty or bad.
func (b *builder) get(name string, as kind) any {
	raw, _ := b.raw(name)
	if isBlank(raw) {
		return nil
	}
	value, err := as(raw)
	if err != nil {
		b.fail(fmt.Errorf("%s %w", name, err))
	}
	if err != nil || isBlank(value) {
		return nil
	}
	return value
}

func (b *builder) text(name string) string { return merge.Text(b.get(name, text)) }

func (b *builder) texts(name string) (all []string) {
	items, _ := b.get(name, list).([]any)
	for _, item := range items {
		all = append(all, merge.Text(item))
	}
	return all
}

func (b *builder) mapping(name string) map[string]any {
	fields, _ := b.get(name, mapping).(map[string]any)
	return fields
}

func (b *builder) isOn(name string) bool  { return b.get(name, boolean) == true }
func (b *builder) isOff(name string) bool { return b.get(name, boolean) == false }

// want spells the values as their place takes them.
func (b *builder) want(p place, want merge.Want) {
	// Only Kubespray copies settings of its kubelets into the ConfigMap, but kubeadm's own checks read failCgroupV1 there.
	if p.doc == SharedKubelet && !b.site.Kubespray && p.path.String() != "failCgroupV1" {
		return
	}
	want.Path = p.path
	if p.isFlag() {
		want.Value, want.Default, want.Implied = flagValues(want.Value), flagValues(want.Default), flagValues(want.Implied)
	}
	if p.isFlag() && want.Mode == merge.Set && b.winsAmongRepeats(p, want.Value) {
		want.Value = b.present(p)
	}
	b.wants[p.doc] = append(b.wants[p.doc], want)
}

func (b *builder) set(p place, variable string, value any) {
	b.want(p, merge.Want{Variable: variable, Value: value, Mode: merge.Set, Default: b.defaultAt(p)})
}

func (b *builder) remove(p place, variable string) {
	b.want(p, merge.Want{Variable: variable, Mode: merge.Remove})
}

// defaultAt finds what Kubespray writes in a place that a user's extra argument took over.
func (b *builder) defaultAt(p place) any {
	for _, r := range b.table {
		if r.def != nil && !r.brought && slices.ContainsFunc(r.places, p.equals) {
			return r.def
		}
	}
	return nil
}

func (b *builder) addRow(r row) {
	if !r.everywhere && !b.has(Cluster) && !slices.ContainsFunc(r.places, b.concerns) {
		return
	}
	state := on
	if r.gate != nil {
		state = r.gate.state(b)
	}
	switch {
	case state == on && r.rule != nil:
		r.rule(b)
	case state == on:
		for _, p := range r.places {
			b.addPlace(r, p)
		}
	case state == off && r.gate.anchor != nil:
		for _, p := range r.places {
			if p.doc == r.gate.anchor.doc {
				b.remove(p, r.gate.variable)
			}
		}
	case state == unset && !isBlank(b.variables[r.name]) && slices.ContainsFunc(r.places, b.concerns):
		b.warn("%s has no effect without %s", r.name, r.gate.when)
	}
}

// concerns reports whether this node is one that a place's variable is meant for.
func (b *builder) concerns(p place) bool {
	return b.has(p.doc) || b.has(Cluster) && isSideFile(p.doc)
}

func (b *builder) addPlace(r row, p place) {
	if r.brought {
		b.bring(r.gate, p, r.def, r.undo)
	}
	if r.name == "" {
		return
	}
	switch value := b.get(r.name, r.kind); {
	case value == nil && r.required && b.has(Cluster) && b.present(*r.gate.anchor) == nil && b.unnamed[p.doc] == "":
		b.fail(fmt.Errorf("%s is true, so %s must be set", r.gate.variable, r.name))
	case value == nil && r.brought && b.isSet(r.name) && isList(b.variables[r.name]):
		b.want(p, merge.Want{Variable: r.name, Mode: merge.Set})
	case value == nil && b.isSet(r.name) && r.def == nil && r.undo == merge.Restore && r.spread == nil:
		b.remove(p, r.name)
	case value == nil:
	case r.spread != nil:
		r.spread(b, r, p, value)
	case r.brought:
		b.want(p, merge.Want{Variable: r.name, Value: value, Mode: merge.Set})
	default:
		want := merge.Want{Variable: r.name, Value: value, Mode: merge.Set, Default: r.def, Implied: r.implied, Undo: r.undo}
		if r.omitted != nil && b.site.Kubespray {
			want.Implied = r.omitted
		}
		b.want(p, want)
	}
}

func isList(value any) bool {
	_, is := structure(value).([]any)
	return is
}

// bring adds a feature's default. A feature that is on already gets none: its release of Kubespray may have had no such setting.
func (b *builder) bring(g *gate, p place, value any, undo merge.Undo) {
	mode := merge.Fill
	if g.anchor != nil && g.anchor.doc == p.doc && b.present(*g.anchor) != nil {
		mode = merge.Claim
	}
	b.want(p, merge.Want{Variable: g.variable, Value: value, Mode: mode, Undo: undo})
}
