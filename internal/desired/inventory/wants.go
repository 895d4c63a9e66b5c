package inventory

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Wants is what the variables came to on one host: places and their values. Laying it over the host again decides nothing anew.
type Wants struct {
	// Documents has each document that was merged, even one in which nothing is wanted.
	Documents  map[Doc][]merge.Want `json:"documents"`
	Version    version.Version      `json:"version"`
	Identity   Identity             `json:"identity"`
	PatchesDir string               `json:"patches_dir,omitempty"`
	Kernel     Kernel               `json:"kernel"`
	// Pruned is refit_prune, which may name an earlier issuer or audience of tokens.
	Pruned []string `json:"pruned,omitempty"`
	Hold   bool     `json:"hold,omitempty"`
	// Passing is true when the version is one on the way to kube_version.
	Passing bool `json:"passing,omitempty"`
}

// UnmarshalJSON keeps the spelling of numbers, as [Overlay] does.
func (w *Wants) UnmarshalJSON(data []byte) error {
	type fields Wants
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err := decoder.Decode((*fields)(w))
	for _, wants := range w.Documents {
		for i, want := range wants {
			wants[i].Value, wants[i].Default, wants[i].Implied = plainNumbers(want.Value), plainNumbers(want.Default), plainNumbers(want.Implied)
		}
	}
	return err
}

// Apply returns what the site should hold, from what it holds now.
func (w Wants) Apply(site Site) (*Outcome, error) {
	site.Record = splitGateEntries(site)
	b := &builder{site: site, identity: w.Identity, wants: w.Documents, hold: w.Hold, outcome: &Outcome{Documents: map[Doc]merge.Result{}, PatchesDir: w.PatchesDir, Wants: w, LabelsAndTaints: LabelsAndTaints{Incomplete: true}}}
	for _, doc := range slices.Sorted(maps.Keys(w.Documents)) {
		if b.has(doc) {
			b.merge(doc, site.Documents[doc])
		} else if doc.File() != "" && b.has(Cluster) {
			b.merge(doc, b.read(doc))
		}
	}
	return b.outcome, errors.Join(b.problems...)
}

func (b *builder) resolved() Wants {
	wants := Wants{Documents: map[Doc][]merge.Want{}, Version: b.site.Version, Identity: b.identity, PatchesDir: b.outcome.PatchesDir, Hold: b.hold, Passing: b.site.Passing}
	wants.Kernel, wants.Pruned = b.outcome.Kernel, b.texts(pruneVariable)
	for doc := range b.outcome.Documents {
		wants.Documents[doc] = b.wants[doc]
	}
	return wants
}
