package overlay

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/kuberefit/kuberefit/pkg/config"
)

// File is a file's wanted content, which is nil for one that must go.
type File struct {
	Path    string
	Content []byte
	Changes []config.Change
}

// Files returns the patches and side files that must change, sorted by path.
func (o *Overlay) Files() ([]File, error) {
	var files []File
	for _, doc := range slices.Sorted(maps.Keys(o.Documents)) {
		result := o.Documents[doc]
		if doc.File() == "" || !result.Changed() {
			continue
		}
		file := File{Path: doc.File(), Changes: o.Changes(doc)}
		switch content := result.After.(type) {
		case nil:
		case string:
			file.Content = []byte(content)
		default:
			var err error
			if file.Content, err = yaml.Marshal(content); err != nil {
				return nil, err
			}
		}
		// A patch that moves between the variable's two shapes is written, not removed.
		if i := slices.IndexFunc(files, func(f File) bool { return f.Path == file.Path }); i < 0 {
			files = append(files, file)
		} else if file.Content != nil {
			files[i] = file
		}
	}
	return files, nil
}

// StagePatches fills a directory with the patches as they will be, so that kubeadm can render before they are written.
func (o *Overlay) StagePatches(dir string) error {
	contents := map[string][]byte{}
	entries, err := os.ReadDir(o.PatchesDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if entry.IsDir() {
			continue
		}
		if contents[entry.Name()], err = os.ReadFile(filepath.Join(o.PatchesDir, entry.Name())); err != nil {
			return err
		}
	}
	files, err := o.Files()
	for _, file := range files {
		if filepath.Dir(file.Path) == filepath.Clean(o.PatchesDir) {
			contents[filepath.Base(file.Path)] = file.Content
		}
	}
	for name, content := range contents {
		if content != nil {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		}
	}
	return err
}
