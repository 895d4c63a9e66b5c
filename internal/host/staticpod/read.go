package staticpod

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sort"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/pkg/config"
)

const maxSize = 1 << 20

// Load reads the components' manifests that a directory holds, parked ones included.
func Load(dir string) (Set, error) {
	set := Set{}
	for _, component := range Components {
		m, err := Read(Path(dir, component))
		if errors.Is(err, fs.ErrNotExist) {
			m, err = Read(ParkedPath(dir, component))
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		set[component] = m
	}
	return set, nil
}

// Path returns the file that the kubelet runs a component from, or would. The kubelet takes any name.
// kubeadm does not, so a manifest that has been parked comes back under kubeadm's.
func Path(dir, component string) string {
	path := filepath.Join(dir, component+".yaml")
	if hostfs.IsRegular(path) || hostfs.IsRegular(ParkedPath(dir, component)) {
		return path
	}
	if other := filepath.Join(dir, component+".yml"); hostfs.IsRegular(other) {
		return other
	}
	other, _ := findByName(dir, component)
	return cmp.Or(other, path)
}

// findByName passes over the files that the kubelet passes over.
func findByName(dir, pod string) (string, *Manifest) {
	entries, _ := os.ReadDir(dir) // A worker may have no such directory.
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); !strings.HasPrefix(entry.Name(), ".") && hostfs.IsRegular(path) {
			if m, _ := Read(path); m != nil && m.pod.Name == pod && m.pod.Namespace == "kube-system" {
				return path, m
			}
		}
	}
	return "", nil
}

// Read parses a manifest file.
func Read(path string) (*Manifest, error) {
	raw, err := hostfs.Read(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, raw)
}

// Parse reads a manifest's text as the kubelet does: only the first document counts, and the last of two equal keys.
// An error has name and the line, and nothing of the text, which may hold a password.
func Parse(name string, raw []byte) (*Manifest, error) {
	if len(raw) > maxSize {
		return nil, fmt.Errorf("%s is larger than the limit of %d bytes", name, maxSize)
	}
	m, fields, err := decode(raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", name, locate(raw, err))
	}
	if m.pod.APIVersion != "v1" || m.pod.Kind != "Pod" || len(m.pod.Spec.Containers) == 0 {
		return nil, fmt.Errorf("%s is not a v1 Pod with a container", name)
	}
	if m.document, err = podDocument(fields); err == nil {
		m.meaning, err = meaningOf(m)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return m, nil
}

func decode(raw []byte) (m *Manifest, fields map[string]any, err error) {
	m = &Manifest{raw: raw}
	text, err := utilyaml.ToJSON(raw)
	if err == nil {
		err = utiljson.Unmarshal(text, &m.pod)
	}
	if err == nil {
		err = utiljson.Unmarshal(text, &fields)
	}
	return m, fields, err
}

func podDocument(fields map[string]any) (*config.Document, error) {
	document := config.New("v1", "Pod")
	for key, value := range fields {
		if err := document.Set(value, key); err != nil {
			return nil, err
		}
	}
	return document, nil
}

// syntaxError matches the YAML scanner's and parser's messages, which are fixed phrases.
var syntaxError = regexp.MustCompile(`^yaml: (line \d+: .*)`)

// goName matches an embedded struct in a field's path.
var goName = regexp.MustCompile(`\b[A-Z]\w*\.`)

// locate words an error of decode anew, since the libraries quote the text and often give no line.
func locate(raw []byte, cause error) string {
	if match := syntaxError.FindStringSubmatch(cause.Error()); match != nil {
		return match[1]
	}
	lines := bytes.SplitAfter(raw, []byte("\n"))
	line := 1 + sort.Search(len(lines)-1, func(i int) bool {
		_, _, err := decode(bytes.Join(lines[:i+1], nil))
		return err != nil && err.Error() == cause.Error()
	})
	problem := "a value is not valid for its field"
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](cause); ok {
		problem = cmp.Or(goName.ReplaceAllString(wrong.Field, ""), "the document") + " has the wrong type"
		if utilyaml.IsJSONBuffer(raw) {
			// The offset is after the key, but starts anew in a value that decodes itself, such as a port.
			key := []byte(`"` + wrong.Field[strings.LastIndex(wrong.Field, ".")+1:] + `"`)
			at := max(bytes.Index(raw, key), bytes.LastIndex(raw[:min(int(wrong.Offset), len(raw))], key), 0)
			line = 1 + bytes.Count(raw[:at], []byte("\n"))
		}
	} else if utilyaml.IsJSONBuffer(raw) && !json.Valid(raw) {
		problem = "not valid JSON"
	} else if _, err := utilyaml.ToJSON(raw); err != nil {
		problem = "not valid YAML; a value that begins with a character such as *, &, ! or { needs quotes"
	}
	return fmt.Sprintf("line %d: %s", line, problem)
}
