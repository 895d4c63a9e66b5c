package restore

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/component/backup"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
)

func manifestOf(entry backup.Entry) *staticpod.Manifest {
	if filepath.Dir(entry.Path) != node.ManifestDir {
		return nil
	}
	m, _ := staticpod.Parse(entry.Path, entry.Content) // The directory may hold anything.
	return m
}

// placed returns the files to put back, each with the path that it gets. A component's manifest is parked until the control plane starts.
// A stray copy such as kube-apiserver.yaml.bak is left out, since the kubelet would run it at once.
func placed(entries []backup.Entry) (kept []backup.Entry) {
	parked := map[int]string{}
	for _, component := range staticpod.Components {
		parked[manifestIndex(entries, component)] = staticpod.ParkedPath(node.ManifestDir, component)
	}
	for i, entry := range entries {
		if path, isComponent := parked[i]; isComponent {
			entry.Path = path
		} else if m := manifestOf(entry); m != nil && slices.Contains(staticpod.Components, m.Name()) {
			continue
		}
		kept = append(kept, entry)
	}
	return kept
}

// manifestIndex chooses as [staticpod.Path] did on the host. It returns -1 for a component that the host did not have.
func manifestIndex(entries []backup.Entry, component string) int {
	stem := filepath.Join(node.ManifestDir, component)
	for _, path := range []string{stem + ".yaml", staticpod.ParkedPath(node.ManifestDir, component), stem + ".yml"} {
		if i := slices.IndexFunc(entries, func(entry backup.Entry) bool { return entry.Path == path }); i >= 0 {
			return i
		}
	}
	return slices.IndexFunc(entries, func(entry backup.Entry) bool {
		m := manifestOf(entry)
		return m != nil && m.Name() == component && !strings.HasPrefix(filepath.Base(entry.Path), ".")
	})
}
