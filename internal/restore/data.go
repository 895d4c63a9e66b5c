package restore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/cluster/etcd"
	"github.com/kuberefit/kuberefit/internal/component/backup"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/command"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// These are in the data directory, so that exchanging the data is two renames.
const (
	unpacked = "kuberefit-restore"
	setAside = "member.before-restore-"
)

// Export copies the snapshot into a directory of the login user's, who gets the file. For a rollback, which the operator
// must have confirmed with the backup's name, it returns the archives of the hosts' files by their names in the inventory.
func Export(p Plan, path, confirmation string) (map[string][]byte, error) {
	if p.RollsBack && strings.TrimSpace(confirmation) != p.Name {
		return nil, fmt.Errorf("the rollback was not confirmed, and nothing was changed; type %s at the prompt, or pass -e refit_roll_back_confirm=%[1]s", p.Name)
	}
	snapshot, archives := filepath.Join(backup.Dir(node.DefaultState), p.Name, "etcd.db"), map[string][]byte{}
	err := etcd.Verify(snapshot)
	for host, name := range p.Nodes {
		if err == nil && p.RollsBack && slices.Contains(p.Hosts, name) {
			archives[host], err = os.ReadFile(backup.FilesPath(node.DefaultState, p.Name, name))
		}
	}
	if err != nil {
		return nil, err
	}
	return archives, errors.Join(hostfs.Copy(snapshot, path), hostfs.OwnLike(filepath.Dir(path), path))
}

// etcdutl returns one of the snapshot's minor version that can move the revision on, and fetches it if the host has none.
func (h *Host) etcdutl(ctx context.Context, snapshot version.Version, dir string) (string, error) {
	oldest := version.MustParse("3.5.11")
	if snapshot.Less(oldest) {
		snapshot = oldest
	}
	if path := command.Find("etcdutl", h.Parameters.BinDir); path != "" {
		if own, _ := binaries.VersionOf(ctx, "etcdutl", path); own.Minor() == snapshot.Minor() && !own.Less(oldest) {
			return path, nil
		}
	}
	path, err := h.Parameters.Release(binaries.Binary{Name: "etcdutl"}, snapshot).Stage(ctx, dir)
	if err != nil {
		return "", fmt.Errorf("%w; or put the etcdutl of etcd %s into bin_dir", err, snapshot)
	}
	return path, nil
}

func (h *Host) unpack(ctx context.Context, p Plan, snapshot string) error {
	if err := etcd.Verify(snapshot); err != nil {
		return err
	}
	scratch, err := hostfs.BinaryDir()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	etcdutl, err := h.etcdutl(ctx, p.Etcd, scratch)
	if err != nil {
		return err
	}
	dir := filepath.Join(h.member.DataDir, unpacked)
	if err := errors.Join(os.MkdirAll(h.member.DataDir, 0o700), os.RemoveAll(dir)); err != nil {
		return err
	}
	// Without the last two, revisions would go back and watchers would keep what they have cached.
	_, err = command.Run(ctx, etcdutl, "snapshot", "restore", snapshot, "--data-dir", dir, "--name", h.member.Name, "--initial-cluster", p.Cluster,
		"--initial-cluster-token", p.Token, "--initial-advertise-peer-urls", h.member.PeerURLs, "--bump-revision", fmt.Sprint(p.Bump), "--mark-compacted")
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	return hostfs.OwnLike(h.member.DataDir, dir)
}

func (h *Host) exchange(ctx context.Context) error {
	restored, member := filepath.Join(h.member.DataDir, unpacked, "member"), filepath.Join(h.member.DataDir, "member")
	if _, err := os.Stat(restored); err != nil {
		return err
	}
	if h.service != nil {
		if _, err := node.Systemctl(ctx, "stop", h.service.Name); err != nil {
			return err
		}
	}
	// The data may be what was lost.
	if err := os.Rename(member, filepath.Join(h.member.DataDir, setAside+time.Now().UTC().Format("20060102T150405Z"))); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := hostfs.Rename(restored, member); err != nil {
		return err
	}
	return os.Remove(filepath.Dir(restored))
}
