package binaries

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/host/hostfs"
)

// Release is a version of etcd or of a part of the runtime, and the binary that it replaces. Of its source the addresses of Kubernetes are not used.
type Release struct {
	Binary
	Source Source
	File   File
}

// Files returns what is downloaded for it: nothing when the node's own repositories have it.
func (r Release) Files() []File {
	if r.Manager != "" {
		return nil
	}
	return []File{r.File}
}

func (r Release) staged(dir string) string {
	return filepath.Join(dir, r.Name+"-"+r.Source.Version.Bare())
}

// Stage puts the release under dir, and returns the path of its verified binary there.
func (r Release) Stage(ctx context.Context, dir string) (string, error) {
	staged := r.staged(dir)
	if r.Manager != "" {
		paths, _, err := Stage(ctx, staged, r.Source, r.Binary)
		return paths[r.Name], err
	}
	binary, partial := filepath.Join(staged, r.Name), staged+".partial"
	if hostfs.IsRegular(binary) {
		return binary, nil
	}
	defer os.RemoveAll(partial)
	err := cmp.Or(r.Source.Proxy.check(), emptyDir(partial))
	if err == nil {
		err = r.fetch(ctx, filepath.Join(partial, ".download"))
	}
	if err == nil {
		err = r.unpack(partial)
	}
	if err == nil {
		if err = expectVersion(ctx, r.Name, filepath.Join(partial, r.Name), r.Source.Version); err != nil {
			err = errors.New(strings.ReplaceAll(err.Error(), partial+"/", "")) // The directory is gone by the time that is read.
		}
	}
	if err != nil {
		return "", redactedError{fmt.Errorf("stage %s: %w", r.File.Names[0], err)}
	}
	return binary, hostfs.Rename(partial, staged)
}

func (r Release) fetch(ctx context.Context, path string) (err error) {
	file, web := r.Source.nearest(r.File), newDownloader(r.Source)
	address, err := file.Address()
	var sum checksum
	switch {
	case file.Checksum != "" && err == nil:
		sum, err = parseChecksum(file.Checksum)
	case err == nil && !r.Source.SkipDownloads:
		if sum, err = web.checksum(ctx, file, address); err != nil {
			err = fmt.Errorf("%w; check the version and %s, and for a mirror without checksum files give the checksum or set refit_kubespray_dir", err, file.Variable)
		}
	}
	if err != nil {
		return err
	}
	paths := r.Source.localPaths(file)
	if i := slices.IndexFunc(paths, func(local string) bool { return hostfs.Copy(local, path) == nil && sum.verify(path) == nil }); i >= 0 {
		return nil
	}
	if r.Source.SkipDownloads {
		return fmt.Errorf("skip_downloads is true, and there is no file %s with the right checksum", strings.Join(paths, " or "))
	}
	if err := web.get(ctx, address, func(body io.Reader) error { return hostfs.WriteFrom(path, body, 0o600) }); err != nil {
		return err
	}
	if err := sum.verify(path); err != nil {
		return fmt.Errorf("%s: %w", display(address), err)
	}
	return nil
}

// unpack leaves the executables in dir, each under its bare name.
func (r Release) unpack(dir string) error {
	download := filepath.Join(dir, ".download")
	if !strings.HasSuffix(r.File.Names[0], "gz") {
		return errors.Join(os.Chmod(download, 0o755), os.Rename(download, filepath.Join(dir, r.Name)))
	}
	file, err := os.Open(download)
	if err != nil {
		return err
	}
	defer file.Close()
	plain, err := gzip.NewReader(file)
	for archive := tar.NewReader(plain); err == nil; {
		var header *tar.Header
		if header, err = archive.Next(); err == nil && header.Typeflag == tar.TypeReg && header.Mode&0o100 != 0 {
			err = hostfs.WriteFrom(filepath.Join(dir, filepath.Base(header.Name)), archive, 0o755)
		}
	}
	if !errors.Is(err, io.EOF) {
		return fmt.Errorf("unpack it: %w", err)
	}
	return os.Remove(download)
}

// Install puts what [Release.Stage] has left beside the installed binary, and gives keep each file before it is replaced.
func (r Release) Install(ctx context.Context, dir string, keep func(path string) error) error {
	binary, err := r.Stage(ctx, dir)
	if err != nil {
		return err
	}
	if r.Manager != "" {
		shims, _ := filepath.Glob(r.Path + "-*")
		for _, path := range append(shims, r.Path) {
			err = errors.Join(err, keep(path))
		}
		if err != nil {
			return err
		}
		return Install(ctx, r.staged(dir), r.Source, r.Binary)
	}
	others, _ := filepath.Glob(filepath.Join(filepath.Dir(binary), "[^.]*"))
	// The binary that tells the version comes last, so that a rerun sees what remains.
	for _, staged := range append(slices.DeleteFunc(others, func(path string) bool { return path == binary }), binary) {
		path := filepath.Join(filepath.Dir(r.Path), filepath.Base(staged))
		if err := keep(path); err != nil {
			return err
		}
		if err := replaceFile(staged, path); err != nil {
			return err
		}
	}
	return nil
}

// Clear removes what was staged and pushed for it.
func (r Release) Clear(dir string) error {
	var err error
	if pushed := filepath.Join(r.Source.PushedDir, r.File.Names[0]); r.Source.Pushed(r.File) {
		err = errors.Join(os.Remove(pushed+".sha256"), os.Remove(pushed))
	}
	return errors.Join(err, os.RemoveAll(r.staged(dir)))
}
