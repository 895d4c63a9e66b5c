package containerruntime

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/health"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/undo"
)

// InstallCrictl replaces a tool that nothing runs.
func (r *Runtime) InstallCrictl(ctx context.Context) error {
	release := r.Releases[slices.IndexFunc(r.Releases, isCrictl)]
	if err := release.Install(ctx, r.State.ReleaseDir(), func(string) error { return nil }); err != nil {
		return err
	}
	return release.Clear(r.State.ReleaseDir())
}

func isCrictl(release binaries.Release) bool { return release.Name == crictl }

// Update installs the rest and restarts containerd. If the gate then fails, the earlier files come back.
func (r *Runtime) Update(ctx context.Context, gate *health.Gate) error {
	releases := slices.DeleteFunc(slices.Clone(r.Releases), isCrictl)
	gate.Recorded()
	pods, _ := r.Pods.Running(ctx) // An interrupted run may have left the runtime down.
	rollback := r.State.Rollback(containerd)
	end, err := rollback.Begin(ctx, containerd)
	if err != nil {
		return err
	}
	defer end()
	var failure error
	undone := false
	err = r.withoutControlPlane(ctx, func(ctx context.Context) error {
		if failure = r.restartAfter(ctx, r.write(ctx, releases, rollback)); failure == nil || ctx.Err() != nil {
			return failure
		}
		undone = true
		return r.restartAfter(ctx, rollback.Restore())
	})
	if !undone {
		if failure = err; failure == nil {
			failure = r.Pods.Await(ctx, pods...)
		}
		if failure == nil {
			failure = gate.Require(ctx)
		}
	}
	if failure == nil {
		for _, release := range releases {
			err = errors.Join(err, release.Clear(r.State.ReleaseDir()))
		}
		return errors.Join(err, rollback.Discard())
	}
	if ctx.Err() != nil {
		return failure
	}
	if !undone {
		err = r.withoutControlPlane(ctx, func(ctx context.Context) error { return r.restartAfter(ctx, rollback.Restore()) })
	}
	if err == nil {
		err = r.Pods.Await(ctx, pods...)
	}
	if err != nil {
		return fmt.Errorf("%w\nGoing back failed too (the earlier files are in %s): %w", failure, rollback, err)
	}
	return errors.Join(undo.Done(fmt.Errorf("%w\nThe node has its earlier runtime again. Remove the cause and run again", failure)), rollback.Discard())
}

func (r *Runtime) write(ctx context.Context, releases []binaries.Release, rollback node.Rollback) error {
	for _, release := range releases {
		if err := release.Install(ctx, r.State.ReleaseDir(), rollback.Keep); err != nil {
			return err
		}
	}
	if r.config == nil {
		return nil
	}
	return errors.Join(r.State.BackUp(r.configPath()), rollback.Write(r.configPath(), r.config))
}

// withoutControlPlane hands it over in order. Containers should outlive containerd, but a new one has been seen to end sandboxes that it takes for leaked.
func (r *Runtime) withoutControlPlane(ctx context.Context, change func(context.Context) error) error {
	if r.Host.APIEndpoint == "" || r.Runtime.Ping(ctx) != nil {
		return change(ctx)
	}
	return r.Pods.Without(ctx, change)
}

// restartAfter takes the outcome of writing the files.
func (r *Runtime) restartAfter(ctx context.Context, written error) error {
	const serving = time.Minute
	if written != nil {
		return written
	}
	if r.service.Name != "" { // Under another runtime only the CNI binaries change.
		if err := r.service.Restart(ctx, r.Timeout); err != nil {
			return err
		}
	}
	return await.Every(ctx, 100*time.Millisecond, min(serving, r.Timeout), "containerd to serve CRI; see `journalctl -u containerd`", r.Runtime.Ping)
}
