package inventory

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/merge"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// Overlay holds the values of those variables of [OverlayNames] that the inventory sets. They are laid over what
// the cluster has, so a setting that the inventory has never mentioned keeps its value.
type Overlay map[string]any

// Unresolved maps the variables that are set and cannot be evaluated to the reason.
type Unresolved map[string]string

// dispensable variables are derived or done without, since Kubespray's samples compute them with its own means.
var dispensable = []string{"skydns_server", "skydns_server_secondary", "kube_encrypt_token"}

// OverlayNames returns the variables that describe the cluster.
func OverlayNames() []string {
	var names []string
	for _, r := range table() {
		names = append(names, r.variables()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Apply returns what the site should hold. The error names each variable that has a bad value.
func (o Overlay) Apply(site Site, unresolved Unresolved) (*Outcome, error) {
	b := newBuilder(o, site)
	for _, name := range slices.Sorted(maps.Keys(unresolved)) {
		if !slices.Contains(dispensable, name) {
			b.hold = true
			b.refuse(plan.VariableCheck, "%s cannot be evaluated (%s); give it a value that needs nothing from Kubespray's roles", name, unresolved[name])
		}
	}
	for _, r := range b.table {
		b.addRow(r)
	}
	b.addPruning()
	b.checkFixed()

	for _, doc := range slices.Sorted(maps.Keys(site.Documents)) {
		// Switching kube-vip off would take the cluster's address away, so its manifest is then left alone.
		if doc != KubeVIP || b.isOn("kube_vip_enabled") {
			b.merge(doc, site.Documents[doc])
		}
	}
	if b.has(Cluster) {
		b.mergeFiles()
	}
	return b.outcome, errors.Join(b.problems...)
}

func (b *builder) merge(doc Doc, present any) {
	wants := b.wants[doc]
	if doc.Shared() {
		wants = b.keepOtherHostsValues(doc, wants)
	}
	b.outcome.Documents[doc] = merge.Merge(present, wants, b.site.Record[doc], merge.Options{Adopt: b.site.Kubespray, Hold: b.hold})
}

// mergeFiles comes last, since a file is wherever the merged flags point.
func (b *builder) mergeFiles() {
	b.placeSideFiles()
	b.choosePatchesDir()
	docs := slices.Concat(slices.Collect(maps.Keys(b.wants)), slices.Collect(maps.Keys(b.site.Record)))
	slices.Sort(docs)
	for _, doc := range slices.Compact(docs) {
		if doc.File() != "" {
			b.merge(doc, b.read(doc))
		}
	}
	b.digestKeys()
}

// read returns a file's document, or nil when there is no such file.
func (b *builder) read(doc Doc) any {
	text, err := fs.ReadFile(b.site.Files, strings.TrimPrefix(doc.File(), "/"))
	var tree any = string(text)
	if err == nil && strings.HasPrefix(string(doc), yamlPrefix) {
		tree, err = ParseLeniently(text)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		b.fail(fmt.Errorf("%s: %w", doc.File(), err))
	}
	if err != nil {
		return nil
	}
	return tree
}
