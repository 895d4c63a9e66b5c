package staticpod

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// KeepMembership returns a rendered etcd manifest with the present one's peer list. kubeadm renders a cluster
// of one, and a member that lost its data would then start a second, empty cluster.
func KeepMembership(present, rendered *Manifest) (*Manifest, error) {
	command := slices.Clone(rendered.container().Command)
	for _, name := range []string{"initial-cluster", "initial-cluster-state"} {
		value := present.Flag(name)
		if value == "" {
			continue
		}
		prefix := "--" + name + "="
		if i := slices.IndexFunc(command, func(arg string) bool { return strings.HasPrefix(arg, prefix) }); i >= 0 {
			command[i] = prefix + value
		} else {
			command = append(command, prefix+value)
		}
	}
	if slices.Equal(command, rendered.container().Command) {
		return rendered, nil
	}
	document := rendered.document.Clone()
	containers, _ := document.Get("spec", "containers").([]any)
	containers[rendered.containerIndex()].(map[string]any)["command"] = command
	if err := document.Set(containers, "spec", "containers"); err != nil {
		return nil, err
	}
	return Parse(Etcd, document.Render())
}

// checkEtcdData refuses a manifest whose data directory holds no member.
func checkEtcdData(m *Manifest) error {
	dir := m.HostPath(m.Flag("data-dir"))
	if _, err := os.Stat(filepath.Join(dir, "member")); dir == "" || err != nil {
		return fmt.Errorf("etcd's data directory %s holds no member, so etcd would start an empty cluster: check etcd.local.dataDir", m.Flag("data-dir"))
	}
	return nil
}
