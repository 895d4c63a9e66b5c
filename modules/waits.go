package main

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/pkg/mask"
)

// publishWaits keeps in a file what the call is waiting for, since Ansible shows nothing of a module until it ends.
// The controller reads it without become. Nobody can list the directory, so only the controller knows its name.
func publishWaits(ctx context.Context, path string, secrets []string) (_ context.Context, end func()) {
	const interval = 5 * time.Second
	ctx, waits := await.Track(ctx)
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		defer os.Remove(path)
		for tick := time.Tick(interval); ; {
			select {
			case <-stop:
				return
			case <-tick:
				// Without the file, the controller still names the step.
				if dir := filepath.Dir(path); path != "" && os.MkdirAll(dir, 0o711) == nil && os.Chmod(dir, 0o711) == nil {
					_ = hostfs.Write(path, []byte(mask.Text(mask.Everywhere(waits.Longest(), secrets...))), 0o644)
				}
			}
		}
	}()
	return ctx, func() { close(stop); <-stopped }
}
