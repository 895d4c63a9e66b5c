// Package kubeletconf reads every source of the kubelet's settings in the kubelet's own precedence, and edits them so that a
// setting takes effect. From weakest to strongest they are the file, the drop-ins of --config-dir, and the flags.
package kubeletconf

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
)

// Document is a file that holds a KubeletConfiguration, or a part of one.
type Document struct {
	Path string
	Tree any
}

// Render returns the file's text.
func (d Document) Render() ([]byte, error) { return yaml.Marshal(d.Tree) }

// Sources are what a kubelet starts with. Edits return new sources and write nothing.
type Sources struct {
	CommandLine
	// Documents holds the file, and then the drop-ins in the order in which the kubelet applies them.
	Documents []Document
	// Instance is the file that kubeadm lays over the kubelet's whenever it writes that. Its tree is nil where there is none.
	Instance Document
}

// Read takes the path of the kubelet's file.
func Read(line CommandLine, path string) (Sources, error) {
	file, err := readDocument(path)
	if err != nil {
		return Sources{}, err
	}
	s := Sources{Documents: []Document{file}}
	s.Instance, _ = readDocument(filepath.Join(filepath.Dir(path), "instance-config.yaml")) // The kubelet does not read it.
	return s.With(line)
}

// With returns the sources under another command line, which may name other drop-ins.
func (s Sources) With(line CommandLine) (Sources, error) {
	dir, earlier := line.Last("config-dir"), s.Last("config-dir")
	if s.CommandLine = line; dir == earlier {
		return s, nil
	}
	if s.Documents = slices.Clone(s.Documents[:1]); dir == "" {
		return s, nil
	}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("the kubelet's --config-dir: %w", err)
		}
		if entry.IsDir() || filepath.Ext(path) != ".conf" {
			return nil
		}
		dropIn, err := readDocument(path)
		s.Documents = append(s.Documents, dropIn)
		return err
	})
	return s, err
}

func readDocument(path string) (Document, error) {
	text, err := hostfs.Read(path)
	var tree any
	if err == nil {
		tree, err = inventory.ParseLeniently(text)
	}
	if _, isMap := tree.(map[string]any); err == nil && !isMap {
		err = errors.New("it is empty, or not a YAML mapping")
	}
	if err != nil {
		return Document{}, fmt.Errorf("the kubelet's configuration %s: %w", path, err)
	}
	return Document{path, tree}, nil
}

// Paths returns the files that the kubelet and systemd read.
func (s Sources) Paths() []string {
	var paths []string
	for _, document := range s.Documents {
		paths = append(paths, document.Path)
	}
	for _, file := range s.Files {
		paths = append(paths, file.Path)
	}
	return paths
}

// Merged returns the file with the drop-ins laid over it.
func (s Sources) Merged() any {
	tree := s.Documents[0].Tree
	for _, dropIn := range s.Documents[1:] {
		tree = patch(tree, dropIn.Tree)
	}
	return tree
}

// patch is a JSON merge patch.
func patch(tree, over any) any {
	fields, isMap := over.(map[string]any)
	if !isMap {
		return over
	}
	merged := map[string]any{}
	if present, isMap := tree.(map[string]any); isMap {
		maps.Copy(merged, present)
	}
	for key, value := range fields {
		if merged[key] = patch(merged[key], value); value == nil {
			delete(merged, key)
		}
	}
	return merged
}

// override is a field that a flag decides. Feature gates count singly, since the kubelet adds the flag's to the file's.
type override struct {
	flag, gate string
	path       merge.Path
	value      any
}

func (s Sources) overrides(except []string) []override {
	values := map[string][]string{}
	for _, flag := range s.Flags() {
		if Field(flag.Name) != "" && !slices.Contains(except, flag.Name) {
			values[flag.Name] = append(values[flag.Name], flag.Value)
		}
	}
	var all []override
	for _, name := range slices.Sorted(maps.Keys(values)) {
		path, value := merge.At(Field(name)), facts[name].kind.convert(values[name])
		if facts[name].kind != gates {
			all = append(all, override{flag: name, path: path, value: value})
			continue
		}
		for gate, enabled := range value.(map[string]any) {
			all = append(all, override{name, gate, path.Key(gate), enabled})
		}
	}
	return all
}

// Settings returns the configuration that takes effect, as if the flags in except were not there.
func (s Sources) Settings(except ...string) any {
	tree := s.Merged()
	for _, each := range s.overrides(except) {
		if each.value != nil {
			tree = each.path.Set(tree, each.value)
		}
	}
	return tree
}

// Set makes a value take effect: it goes into the file, and out of each drop-in and flag that says otherwise.
// The flags in except stay, and still win.
func (s Sources) Set(path merge.Path, value any, except ...string) (_ Sources, err error) {
	wanted := path.Set(s.Settings(except...), value)
	for _, each := range s.overrides(except) {
		want, inside := each.path.Get(wanted), each.path.Within(path) && len(each.path) > len(path)
		// A mapping says nothing about the flags for keys that it does not have.
		if !each.path.Within(path) && !path.Within(each.path) || merge.Same(want, each.value) || inside && want == nil {
			continue
		}
		if each.gate != "" {
			s.CommandLine, err = s.removeGate(each.gate)
		} else {
			s, err = s.MoveToFile(each.flag)
		}
		if err != nil {
			return s, err
		}
	}
	if merge.Same(path.Get(s.Settings(except...)), value) {
		return s, nil
	}
	if path.Get(s.Instance.Tree) != nil {
		s.Instance.Tree = path.Set(s.Instance.Tree, value)
	}
	return s.put(path, value)
}

// MoveToFile removes a flag, and gives its field the value that it had.
func (s Sources) MoveToFile(name string) (_ Sources, err error) {
	flags := s.occurrences(name)
	if s.CommandLine, err = s.remove(flags...); err != nil || len(flags) == 0 || Field(name) == "" {
		return s, err
	}
	return s.put(merge.At(Field(name)), facts[name].kind.convert(valuesOf(flags)))
}

func (s Sources) put(path merge.Path, value any) (Sources, error) {
	s.Documents = slices.Clone(s.Documents)
	for i, document := range s.Documents {
		switch {
		case merge.Same(path.Get(s.Merged()), value):
			return s, nil
		case i == 0:
			s.Documents[i].Tree = path.Set(document.Tree, value)
		default:
			s.Documents[i].Tree = path.Set(document.Tree, nil)
		}
	}
	if !merge.Same(path.Get(s.Merged()), value) {
		return s, fmt.Errorf("a drop-in in %s erases %s; remove that setting from the drop-in", s.Last("config-dir"), path)
	}
	return s, nil
}
