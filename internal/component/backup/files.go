package backup

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/pkg/version"
)

const (
	versionsEntry = "kuberefit-versions.json"
	// largestFile keeps out what is no configuration, such as a log.
	largestFile = 1 << 20
)

// Files is what a host ran: its binaries' versions by name, and its configuration and keys. As an archive it is a stored format.
type Files struct {
	Format   int                        `json:"version"`
	Versions map[string]version.Version `json:"binaries"`
	Entries  []Entry                    `json:"-"`
}

// Entry is one file.
type Entry struct {
	Path     string
	Mode     fs.FileMode
	UID, GID int
	Content  []byte
}

// FilesPath returns where a backup has a host's archive.
func FilesPath(state node.State, name, host string) string {
	return filepath.Join(Dir(state), name, filesName(host))
}

func filesName(host string) string { return "files-" + filepath.Base(host) + ".tar.gz" }

// Pack returns an archive of these files and directories. Those that do not exist are passed over, and so are kubeadm's own backups.
func Pack(versions map[string]version.Version, roots []string) ([]byte, error) {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive, seen := tar.NewWriter(compressed), map[string]bool{}
	put := func(header *tar.Header, content []byte) error {
		header.Size = int64(len(content))
		errHeader := archive.WriteHeader(header)
		_, err := archive.Write(content)
		return cmp.Or(errHeader, err)
	}
	text, err := json.Marshal(Files{Format: format, Versions: versions})
	err = errors.Join(err, put(&tar.Header{Name: versionsEntry, Mode: 0o600}, text))
	visit := func(path string, _ fs.DirEntry, err error) error {
		if path = filepath.Clean(path); path == filepath.Join(node.ConfigDir, "tmp") {
			return fs.SkipDir
		}
		info, errInfo := os.Stat(path)
		if errInfo != nil || !info.Mode().IsRegular() || info.Size() > largestFile || seen[path] {
			return nil //nolint:nilerr // A file that is not there needs no backup.
		}
		content, errRead := os.ReadFile(path)
		header, errHeader := tar.FileInfoHeader(info, "")
		if err := errors.Join(err, errRead, errHeader); err != nil {
			return err
		}
		header.Name, seen[path] = strings.TrimPrefix(path, "/"), true
		return put(header, content)
	}
	for _, root := range slices.DeleteFunc(slices.Clone(roots), func(root string) bool { return !filepath.IsAbs(root) }) {
		if info, _ := os.Stat(root); info != nil && info.IsDir() {
			root += "/" // It may be a link.
		}
		err = errors.Join(err, filepath.WalkDir(root, visit))
	}
	err = errors.Join(err, archive.Close(), compressed.Close())
	return packed.Bytes(), err
}

// Unpack reads such an archive.
func Unpack(packed []byte) (files Files, err error) {
	compressed, err := gzip.NewReader(bytes.NewReader(packed))
	for archive := tar.NewReader(compressed); err == nil; {
		var header *tar.Header
		var content []byte
		if header, err = archive.Next(); err == nil {
			content, err = io.ReadAll(archive)
		}
		if err == nil && header.Name == versionsEntry {
			err = json.Unmarshal(content, &files)
		} else if err == nil {
			files.Entries = append(files.Entries, Entry{filepath.Join("/", header.Name), header.FileInfo().Mode(), header.Uid, header.Gid, content})
		}
	}
	if errors.Is(err, io.EOF) && compressed != nil {
		_, err = io.Copy(io.Discard, compressed) // Its checksum comes last.
	}
	if err != nil || files.Format != format {
		return files, fmt.Errorf("the backup's archive of this host's files is damaged or from a newer kuberefit: %w", cmp.Or(err, errors.ErrUnsupported))
	}
	return files, nil
}

// KeepFiles stores a host's archive under a backup's name and returns it. One from an earlier run of the same change stays as it is.
func KeepFiles(state node.State, name, host string, pack func() ([]byte, error)) ([]byte, error) {
	path := FilesPath(state, name, host)
	packed, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return packed, err
	}
	if packed, err = pack(); err != nil {
		return nil, err
	}
	return packed, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), hostfs.Write(path, packed, 0o600))
}

// Export writes a whole backup as one archive, into a directory whose owner gets it.
func Export(state node.State, name, path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(file)
	err = errors.Join(archive.AddFS(os.DirFS(filepath.Join(Dir(state), name))), archive.Close(), file.Close())
	return errors.Join(err, hostfs.OwnLike(filepath.Dir(path), path))
}
