package artifact

import (
	"archive/tar"
	"context"
	"debug/elf"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// entry is a copy of the file Source, a symbolic link to Link, or a file that holds Text.
type entry struct{ Source, Link, Text string }

// tree maps the paths of a layer to their entries. A path that ends in a slash is a directory.
type tree map[string]entry

// layer adds an uncompressed layer to the catalog. Over a local bridge, compression would only cost time.
func (b builder) layer(ctx context.Context, c *Catalog, name string, files tree) (v1.Descriptor, error) {
	dir, err := b.cached(ctx, "layer-"+name, []any{files}, func(tmp string) error {
		f, err := os.Create(filepath.Join(tmp, "layer.tar"))
		if err != nil {
			return err
		}
		if err := errors.Join(files.write(f), f.Close()); err != nil {
			return err
		}
		digest, _, err := hashFile(f.Name())
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(tmp, "digest"), []byte(digest.Hex), 0o644)
	})
	if err != nil {
		return v1.Descriptor{}, err
	}
	file := filepath.Join(dir, "layer.tar")
	info, err := os.Stat(file)
	if err != nil {
		return v1.Descriptor{}, err
	}
	hex, err := readString(filepath.Join(dir, "digest"))
	digest := v1.Hash{Algorithm: "sha256", Hex: hex}
	c.Blobs[digest.String()] = Content{Path: file}
	return v1.Descriptor{MediaType: types.OCIUncompressedLayer, Digest: digest, Size: info.Size()}, err
}

func (t tree) write(w io.Writer) error {
	all := maps.Clone(t)
	for name := range t {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			all[dir+"/"] = entry{}
		}
	}
	archive := tar.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		e := all[name]
		header, data := tar.Header{Name: name, Mode: 0o755, Typeflag: tar.TypeReg}, []byte(e.Text)
		switch {
		case strings.HasSuffix(name, "/"):
			header.Typeflag = tar.TypeDir
		case e.Link != "":
			header.Typeflag, header.Linkname = tar.TypeSymlink, e.Link
		case e.Source != "":
			var err error
			if data, err = os.ReadFile(e.Source); err != nil {
				return err
			}
		}
		header.Size = int64(len(data))
		if err := archive.WriteHeader(&header); err != nil {
			return err
		}
		if _, err := archive.Write(data); err != nil {
			return err
		}
	}
	return archive.Close()
}

const libDir = "usr/lib/x86_64-linux-gnu"

// addLinked adds a program or library, and from root the shared libraries that it needs.
func (t tree) addLinked(root, name, source string) error {
	if _, done := t[name]; done {
		return nil
	}
	t[name] = entry{Source: source}
	f, err := elf.Open(source)
	if err != nil {
		return err
	}
	libraries, err := f.ImportedLibraries()
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	return t.addLibraries(root, libraries...)
}

func (t tree) addLibraries(root string, libraries ...string) error {
	for _, lib := range libraries {
		if err := t.addLinked(root, path.Join(libDir, lib), filepath.Join(root, libDir, lib)); err != nil {
			return err
		}
	}
	return nil
}
