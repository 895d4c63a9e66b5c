package rehearsal

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/host/hostfs"
)

const (
	maxViewEntries = 20_000
	maxViewBytes   = 64 << 20
)

// view is the files that a container sees of the node, by their paths in the container.
type view map[string]entry

type entry struct {
	content []byte
	link    string
	isDir   bool
}

// mount is a volume in the container. source is nil unless it is a path of the node.
type mount struct {
	name, inside, host string
	source             *corev1.HostPathVolumeSource
}

// mounts returns the container's mounts, outer ones first.
func (s Start) mounts() []mount {
	pod, container := s.Manifest.Pod()
	var mounts []mount
	for _, each := range container.VolumeMounts {
		m := mount{name: each.Name, inside: path.Join("/", each.MountPath)}
		for _, volume := range pod.Spec.Volumes {
			if volume.Name == each.Name && volume.HostPath != nil {
				m.source, m.host = volume.HostPath, path.Join(volume.HostPath.Path, each.SubPath)
			}
		}
		mounts = append(mounts, m)
	}
	slices.SortStableFunc(mounts, func(a, b mount) int { return len(a.inside) - len(b.inside) })
	return mounts
}

// view copies what the container will see, with the files that are still to be written.
func (s Start) view() (view, error) {
	v, size := view{"/tmp": {isDir: true}}, 0
	// What the component writes itself is large, and it can start without.
	data := []string{s.Manifest.Flag("data-dir"), s.Manifest.Flag("wal-dir")}
	logs := strings.TrimSuffix(s.Manifest.Flag("audit-log-path"), path.Ext(s.Manifest.Flag("audit-log-path")))
	for _, m := range s.mounts() {
		maps.DeleteFunc(v, func(name string, _ entry) bool { return within(m.inside, name) })
		v[m.inside] = entry{isDir: !m.is(corev1.HostPathFileOrCreate)}
		if m.source == nil {
			continue
		}
		root := resolve(m.host)
		err := filepath.WalkDir(root, func(host string, found fs.DirEntry, err error) error {
			if err != nil { // It is yet to be made, or has just gone.
				return nil
			}
			name := path.Join(m.inside, strings.TrimPrefix(host, root))
			switch {
			case len(v) > maxViewEntries || size > maxViewBytes:
				return fmt.Errorf("the volume %s holds too much to copy", m.name)
			case found.IsDir():
				if v[name] = (entry{isDir: true}); slices.Contains(data, name) || within("/proc", host) || within("/sys", host) {
					return fs.SkipDir
				}
			case found.Type() == fs.ModeSymlink:
				link, _ := os.Readlink(host)
				v[name] = entry{link: link}
			case path.IsAbs(logs) && strings.HasPrefix(name, logs) && path.Ext(name) == path.Ext(s.Manifest.Flag("audit-log-path")) && !s.Manifest.Reads(host):
				v[name] = entry{}
			default:
				// A socket or a huge file is left out.
				if content, err := hostfs.Read(host); err == nil {
					v[name], size = entry{content: content}, size+len(content)
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		for host, content := range s.Files {
			if host = locate(host, root); host == "" {
				continue
			}
			name := path.Join(m.inside, strings.TrimPrefix(host, root))
			if v[name] = (entry{content: content}); content == nil {
				delete(v, name)
			}
		}
	}
	return v, nil
}

func (m mount) is(types ...corev1.HostPathType) bool {
	return m.source != nil && m.source.Type != nil && slices.Contains(types, *m.source.Type)
}

// locate returns the name that a file has at or below root, or "". It may be a link there, or have a link lead there.
func locate(file, root string) string {
	for _, name := range []string{path.Join(resolve(path.Dir(file)), path.Base(file)), resolve(file)} {
		if within(root, name) {
			return name
		}
	}
	return ""
}

// resolve follows the links in a path of the node, as far as that exists.
func resolve(name string) string {
	if resolved, err := filepath.EvalSymlinks(name); err == nil || name == path.Dir(name) {
		return resolved
	}
	return path.Join(resolve(path.Dir(name)), path.Base(name))
}

func within(dir, name string) bool {
	return name == dir || strings.HasPrefix(name, strings.TrimSuffix(dir, "/")+"/")
}

// kindOf says what will be at a path of the node: "file", "directory", or "" for nothing.
func (s Start) kindOf(host string) string {
	for file, content := range s.Files {
		switch found := locate(file, resolve(host)); {
		case found == resolve(host) && content == nil:
			return ""
		case found == resolve(host):
			return "file"
		case found != "" && content != nil:
			return "directory"
		}
	}
	// A link may lead somewhere only in the container.
	info, err := os.Lstat(resolve(host))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return ""
	case err == nil && info.IsDir():
		return "directory"
	}
	return "file"
}

// Sees reports whether a file of the node is in the container.
func (s Start) Sees(host string) bool {
	return slices.ContainsFunc(s.mounts(), func(m mount) bool { return m.source != nil && locate(host, resolve(m.host)) != "" })
}
