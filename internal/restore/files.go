package restore

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/component/backup"
	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/component/kubelet"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
)

// earlier returns what the host ran. A worker that the backup does not know keeps its files, and gets the backup's version.
func (h *Host) earlier(p Plan) (backup.Files, error) {
	packed := h.Archive
	if packed == nil {
		var err error
		if packed, err = os.ReadFile(backup.FilesPath(node.DefaultState, p.Name, h.nodeName())); errors.Is(err, fs.ErrNotExist) {
			return backup.Files{}, nil
		} else if err != nil {
			return backup.Files{}, err
		}
	}
	return backup.Unpack(packed)
}

// eachBinary calls do for Kubernetes' that are not at their earlier versions.
func (h *Host) eachBinary(p Plan, files backup.Files, do func(dir string, source binaries.Source, binary binaries.Binary) error) error {
	if h.node == nil {
		return nil
	}
	for _, binary := range h.node.Binaries {
		earlier := files.Versions[binary.Name]
		if earlier.IsZero() && p.Kubernetes.Less(binary.Version) {
			earlier = p.Kubernetes
		}
		if !earlier.IsZero() && earlier != binary.Version {
			if err := do(node.DefaultState.StageDir(earlier), h.Parameters.Downloads.Instead(h.Wanted, earlier).Source(earlier), binary); err != nil {
				return err
			}
		}
	}
	return nil
}

// earlierEtcd returns nil unless a service is to get another binary.
func (h *Host) earlierEtcd(ctx context.Context, p Plan, files backup.Files) (*binaries.Release, error) {
	if h.service == nil || p.KeepsEtcd || cmp.Or(files.Versions["etcd"], h.member.Version) == h.member.Version {
		return nil, nil
	}
	installed, err := binaries.Inspect(ctx, "etcd", h.service.Path)
	return new(h.Parameters.Release(installed, files.Versions["etcd"])), err
}

// fetch gets all that putBack needs, while the cluster still runs.
func (h *Host) fetch(ctx context.Context, p Plan) error {
	files, err := h.earlier(p)
	if err != nil {
		return err
	}
	release, err := h.earlierEtcd(ctx, p, files)
	if err == nil && release != nil {
		_, err = release.Stage(ctx, node.DefaultState.ReleaseDir())
	}
	var images []string
	for _, entry := range placed(files.Entries) {
		if m := manifestOf(entry); m != nil && slices.Contains(staticpod.Components, m.Name()) {
			images = append(images, m.Images()...)
		}
	}
	return errors.Join(err,
		h.withMachine(ctx, func(m *controlplane.Machine) error {
			_, err := m.Pull(ctx, images)
			return err
		}),
		h.eachBinary(p, files, func(dir string, source binaries.Source, binary binaries.Binary) error {
			_, _, err := binaries.Stage(ctx, dir, source, binary)
			return err
		}))
}

// putBack runs while the control plane and etcd are stopped. It saves the present files first.
func (h *Host) putBack(ctx context.Context, p Plan) error {
	state := node.DefaultState
	files, errFiles := h.earlier(p)
	present, err := backup.PackHost(ctx, state, h.node)
	if err := errors.Join(errFiles, err, os.MkdirAll(state.BackupDir(), 0o700)); err != nil {
		return err
	}
	if err := hostfs.Write(filepath.Join(state.BackupDir(), "before-roll-back-"+time.Now().UTC().Format("20060102T150405Z")+".tar.gz"), present, 0o600); err != nil {
		return err
	}
	release, err := h.earlierEtcd(ctx, p, files)
	if err == nil && release != nil {
		err = release.Install(ctx, state.ReleaseDir(), func(string) error { return nil })
	}
	err = errors.Join(err, h.eachBinary(p, files, func(dir string, source binaries.Source, binary binaries.Binary) error {
		return binaries.Install(ctx, dir, source, binary)
	}))
	if err := errors.Join(err, h.write(p, files), state.EndUpgrade()); err != nil {
		return err
	}
	if h.node != nil {
		err = kubelet.StartEarlier(ctx)
	}
	return errors.Join(err, state.ClearStage())
}

func (h *Host) write(p Plan, files backup.Files) (err error) {
	for _, record := range backup.Records {
		if len(files.Entries) > 0 && (!p.KeepsEtcd || !strings.HasPrefix(record, "etcd")) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(string(node.DefaultState), record)))
		}
	}
	for _, entry := range placed(files.Entries) {
		path := entry.Path
		ofEtcd := h.service != nil && strings.HasPrefix(filepath.Base(path), "etcd")
		if hostfs.IsRegular(path) && (isCredential(path) || p.KeepsEtcd && ofEtcd) {
			continue
		}
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), hostfs.Write(path, entry.Content, entry.Mode), os.Chown(path, entry.UID, entry.GID))
	}
	return err
}

// isCredential picks the files that only come back if they are missing: the present ones are from the same authority, and last longer.
func isCredential(path string) bool {
	extension := filepath.Ext(path)
	return slices.Contains([]string{".crt", ".key", ".pem", ".pub"}, extension) || extension == ".conf" && filepath.Dir(path) == node.ConfigDir
}
