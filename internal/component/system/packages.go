// Package system upgrades a node's OS packages, reboots it, and checks it afterwards.
package system

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// System is a node's.
type System struct {
	*controlplane.Machine
	Parameters inventory.Parameters
}

// packages holds back those that other steps bring, in their own order.
func (s System) packages() binaries.System {
	held := []string{"kubeadm", "kubelet", "kubectl", "kubernetes-cni", "cri-tools", "cri-o", "etcd", "etcd-server"}
	if s.Parameters.Software.ContainerdVersion != "" {
		held = append(held, "containerd", "containerd.io")
	}
	if s.Parameters.Software.RuncVersion != "" {
		held = append(held, "runc")
	}
	return binaries.System{Dir: filepath.Join(s.Scratch(), "packages"), Proxy: s.Parameters.Downloads.Source(s.Host.Binary("kubelet").Version).Proxy, Held: held}
}

// Observe fills in the packages and the reboot. Without refresh it goes by the lists that the plan was made from.
func (s System) Observe(ctx context.Context, refresh bool, observed *plan.System) error {
	journal, err := readJournal(s.State)
	observed.Reboots, observed.OwesReboot, observed.Rebooted = s.Parameters.Software.Reboots(), journal.owed(), journal.rebooted()
	if err != nil || !s.Parameters.Software.SystemUpgrade {
		return err
	}
	if refresh {
		err = s.packages().Refresh(ctx)
	}
	if err == nil {
		observed.Packages, err = s.packages().Pending(ctx)
	}
	if errors.Is(err, binaries.ErrNoPackageManager) {
		s.Warn("system_upgrade has no effect on %s, since %v", s.Host.Name, err)
		return nil
	}
	if err == nil && len(observed.Packages) == 0 {
		err = s.packages().Clear()
	}
	return err
}

// Download fetches the planned packages, if there are any.
func (s System) Download(ctx context.Context) error {
	var observed plan.System
	if err := s.Observe(ctx, false, &observed); err != nil || len(observed.Packages) == 0 {
		return err
	}
	return s.packages().Download(ctx)
}

// UpgradePackages first notes that a reboot is owed, since nothing else would show that afterwards.
func (s System) UpgradePackages(ctx context.Context) error {
	if s.Parameters.Software.Reboots() != "" {
		if err := s.State.WriteRecord(journalName, journal{Format: journalFormat, Boot: bootID()}); err != nil {
			return err
		}
	}
	if err := s.packages().Upgrade(ctx); err != nil {
		return err
	}
	return s.packages().Clear()
}
