package provision

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/tests/lab/internal/artifact"
	"github.com/kuberefit/kuberefit/tests/lab/internal/host"
	"github.com/kuberefit/kuberefit/tests/lab/internal/machine"
	"github.com/kuberefit/kuberefit/tests/lab/internal/topology"
)

// maskedUnits would act on the machine's kernel, clock or disks, or wait for a console or the internet.
var maskedUnits = []string{
	"systemd-sysctl.service", "systemd-modules-load.service", "systemd-binfmt.service", "systemd-udevd.service",
	"systemd-timesyncd.service", "systemd-remount-fs.service", "systemd-pstore.service", "apparmor.service",
	"systemd-journald-audit.socket", "proc-sys-fs-binfmt_misc.automount",
	"sys-kernel-debug.mount", "sys-kernel-tracing.mount", "sys-kernel-config.mount",
	"getty.target", "console-getty.service", "e2scrub_reap.service",
	"e2scrub_all.timer", "fstrim.timer", "apt-daily.timer", "apt-daily-upgrade.timer",
}

// WriteDisks writes what each node has before its first boot.
func WriteDisks(dir machine.Dir, spec topology.Spec, set *artifact.Set) error {
	var etcdFiles map[string][]byte
	if spec.HostEtcd() {
		var err error
		if etcdFiles, err = etcdCertificates(slices.DeleteFunc(spec.Machines(), func(n topology.Node) bool { return !n.Etcd && !n.ControlPlane })); err != nil {
			return err
		}
	}
	var errs []error
	for _, node := range spec.Machines() {
		root := filepath.Join(dir.Disk(node.Name), "upper")
		v := values{Spec: spec, Node: node, Release: set.From}
		for _, tree := range trees(spec, node) {
			errs = append(errs, renderTree(root, "files/"+tree, v))
		}
		for _, unit := range maskedUnits {
			errs = append(errs, host.Symlink("/dev/null", filepath.Join(root, "etc/systemd/system", unit)))
		}
		if spec.NeedsCrictl() {
			errs = append(errs, host.Link(set.Crictl, filepath.Join(root, "usr/local/bin/crictl")))
		}
		if !node.ControlPlane && !node.Worker {
			errs = append(errs, host.Symlink("/dev/null", filepath.Join(root, "etc/systemd/system/containerd.service")))
		} else if spec.IsKubespray() {
			errs = append(errs, writeKubespray(root, v), writeRuntime(root, set.Root))
		}
		if node.Etcd {
			errs = append(errs, host.Link(set.Etcd[topology.KubesprayEtcd], filepath.Join(root, "usr/local/bin/etcd")), enable(root, "etcd.service"))
		}
		// As with Kubespray, every etcd host has the certificates of all, and the authority's key.
		for name, data := range etcdFiles {
			if node.Etcd || node.ControlPlane && (name == "ca.pem" || strings.HasPrefix(name, "node-")) {
				errs = append(errs, host.WriteFile(filepath.Join(root, "etc/ssl/etcd/ssl", name), data, 0o600))
			}
		}
	}
	return errors.Join(errs...)
}

func trees(spec topology.Spec, node topology.Node) []string {
	switch {
	case !spec.IsKubespray():
		return []string{"common", "kubeadm"}
	case !node.ControlPlane && node.Etcd:
		return []string{"common", "host-etcd"}
	case !node.ControlPlane:
		return []string{"common", "kubespray", "kubespray-worker"}
	case node.Etcd:
		return []string{"common", "kubespray", "kubespray-control-plane", "host-etcd"}
	default:
		return []string{"common", "kubespray", "kubespray-control-plane"}
	}
}

func renderTree(root, tree string, v values) error {
	return fs.WalkDir(source, tree, func(file string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		data, err := render(file, v)
		if err != nil {
			return err
		}
		return host.WriteFile(filepath.Join(root, strings.TrimPrefix(file, tree)), data, 0o644)
	})
}

func writeKubespray(root string, v values) error {
	errs := []error{
		os.MkdirAll(filepath.Join(root, "etc/kubernetes/manifests"), 0o755),
		os.MkdirAll(filepath.Join(root, "etc/kubernetes/ssl"), 0o755),
		host.Symlink("/etc/kubernetes/ssl", filepath.Join(root, "etc/kubernetes/pki")),
		enable(root, "kubelet.service"),
	}
	programs := []string{"kubeadm", "kubelet"}
	if v.Node.ControlPlane {
		programs = append(programs, "kubectl")
	}
	// Hard links into the cache are safe: by the time a test runs, this layer is a read-only one.
	for _, name := range programs {
		errs = append(errs, host.Link(v.Release.Program(name), filepath.Join(root, "usr/local/bin", name)))
	}
	return errors.Join(errs...)
}

// writeRuntime puts Debian's binaries where Kubespray puts the ones that it downloads, and no package owns them.
func writeRuntime(root, system string) error {
	plugins, err := os.ReadDir(filepath.Join(system, "usr/lib/cni"))
	errs := []error{err}
	for _, plugin := range plugins {
		errs = append(errs, host.Link(filepath.Join(system, "usr/lib/cni", plugin.Name()), filepath.Join(root, "opt/cni/bin", plugin.Name())))
	}
	for _, path := range []string{"usr/bin/containerd", "usr/bin/containerd-shim-runc-v2", "usr/bin/ctr", "usr/sbin/runc"} {
		errs = append(errs, host.Link(filepath.Join(system, path), filepath.Join(root, "usr/local/bin", filepath.Base(path))))
	}
	return errors.Join(errs...)
}

func enable(root, unit string) error {
	return host.Symlink("/etc/systemd/system/"+unit, filepath.Join(root, "etc/systemd/system/multi-user.target.wants", unit))
}
