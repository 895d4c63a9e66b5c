package lab

import (
	"context"
	"os"
	"path/filepath"

	"github.com/kuberefit/kuberefit/tests/lab/internal/host"
	"github.com/kuberefit/kuberefit/tests/lab/internal/machine"
)

// saveDisk moves a stopped node's disk into a snapshot.
func saveDisk(disk, saved string) error {
	if err := os.MkdirAll(saved, 0o755); err != nil {
		return err
	}
	for _, part := range append([]string{"upper"}, machine.Volumes...) {
		if err := os.Rename(filepath.Join(disk, part), filepath.Join(saved, part)); err != nil {
			return err
		}
	}
	return nil
}

// restoreDisk copies a node's volumes. Its root needs no copy, because the saved one becomes a lower layer.
func restoreDisk(ctx context.Context, saved, disk string) error {
	if err := os.MkdirAll(disk, 0o755); err != nil {
		return err
	}
	if err := host.Run(ctx, "cp", "--archive", filepath.Join(saved, "kubelet"), disk); err != nil {
		return err
	}
	// containerd rewrites only its databases in place, so the unpacked images can be hard links.
	if err := host.Run(ctx, "cp", "--archive", "--link", filepath.Join(saved, "containerd"), disk); err != nil {
		return err
	}
	databases, err := filepath.Glob(filepath.Join(saved, "containerd", "*", "*.db"))
	if err != nil {
		return err
	}
	for _, db := range databases {
		if err := host.Run(ctx, "cp", "--archive", "--remove-destination", db, disk+db[len(saved):]); err != nil {
			return err
		}
	}
	return nil
}
