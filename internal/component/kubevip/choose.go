// Package kubevip chooses the kubeconfig that kube-vip's static pod mounts.
//
// From Kubernetes 1.29, admin.conf has no rights until kubeadm has created a binding, which it does
// through the address that kube-vip raises. super-admin.conf breaks that circle on the node that runs init.
package kubevip

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/pkg/version"
)

const (
	adminConf      = "admin.conf"
	superAdminConf = "super-admin.conf"
	// superAdminSince is the first minor version whose kubeadm writes super-admin.conf.
	superAdminSince = 29
)

// Node is where kube-vip runs.
type Node struct {
	FirstControlPlane bool
	// Joining is set when the node joins an existing cluster, so that init never runs on it.
	Joining bool
	// Version is taken to be recent when it is zero.
	Version   version.Version
	ConfigDir string
	// KubeletConfig exists once kubeadm has run.
	KubeletConfig string
	// LeastPrivilege prefers admin.conf as soon as it can hold kube-vip's lease.
	LeastPrivilege bool
}

// Choice is the kubeconfig for kube-vip.
type Choice struct {
	Path, Reason string
	Warnings     []string
	// Missing is set when kubeadm has run and yet the file is not there.
	Missing bool
}

// Choose changes nothing. manifest is nil when kube-vip's current manifest is not known.
func Choose(ctx context.Context, node Node, manifest *Manifest) (Choice, error) {
	if !filepath.IsAbs(node.ConfigDir) {
		return Choice{}, fmt.Errorf("the directory of the kubeconfig files must be an absolute path, not %q", node.ConfigDir)
	}
	admin, super := filepath.Join(node.ConfigDir, adminConf), filepath.Join(node.ConfigDir, superAdminConf)
	// A file that cannot be looked at must not pass for one that is absent.
	for _, path := range []string{node.KubeletConfig, super} {
		if _, err := os.Stat(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Choice{}, err
		}
	}
	kubeadmHasRun := hostfs.IsRegular(node.KubeletConfig)

	choice := Choice{Path: admin}
	switch {
	case !node.Version.IsZero() && node.Version.Minor() < superAdminSince:
		choice.Reason = "Kubernetes " + node.Version.Bare() + " has no " + superAdminConf
	case !node.FirstControlPlane:
		choice.Reason = "this is not the first control-plane node"
	case node.Joining:
		choice.Reason = "a node that joins a cluster gets no " + superAdminConf
	case !kubeadmHasRun:
		choice = Choice{Path: super, Reason: "kubeadm has not run here yet, and " + adminConf + " has no rights at first"}
	case !hostfs.IsRegular(super):
		choice.Reason = "kubeadm has run here and left no " + superAdminConf
	case node.LeastPrivilege:
		choice = leastPrivileged(ctx, admin, super, manifest)
	default:
		choice = Choice{Path: super, Reason: "this is the first control-plane node, and the file exists"}
	}
	if err := context.Cause(ctx); err != nil {
		return Choice{}, err
	}

	choice.Missing = kubeadmHasRun && !hostfs.IsRegular(choice.Path)
	if info, err := os.Stat(choice.Path); err == nil && info.IsDir() {
		choice.Warnings = append(choice.Warnings, choice.Path+" is a directory, which a container runtime makes of a missing mount. Remove it: kubeadm fails on it.")
	} else if choice.Missing {
		choice.Warnings = append(choice.Warnings, choice.Path+" does not exist, although kubeadm has run on this node.")
	}
	return choice, nil
}

func leastPrivileged(ctx context.Context, admin, super string, manifest *Manifest) Choice {
	err := canHoldLease(ctx, admin, manifest)
	if err == nil {
		return Choice{Path: admin, Reason: "it can hold kube-vip's lease"}
	}
	choice := Choice{Path: super, Reason: adminConf + " has not been shown to be able to hold kube-vip's lease"}
	// Going back would restart kube-vip, and again on the next run, just because the API was down.
	if errors.Is(err, errNoAnswer) && manifest != nil && manifest.HostPath == admin {
		choice = Choice{Path: admin, Reason: "it is in use, and its rights could not be checked"}
	}
	choice.Warnings = []string{fmt.Sprintf("kube-vip gets %s after a check of %s: %v", filepath.Base(choice.Path), adminConf, err)}
	return choice
}
