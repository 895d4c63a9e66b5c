package staticpod

import (
	"slices"
	"strings"
)

// Values returns every value of a flag, in order.
func (m *Manifest) Values(name string) (values []string) {
	for _, arg := range joinValues(m.Command()) {
		if value, found := strings.CutPrefix(arg, "--"+name+"="); found {
			values = append(values, value)
		}
	}
	return values
}

// Annotation returns one of the pod's, or "".
func (m *Manifest) Annotation(key string) string { return m.pod.Annotations[key] }

// WithFlag returns the manifest with these values of a flag, in the place of its present ones.
func (m *Manifest) WithFlag(name string, values ...string) (*Manifest, error) {
	if slices.Equal(m.Values(name), values) {
		return m, nil
	}
	isFlag := func(arg string) bool { return strings.HasPrefix(arg, "--"+name+"=") }
	command := joinValues(m.Command())
	at := slices.IndexFunc(command, isFlag)
	if command = slices.DeleteFunc(command, isFlag); at < 0 {
		at = len(command)
	}
	for i, value := range values {
		command = slices.Insert(command, at+i, "--"+name+"="+value)
	}
	return m.withContainer(func(container map[string]any) {
		container["command"] = command
		delete(container, "args")
	})
}

// WithImage returns the manifest with another image of its component.
func (m *Manifest) WithImage(image string) (*Manifest, error) {
	return m.withContainer(func(container map[string]any) { container["image"] = image })
}

// WithAnnotation returns the manifest with one more.
func (m *Manifest) WithAnnotation(key, value string) (*Manifest, error) {
	return m.with(value, "metadata", "annotations", key)
}

func (m *Manifest) withContainer(edit func(map[string]any)) (*Manifest, error) {
	containers, _ := m.Document().Get("spec", "containers").([]any)
	edit(containers[m.containerIndex()].(map[string]any))
	return m.with(containers, "spec", "containers")
}

func (m *Manifest) with(value any, path ...string) (*Manifest, error) {
	document := m.Document()
	if err := document.Set(value, path...); err != nil {
		return nil, err
	}
	return Parse(m.pod.Name, document.Render())
}
