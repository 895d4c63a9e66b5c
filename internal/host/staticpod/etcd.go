package staticpod

import (
	"fmt"
	"os"
	"path/filepath"
)

// KeepMembership returns a rendered etcd manifest with the present one's peer list. kubeadm renders a cluster
// of one, and a member that lost its data would then start a second, empty cluster.
func KeepMembership(present, rendered *Manifest) (_ *Manifest, err error) {
	for _, name := range []string{"initial-cluster", "initial-cluster-state"} {
		if value := present.Flag(name); value != "" && err == nil {
			rendered, err = rendered.WithFlag(name, value)
		}
	}
	return rendered, err
}

// checkEtcdData refuses a manifest whose data directory holds no member.
func checkEtcdData(m *Manifest) error {
	dir := m.HostPath(m.Flag("data-dir"))
	if _, err := os.Stat(filepath.Join(dir, "member")); dir == "" || err != nil {
		return fmt.Errorf("etcd's data directory %s holds no member, so etcd would start an empty cluster: check etcd.local.dataDir", m.Flag("data-dir"))
	}
	return nil
}
