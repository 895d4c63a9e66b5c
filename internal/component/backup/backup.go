// Package backup saves what a cluster needs to go back before its version changes, and bounds the backups on a node.
package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/etcd"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/pkg/version"
)

const (
	format = 1
	// limit bounds a snapshot, whose size etcd keeps to a few gigabytes.
	limit = 30 * time.Minute
)

// Description is backup.json. It is a stored format.
type Description struct {
	Format     int             `json:"version"`
	Taken      time.Time       `json:"taken"`
	Kubernetes version.Version `json:"kubernetes"`
	Etcd       version.Version `json:"etcd"`
	Member     string          `json:"member"`
	// Revision is etcd's just before the snapshot, and Hosts are those whose files lie beside it. The first release wrote neither.
	Revision int64    `json:"revision,omitempty"`
	Hosts    []string `json:"hosts,omitempty"`
}

// Dir holds a node's backups.
func Dir(state node.State) string { return filepath.Join(string(state), "backups") }

// Name returns that of a new backup.
func Name(now time.Time, kubernetes version.Version) string {
	return now.UTC().Format("20060102T150405Z-") + kubernetes.String()
}

// Take saves a snapshot of etcd, kubeadm's ConfigMaps and the archives of the hosts' files. The directory only gets backup.json when it is whole.
// It prefers the member on the node that has this name.
func Take(ctx context.Context, state node.State, name string, archives map[string][]byte, client *kube.Client, store *etcd.Client, nodeName string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the snapshot of etcd took more than %s", limit))
	defer cancel()
	_, stored, err := cluster.ReadKubeadmConfig(ctx, client)
	if err != nil {
		return err
	}
	members, err := store.Members(ctx)
	if err != nil {
		return err
	}
	members = slices.DeleteFunc(members, func(m etcd.Member) bool { return m.Problem != nil || len(m.Alarms) > 0 || m.IsLearner })
	if len(members) == 0 {
		return errors.New("no etcd member can give a snapshot, since each is unhealthy, has an alarm or is a learner; repair etcd first")
	}
	member := members[max(0, slices.IndexFunc(members, func(m etcd.Member) bool { return m.Name == nodeName }))]
	about := Description{Format: format, Taken: time.Now().UTC(), Kubernetes: stored, Etcd: member.Version, Member: member.Name, Hosts: slices.Sorted(maps.Keys(archives))}
	if about.Revision, err = store.Revision(ctx, member.URLs[0]); err != nil {
		return err
	}

	partial := filepath.Join(Dir(state), ".partial")
	if err := errors.Join(os.RemoveAll(partial), os.MkdirAll(partial, 0o700)); err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	text, err := json.Marshal(about)
	err = errors.Join(err, hostfs.Write(filepath.Join(partial, "backup.json"), text, 0o600), saveConfigMaps(ctx, client, partial))
	for host, packed := range archives {
		err = errors.Join(err, hostfs.Write(filepath.Join(partial, filesName(host)), packed, 0o600))
	}
	if err == nil {
		err = store.Snapshot(ctx, member, filepath.Join(partial, "etcd.db"))
	}
	if err != nil {
		return err
	}
	// Among them is this one's own directory, which has only the node's files so far.
	entries, err := os.ReadDir(Dir(state))
	for _, entry := range entries {
		if dir := filepath.Join(Dir(state), entry.Name()); ours.MatchString(entry.Name()) && !hostfs.IsRegular(filepath.Join(dir, "backup.json")) && !hostfs.IsRegular(filepath.Join(dir, "etcd.db")) {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}
	return errors.Join(err, hostfs.Rename(partial, filepath.Join(Dir(state), name)))
}

// List returns a node's backups by their names. One that cannot be read is left out.
func List(state node.State) map[string]Description {
	all := map[string]Description{}
	entries, _ := os.ReadDir(Dir(state))
	for _, entry := range entries {
		var about Description
		if ours.MatchString(entry.Name()) && node.State(filepath.Join(Dir(state), entry.Name())).ReadRecord("backup.json", format, &about) == nil && about.Format == format {
			all[entry.Name()] = about
		}
	}
	return all
}

func saveConfigMaps(ctx context.Context, client *kube.Client, dir string) error {
	for _, slot := range []cluster.Slot{cluster.KubeadmConfig, cluster.KubeletConfig, cluster.ProxyConfig} {
		document, err := slot.Read(ctx, client)
		if err == nil && document != nil {
			err = hostfs.Write(filepath.Join(dir, slot.ConfigMap+".yaml"), document.Render(), 0o600)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var (
	ours     = regexp.MustCompile(`^()\d{8}T\d{6}Z-v`)
	kubeadms = regexp.MustCompile(`^(kubeadm-(?:backup-etcd|backup-manifests|kubelet-config|kubelet-env))[-\d]+$`)
)

// Surplus returns the backups, ours and kubeadm's, beyond the newest few of each kind. Anything else in those places is not listed.
func Surplus(state node.State, configDir string, keep int) ([]string, error) {
	var surplus []string
	for dir, pattern := range map[string]*regexp.Regexp{Dir(state): ours, filepath.Join(configDir, "tmp"): kubeadms} {
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
		byKind := map[string][]os.FileInfo{}
		for _, entry := range entries {
			if info, _ := entry.Info(); info != nil && info.IsDir() && pattern.MatchString(info.Name()) {
				// One with only the host's files never takes the place of a whole one.
				kind := fmt.Sprint(pattern.FindStringSubmatch(info.Name())[1], hostfs.IsRegular(filepath.Join(dir, info.Name(), "backup.json")))
				byKind[kind] = append(byKind[kind], info)
			}
		}
		for _, all := range byKind {
			slices.SortStableFunc(all, func(a, b os.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
			for _, info := range all[:max(0, len(all)-keep)] {
				surplus = append(surplus, filepath.Join(dir, info.Name()))
			}
		}
	}
	slices.Sort(surplus)
	return surplus, nil
}
