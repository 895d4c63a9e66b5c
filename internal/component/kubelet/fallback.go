package kubelet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// fallbackUnit points systemd at the earlier kubelet, where a package owns the installed file.
const fallbackUnit = "/etc/systemd/system/kubelet.service.d/zz-kuberefit-fallback.conf"

// fallback is a copy of the kubelet that was running. Its version is zero when none was.
type fallback struct {
	path      string
	version   version.Version
	installed binaries.Binary
	service   node.Service
}

func keepRunning(ctx context.Context, state node.State, installed binaries.Binary) (fallback, error) {
	service, err := node.KubeletService(ctx)
	f := fallback{path: filepath.Join(state.BackupDir(), "kubelet.previous"), installed: installed, service: service}
	if err != nil || !service.Running() {
		return f, err
	}
	if err := os.MkdirAll(state.BackupDir(), 0o700); err != nil {
		return f, err
	}
	// The file on disk may already be the new one; the process still has the old.
	if err := hostfs.Copy("/proc/"+service.PID+"/exe", f.path); err != nil {
		return f, err
	}
	f.version, err = binaries.VersionOf(ctx, "kubelet", f.path)
	return f, err
}

// restore returns the path of the binary that systemd will start from now on.
func (f fallback) restore() (string, error) {
	if f.installed.Manager == "" {
		return f.installed.Path, hostfs.Copy(f.path, f.installed.Path)
	}
	if err := os.MkdirAll(filepath.Dir(fallbackUnit), 0o755); err != nil {
		return "", err
	}
	unit := fmt.Sprintf("# The new kubelet did not come up. The next kuberefit run that replaces it removes this file.\n[Service]\nExecStart=\nExecStart=%s %s\n", f.path, f.service.ArgsTemplate)
	return f.path, hostfs.Write(fallbackUnit, []byte(unit), 0o644)
}

func (f fallback) discard() error { return os.RemoveAll(f.path) }

func removeFallback() error { return os.RemoveAll(fallbackUnit) }

// StartEarlier restarts a kubelet whose binary has gone back, without the checkpoints that a later one may have written in a newer form.
func StartEarlier(ctx context.Context) error {
	_, err := node.Systemctl(ctx, "stop", "kubelet")
	for _, name := range []string{"allocated_pods_state", "actuated_pods_state"} {
		err = errors.Join(err, os.RemoveAll(filepath.Join("/var/lib/kubelet", name)))
	}
	err = errors.Join(err, removeFallback())
	_, errReload := node.Systemctl(ctx, "daemon-reload")
	_, errStart := node.Systemctl(ctx, "start", "kubelet")
	return errors.Join(err, errReload, errStart)
}
