package overlay

import (
	"errors"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// Tree returns a document for merging, with the components' flags as lists in either API version.
func Tree(document *config.Document) any {
	tree := document.Get()
	if document.Kind() != config.Cluster {
		return tree
	}
	for _, component := range inventory.Components {
		var flags []any
		for _, arg := range document.Args(component) {
			flags = append(flags, map[string]any{"name": arg.Name, "value": arg.Value})
		}
		if flags != nil {
			tree = merge.At(string(component)).Set(tree, flags)
		}
	}
	return tree
}

// Document undoes [Tree]. It returns nil for nil.
func Document(tree any) (*config.Document, error) {
	fields, isMap := tree.(map[string]any)
	if !isMap {
		return nil, nil
	}
	document := config.New(merge.Text(fields["apiVersion"]), config.Kind(merge.Text(fields["kind"])))
	var problems []error
	for key, value := range fields {
		problems = append(problems, document.Set(value, key))
	}
	if document.Kind() != config.Cluster || document.APIVersion() != config.V1beta3 {
		return document, errors.Join(problems...)
	}
	for _, component := range inventory.Components {
		values := map[string][]string{}
		for _, arg := range document.Args(component) {
			values[arg.Name] = append(values[arg.Name], arg.Value)
		}
		document.Delete(strings.Split(string(component), ".")...)
		for name, all := range values {
			problems = append(problems, document.SetArg(component, name, all...))
		}
	}
	return document, errors.Join(problems...)
}

func anyList(texts []string) []any {
	list := make([]any, len(texts))
	for i, text := range texts {
		list[i] = text
	}
	return list
}

// Texts returns the items of a list.
func Texts(list any) []string {
	items, _ := list.([]any)
	var texts []string
	for _, item := range items {
		texts = append(texts, merge.Text(item))
	}
	return texts
}
