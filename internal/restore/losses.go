package restore

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/cluster/etcd"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
)

// Losses lists the objects that have been written since the backup, as far as etcd can still tell.
func (h *Host) Losses(ctx context.Context, p Plan) []string {
	const patience = time.Minute
	if p.Revision == 0 || h.pods[staticpod.APIServer] == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	written := objects{}
	client, err := etcd.Connect(h.pods[staticpod.APIServer])
	if err == nil {
		err = client.WrittenSince(ctx, p.Revision, written.add)
	}
	if err != nil {
		return []string{fmt.Sprintf("etcd does not say which objects those are: %v", err)}
	}
	return append([]string{"These objects have been created or changed since then:"}, written.lines()...)
}

// objects has the names of each resource.
type objects map[string][]string

// add takes a key such as /registry/secrets/default/token, or with a group /registry/example.com/widgets/name.
func (o objects) add(key string) {
	parts := strings.Split(key, "/")
	if len(parts) < 4 || slices.Contains([]string{"events", "leases", "masterleases"}, parts[2]) {
		return
	}
	resource, name := parts[2], parts[3:]
	switch {
	case resource == "minions":
		resource = "nodes"
	case resource == "services":
		resource, name = strings.Replace(name[0], "specs", resource, 1), name[1:]
	case strings.Contains(resource, "."):
		resource, name = name[0]+"."+resource, name[1:]
	}
	o[resource] = append(o[resource], strings.Join(name, "/"))
}

func (o objects) lines() (lines []string) {
	const shown = 5
	for _, resource := range slices.Sorted(maps.Keys(o)) {
		names := o[resource]
		line := fmt.Sprintf("  %s: %s", resource, strings.Join(names[:min(shown, len(names))], ", "))
		if len(names) > shown {
			line += fmt.Sprintf(" and %d more", len(names)-shown)
		}
		lines = append(lines, line)
	}
	return lines
}
