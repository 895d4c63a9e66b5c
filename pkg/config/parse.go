package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
	yamlv3 "go.yaml.in/yaml/v3"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

const (
	// maxSize is what a ConfigMap can hold, so nothing larger can be stored in a cluster.
	maxSize  = 1 << 20
	maxDepth = 100
)

// Parse reads a stream of YAML or JSON documents of up to 1 MiB and 100 levels, skipping empty ones. name appears in errors,
// with the line of a syntax error, a repeated key or kind, or a well-known field of the wrong type.
func Parse(name string, data []byte) (File, error) {
	file, err := parse(data)
	if err != nil {
		text := strings.NewReplacer("yaml: ", "", "unmarshal errors:\n  ", "", "\n  ", "; ").Replace(err.Error())
		if strings.HasPrefix(text, "found character") { // The scanner leaves out the first line's number.
			text = "line 1: " + text
		}
		return nil, fmt.Errorf("%s: %s", name, text)
	}
	return file, nil
}

// Values come from yaml.v2, which reads "yes" and "0644" as kubeadm does. Only v3 knows lines.
func parse(data []byte) (File, error) {
	if len(data) > maxSize {
		return nil, fmt.Errorf("%d bytes is more than the limit of %d", len(data), maxSize)
	}
	values, syntax := yamlv2.NewDecoder(bytes.NewReader(data)), yamlv3.NewDecoder(bytes.NewReader(data))
	var file File
	for {
		var tree yamlv3.Node
		err := syntax.Decode(&tree)
		if errors.Is(err, io.EOF) {
			return file, nil
		}
		var value any
		if err == nil {
			err = checkDepth(&tree, 0)
		}
		if err == nil {
			err = tree.Decode(new(any)) // Finds repeated keys.
		}
		if err == nil {
			err = values.Decode(&value)
		}
		if err != nil {
			return nil, err
		}
		if value == nil {
			continue
		}
		root := tree.Content[0]
		document, err := newDocument(value)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", root.Line, err)
		}
		if file.Find(document.Kind()) != nil {
			return nil, fmt.Errorf("line %d: a second %s", root.Line, document.Kind())
		}
		if err := checkTypes(document, root); err != nil {
			return nil, err
		}
		file = append(file, document)
	}
}

// checkDepth does not follow aliases, whose expansion the decoders limit.
func checkDepth(node *yamlv3.Node, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("line %d: nested more than %d levels deep", node.Line, maxDepth)
	}
	for _, child := range node.Content {
		if err := checkDepth(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func newDocument(value any) (*Document, error) {
	if _, ok := value.(map[any]any); !ok {
		return nil, errors.New("a document must be a mapping with apiVersion and kind")
	}
	text, err := yamlv2.Marshal(value)
	if err == nil {
		text, err = yaml.YAMLToJSON(text)
	}
	document := &Document{}
	if err == nil {
		err = utiljson.Unmarshal(text, &document.fields)
	}
	if err != nil {
		return nil, err
	}
	if document.APIVersion() == "" || document.Kind() == "" {
		return nil, errors.New("the document needs both apiVersion and kind")
	}
	return document, nil
}
