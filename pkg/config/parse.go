package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
	yamlv3 "go.yaml.in/yaml/v3"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// Parse reads a stream of YAML or JSON documents of up to 1 MiB and 100 levels, skipping empty ones. As for kubeadm, the last
// of two equal keys wins; [RepeatedKeys] lists them. name appears in errors, with the line of a syntax error, a repeated kind,
// or a well-known field of the wrong type. An error never quotes a value, which might be a secret.
func Parse(name string, data []byte) (File, error) {
	var file File
	err := eachDocument(data, func(value any, root *yamlv3.Node) error {
		document, err := newDocument(value)
		if err != nil {
			return fmt.Errorf("line %d: %w", root.Line, err)
		}
		if file.Find(document.Kind()) != nil {
			return fmt.Errorf("line %d: a second %s", root.Line, document.Kind())
		}
		file = append(file, document)
		return checkTypes(document, root)
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return file, nil
}

// Unmarshal reads any YAML or JSON into a Go value, by its json tags and with the limits and the errors of [Parse].
// Like the components of Kubernetes, it takes only the first document.
func Unmarshal(data []byte, into any) error {
	err := eachDocument(data, func(value any, root *yamlv3.Node) error {
		text, err := toJSON(value)
		if err != nil {
			return fmt.Errorf("line %d: %w", root.Line, err)
		}
		return cmp.Or(withoutValues(json.Unmarshal(text, into)), io.EOF)
	})
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// RepeatedKeys describes each key that is overridden by an equal one, as in "line 9: profiling replaces that of line 4".
// It stops at a syntax error.
func RepeatedKeys(data []byte) []string {
	var repeats []string
	_ = eachDocument(data, func(_ any, root *yamlv3.Node) error {
		s := newSurvey()
		_, err := s.measure(root, 0)
		repeats = append(repeats, s.repeats...)
		return err
	})
	return repeats
}

// Values come from yaml.v2, which reads "yes" and "0644" as kubeadm does. Only v3 knows lines.
func eachDocument(data []byte, use func(value any, root *yamlv3.Node) error) error {
	if len(data) > maxSize {
		return fmt.Errorf("%d bytes is more than the limit of %d", len(data), maxSize)
	}
	values, syntax := yamlv2.NewDecoder(bytes.NewReader(data)), yamlv3.NewDecoder(bytes.NewReader(data))
	s := newSurvey()
	for {
		var tree yamlv3.Node
		if err := syntax.Decode(&tree); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return syntaxError(err, data)
		}
		if _, err := s.measure(&tree, 0); err != nil {
			return err
		}
		var value any
		if err := values.Decode(&value); err != nil {
			return syntaxError(err, data)
		}
		if value == nil {
			continue
		}
		if err := use(value, tree.Content[0]); err != nil {
			return err
		}
	}
}

func toJSON(value any) ([]byte, error) {
	text, err := yamlv2.Marshal(value)
	if err == nil {
		text, err = yaml.YAMLToJSON(text)
	}
	if err != nil {
		return nil, errors.New("the document has a key or a number that JSON cannot hold, such as .inf")
	}
	return text, nil
}

func newDocument(value any) (*Document, error) {
	if _, ok := value.(map[any]any); !ok {
		return nil, errors.New("a document must be a mapping with apiVersion and kind")
	}
	text, err := toJSON(value)
	if err != nil {
		return nil, err
	}
	document := &Document{}
	if err := utiljson.Unmarshal(text, &document.fields); err != nil {
		return nil, withoutValues(err)
	}
	if document.APIVersion() == "" || document.Kind() == "" {
		return nil, errors.New("the document needs both apiVersion and kind")
	}
	// YAML joins a line that is indented by mistake to the value before it, and messages show these two.
	if strings.ContainsAny(document.APIVersion()+string(document.Kind()), " \n") {
		return nil, errors.New("apiVersion and kind must each be one word")
	}
	return document, nil
}
