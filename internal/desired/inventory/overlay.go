package inventory

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
)

// Overlay holds the values of those variables of [OverlayNames] that the inventory sets. They are laid over what
// the cluster has, so a setting that the inventory has never mentioned keeps its value.
type Overlay map[string]any

// UnmarshalJSON keeps a number such as 1.0 as it was spelled, since that is how Kubespray wrote it into flags and labels.
func (o *Overlay) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err := decoder.Decode((*map[string]any)(o))
	plainNumbers(map[string]any(*o))
	return err
}

func plainNumbers(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			value[key] = plainNumbers(item)
		}
	case []any:
		for i, item := range value {
			value[i] = plainNumbers(item)
		}
	case json.Number:
		if number, err := value.Float64(); err == nil && merge.Text(number) == value.String() {
			return number
		}
	}
	return value
}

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
	b := newBuilder(o, unresolved, site)
	b.requireSettings()
	for _, r := range b.table {
		b.addRow(r)
	}
	b.keepNodeRestriction()
	b.addPruning()
	b.checkFixed()
	b.outcome.LabelsAndTaints.Incomplete = b.hold

	for _, doc := range slices.Sorted(maps.Keys(site.Documents)) {
		// Switching kube-vip off would take the cluster's address away, so its manifest is then left alone.
		if doc != KubeVIP || b.isOn("kube_vip_enabled") {
			b.merge(doc, site.Documents[doc])
		}
	}
	if b.has(Cluster) {
		b.mergeFiles()
	}
	b.checkKubeVIP()
	b.listWithdrawn()
	b.outcome.Wants = b.resolved()
	return b.outcome, errors.Join(b.problems...)
}

func (b *builder) merge(doc Doc, present any) {
	if len(b.site.Withheld) > 0 && doc.File() == "" {
		b.withhold(doc, present)
	}
	wants := b.wants[doc]
	if doc.Shared() {
		wants = b.keepOtherHostsValues(doc, wants)
	}
	if doc.File() != "" {
		wants = b.withKeys(doc, wants, present)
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
