package binaries

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kuberefit/kuberefit/internal/host/hostfs"
)

const selinuxLabel = "security.selinux"

// plainFiles handles binaries that no package owns.
type plainFiles struct{ area }

func (f plainFiles) installed(ctx context.Context, binary Binary) bool {
	return binary.Path != "" && expectVersion(ctx, binary.Name, binary.Path, f.source.Version) == nil
}

func (f plainFiles) checkStaged(ctx context.Context, binary Binary) error {
	sum, err := f.givenChecksum(binary.Name)
	if err != nil {
		return err
	}
	return f.verify(ctx, binary.Name, f.runnable(binary.Name), sum)
}

func (f plainFiles) givenChecksum(name string) (checksum, error) {
	if f.source.Checksums[name] == "" {
		return nil, nil
	}
	sum, err := parseChecksum(f.source.Checksums[name])
	if err != nil {
		return nil, fmt.Errorf("%[1]s_binary_checksum or %[1]s_checksums: %[2]w", name, err)
	}
	return sum, nil
}

// noChecksum says how to give one. Kubespray has no tables for the control plane's binaries.
func (f plainFiles) noChecksum(name string, cause error) error {
	if strings.HasPrefix(name, "kube-") {
		return cause
	}
	if _, unreachable := errors.AsType[*net.OpError](cause); unreachable {
		return fmt.Errorf("%w; check dl_k8s_io_url, and the proxy in http_proxy and https_proxy, which additional_no_proxy bypasses", cause)
	}
	return fmt.Errorf("%w; check kube_version and dl_k8s_io_url, and for a mirror without .sha256 files, add %s for %s to %s_checksums, or set refit_kubespray_dir to a Kubespray checkout that has this version",
		cause, f.source.Version.Bare(), runtime.GOARCH, name)
}

func (f plainFiles) stage(ctx context.Context, binary Binary) error {
	name := binary.Name
	sum, err := f.givenChecksum(name)
	if err != nil {
		return err
	}
	if f.source.SkipDownloads {
		return f.stageLocal(ctx, name, sum)
	}
	file := f.source.nearest(f.source.File(name))
	address, err := file.Address()
	if err != nil {
		return err
	}
	web := newDownloader(f.source)
	if sum == nil {
		if sum, err = web.checksum(ctx, file, address); err != nil {
			return f.noChecksum(name, err)
		}
	}
	if f.stageLocal(ctx, name, sum) == nil {
		return nil
	}
	if err := web.get(ctx, address, func(body io.Reader) error { return f.receive(name, body) }); err != nil {
		return err
	}
	if err := f.accept(ctx, name, sum); err != nil {
		return fmt.Errorf("%s: %w", display(address), err)
	}
	return nil
}

func (f plainFiles) stageLocal(ctx context.Context, name string, sum checksum) error {
	paths := f.source.localPaths(f.source.File(name))
	if len(paths) == 0 {
		return errors.New("skip_downloads is true, and local_release_dir is not set")
	}
	var rejected error
	for _, path := range paths {
		if !hostfs.IsRegular(path) {
			continue
		}
		err := f.publishFile(ctx, name, path, sum)
		if err == nil {
			return nil
		}
		rejected = errors.Join(rejected, err)
	}
	if rejected != nil {
		return rejected
	}
	return fmt.Errorf("skip_downloads is true, and there is no file %s", strings.Join(paths, " or "))
}

func (f plainFiles) install(ctx context.Context, binaries []Binary) error {
	binaries, err := pending(ctx, f, binaries)
	if err != nil {
		return err
	}
	for _, binary := range binaries {
		if binary.Path == "" {
			return fmt.Errorf("%s has no path to be installed at", binary.Name)
		}
		manager, pkg, err := ownerOf(ctx, binary.Path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if pkg != "" {
			return fmt.Errorf("%s belongs to the %s package %s and must not be overwritten", binary.Path, manager, pkg)
		}
	}
	for _, binary := range binaries {
		if err := replaceFile(f.runnable(binary.Name), binary.Path); err != nil {
			return err
		}
	}
	return nil
}

func replaceFile(staged, path string) error {
	file, err := os.Open(staged)
	if err != nil {
		return err
	}
	defer file.Close()

	// A new file takes its directory's label, and the label decides which domain the kubelet runs in.
	label := make([]byte, unix.PathMax)
	size, unlabelled := unix.Getxattr(path, selinuxLabel, label)
	if err := hostfs.WriteFrom(path, file, 0o755); err != nil || unlabelled != nil {
		return err
	}
	if err := unix.Setxattr(path, selinuxLabel, label[:size], 0); err != nil && !errors.Is(err, unix.ENOTSUP) {
		return fmt.Errorf("restore the SELinux label of %s: %w", path, err)
	}
	return nil
}
