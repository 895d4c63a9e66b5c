package overlay

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
)

const (
	// Format 2 adds paths that select one feature gate of a flag. Format 1 reads as it is.
	recordFormat = 2
	recordName   = "owned.json"
	// recordConfigMap holds the record of the documents that the cluster shares.
	recordConfigMap = "kuberefit"
)

// record says which places variables have, and what to put there when they are deleted. It is a stored format.
type record struct {
	Format    int              `json:"version"`
	Documents inventory.Record `json:"documents,omitempty"`
	// Manifests holds the digests of those in which an accepted plan found no edit to protect.
	Manifests map[string]string `json:"manifests,omitempty"`
}

func (r *record) decode(name string, text []byte) error {
	if r.Format = recordFormat; len(text) == 0 {
		return nil
	}
	r.Format = 0
	err := json.Unmarshal(text, r)
	if r.Format > recordFormat {
		return fmt.Errorf("%s is in format %d, which needs a newer kuberefit", name, r.Format)
	}
	for _, entries := range r.Documents {
		if slices.ContainsFunc(entries, func(entry merge.Entry) bool { return slices.Contains(entry.Path, "") }) {
			r.Format = 0
		}
	}
	if err != nil || r.Format < 1 {
		return fmt.Errorf("%s is damaged; remove it, after which deleting a variable no longer brings back the value that it replaced", name)
	}
	r.Format = recordFormat
	return nil
}

func (r *record) encode() []byte {
	text, _ := json.Marshal(r) // It holds only what came from JSON and the table.
	return text
}

func (o *Overlay) recordPath() string { return filepath.Join(string(o.source.State), recordName) }

func (o *Overlay) readRecords(ctx context.Context) error {
	text, err := os.ReadFile(o.recordPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := o.own.decode(o.recordPath(), text); err != nil {
		return err
	}
	var shared string
	if o.source.Client != nil {
		if shared, err = cluster.ReadKey(ctx, o.source.Client, recordConfigMap, recordName); err != nil {
			return err
		}
	}
	if err := o.shared.decode("the ConfigMap kube-system/"+recordConfigMap, []byte(shared)); err != nil {
		return err
	}
	o.site.Record = inventory.Record{}
	maps.Copy(o.site.Record, o.own.Documents)
	maps.Copy(o.site.Record, o.shared.Documents)
	return nil
}

// Vetted reports whether a manifest is one that an accepted plan has seen.
func (o *Overlay) Vetted(component string, m *staticpod.Manifest) bool {
	return m != nil && o.own.Manifests[component] == m.Digest()
}

// Earlier returns what a place of the cluster's configuration held before a variable took it.
func (o *Overlay) Earlier(path merge.Path) any {
	stored := o.site.Documents[inventory.Cluster]
	var earlier any
	for _, entry := range o.shared.Documents[inventory.Cluster] {
		if entry.Path.Within(path) && !entry.Keep {
			stored = entry.Path.Set(stored, entry.Restore)
			earlier = path.Get(stored)
		}
	}
	return earlier
}

// pending returns the records that differ from the stored ones, and nil for each that does not.
func (o *Overlay) pending() (own, shared []byte, err error) {
	manifests, err := staticpod.Load(node.ManifestDir)
	mine := record{Format: recordFormat, Documents: inventory.Record{}, Manifests: map[string]string{}}
	ours := record{Format: recordFormat, Documents: inventory.Record{}}
	for component, m := range manifests {
		mine.Manifests[component] = m.Digest()
	}
	for doc, entries := range o.Record(o.site.Record) {
		if doc.Shared() {
			ours.Documents[doc] = entries
		} else {
			mine.Documents[doc] = entries
		}
	}
	if own = mine.encode(); bytes.Equal(own, o.own.encode()) {
		own = nil
	}
	if shared = ours.encode(); bytes.Equal(shared, o.shared.encode()) {
		shared = nil
	}
	return own, shared, err
}

// Unrecorded reports whether [Overlay.Save] has anything to write.
func (o *Overlay) Unrecorded() (bool, error) {
	own, shared, err := o.pending()
	return own != nil || shared != nil, err
}

// Save stores the records. It must come after a plan has been accepted and before any of it is carried out.
// Once it has been, saving again forgets the deleted variables.
func (o *Overlay) Save(ctx context.Context) error {
	own, shared, err := o.pending()
	if err == nil && own != nil {
		err = errors.Join(os.MkdirAll(string(o.source.State), 0o700), hostfs.Write(o.recordPath(), own, 0o600))
	}
	if err == nil && shared != nil {
		err = cluster.WriteKey(ctx, o.source.Client, recordConfigMap, recordName, string(shared))
	}
	return err
}
