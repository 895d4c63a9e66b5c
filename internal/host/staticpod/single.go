package staticpod

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kuberefit/kuberefit/internal/host/hostfs"
)

// FindKubeVIP returns kube-vip's manifest, or nil and the path that Kubespray would give it.
func FindKubeVIP(dir string) (string, *Manifest, error) {
	for _, name := range []string{"kube-vip.yml", "kube-vip.yaml"} {
		if path := filepath.Join(dir, name); hostfs.IsRegular(path) {
			m, err := Read(path)
			return path, m, err
		}
	}
	path, m := findByName(dir, KubeVIP)
	return cmp.Or(path, filepath.Join(dir, "kube-vip.yml")), m, nil
}

// Replace starts a pod that is not kubeadm's from a new manifest, or again from an equal one, and waits for it.
// If it does not stay up, the file gets its earlier content back.
func (p *Pods) Replace(ctx context.Context, path string, next *Manifest) error {
	present, err := Read(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if present != nil {
		if err := errors.Join(os.MkdirAll(p.BackupDir, 0o700), hostfs.Write(filepath.Join(p.BackupDir, filepath.Base(path)), present.raw, 0o600)); err != nil {
			return err
		}
	}
	failure := p.startFrom(ctx, path, present, next)
	switch {
	case failure == nil || ctx.Err() != nil || len(Diff(present, next)) == 0:
		return failure
	case present == nil:
		err = os.Remove(path)
	default:
		err = p.startFrom(ctx, path, next, present)
	}
	if err != nil {
		return fmt.Errorf("%w\nPutting the earlier manifest back failed too (a copy is in %s): %w", failure, p.BackupDir, err)
	}
	return fmt.Errorf("%w\nThe change to the manifest %s is undone", failure, path)
}

func (p *Pods) startFrom(ctx context.Context, path string, present, next *Manifest) error {
	outgoing, err := p.starts(ctx, next)
	switch {
	case err != nil:
	case len(Diff(present, next)) > 0:
		err = hostfs.Write(path, next.raw, 0o600)
	default:
		err = p.stop(ctx, next, outgoing)
	}
	if err != nil {
		return err
	}
	return p.awaitReady(ctx, next, newStartSet(outgoing), steadyTimeUnprobed)
}

// Restart ends a pod's process, which the kubelet then starts again.
func (p *Pods) Restart(ctx context.Context, m *Manifest) error {
	starts, err := p.starts(ctx, m)
	if err != nil {
		return err
	}
	return p.stop(ctx, m, starts)
}
