package controlplane

import (
	"context"
	"time"

	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// Effect is what has happened to a component.
type Effect struct {
	Name    string
	Changes []config.Change
	// Restart is true when a process of that name restarts.
	Restart bool
}

// Watch returns a function that tells which components have had their manifest changed or their process started since.
// After a failure the plan cannot tell: the work may have stopped anywhere, or been rolled back. m is nil where no kubelet runs.
func (m *Machine) Watch(ctx context.Context) func() []Effect {
	since := time.Now()
	before, _ := staticpod.Load(node.ManifestDir) // The caller has just read them.
	return func() (effects []Effect) {
		const patience = 10 * time.Second
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
		after, _ := staticpod.Load(node.ManifestDir) // A failure is being reported already.
		for _, name := range staticpod.Components {
			if after[name] == nil {
				continue
			}
			effect := Effect{Name: name, Changes: staticpod.Diff(before[name], after[name])}
			if m != nil {
				process, _ := m.Pods.Process(ctx, after[name])
				effect.Restart = process != nil && process.Started.After(since)
			}
			if effect.Restart || len(effect.Changes) > 0 {
				effects = append(effects, effect)
			}
		}
		return effects
	}
}

// CheckRoom finds a full or read-only manifest directory before any component is stopped for a manifest that cannot be written.
func CheckRoom() error {
	const largeManifest = 16 << 10
	return hostfs.CheckRoom(node.ManifestDir, largeManifest)
}
