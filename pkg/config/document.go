// Package config parses, edits, converts, compares and renders kubeadm's configuration: Init, Cluster,
// Join and Upgrade configurations in v1beta3 and v1beta4, and the kubelet's and kube-proxy's documents.
//
// A [Document] keeps every field, known or not, so it serves Kubernetes versions newer than this package.
package config

import (
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// Kind is the kind field of a document.
type Kind string

// The kinds that kubeadm reads.
const (
	Init      Kind = "InitConfiguration"
	Cluster   Kind = "ClusterConfiguration"
	Join      Kind = "JoinConfiguration"
	Upgrade   Kind = "UpgradeConfiguration"
	Kubelet   Kind = "KubeletConfiguration"
	KubeProxy Kind = "KubeProxyConfiguration"
)

// The API versions of kubeadm's own kinds.
const (
	V1beta3 = "kubeadm.k8s.io/v1beta3"
	V1beta4 = "kubeadm.k8s.io/v1beta4"
)

// Document is one YAML document with an apiVersion and a kind. Methods address a field by its
// path, one element per level. Reading from a nil *Document finds nothing.
type Document struct {
	fields map[string]any
}

// New returns a document with no other fields.
func New(apiVersion string, kind Kind) *Document {
	return &Document{map[string]any{"apiVersion": apiVersion, "kind": string(kind)}}
}

// APIVersion returns the document's apiVersion.
func (d *Document) APIVersion() string { return d.Text("apiVersion") }

// Kind returns the document's kind.
func (d *Document) Kind() Kind { return Kind(d.Text("kind")) }

// Get returns a copy of a field, or nil when it is absent. The value is a string, bool, int64,
// float64, []any or map[string]any. With no path it is the whole document.
func (d *Document) Get(path ...string) any {
	if d == nil {
		return nil
	}
	value, _, _ := unstructured.NestedFieldCopy(d.fields, path...)
	return value
}

// Text returns a field that holds a string, and otherwise "".
func (d *Document) Text(path ...string) string {
	text, _ := d.Get(path...).(string)
	return text
}

// Decode stores a field in a Go value, as encoding/json would. An absent field leaves it unchanged.
func (d *Document) Decode(into any, path ...string) error {
	if err := transcode(d.Get(path...), into); err != nil {
		return fmt.Errorf("%s %s: %w", d.Kind(), strings.Join(path, "."), err)
	}
	return nil
}

// Set stores anything that encoding/json can encode, and creates the levels above it.
// It fails when one of those levels is not a mapping.
func (d *Document) Set(value any, path ...string) error {
	if len(path) == 0 {
		return fmt.Errorf("%s: no field to set", d.Kind())
	}
	var plain any
	err := transcode(value, &plain)
	if err == nil {
		// "dns:" with nothing under it is a null, which stands for an empty mapping.
		for depth := 1; depth < len(path); depth++ {
			if d.Get(path[:depth]...) == nil {
				unstructured.RemoveNestedField(d.fields, path[:depth]...)
			}
		}
		err = unstructured.SetNestedField(d.fields, plain, path...)
	}
	if err != nil {
		return fmt.Errorf("set %s %s: %w", d.Kind(), strings.Join(path, "."), err)
	}
	return nil
}

// Delete removes a field, if it is there.
func (d *Document) Delete(path ...string) {
	if len(path) > 0 {
		unstructured.RemoveNestedField(d.fields, path...)
	}
}

// Clone returns a copy that shares nothing with d.
func (d *Document) Clone() *Document {
	if d == nil {
		return nil
	}
	return &Document{runtime.DeepCopyJSON(d.fields)}
}

// Render returns the document as YAML with sorted keys. Comments of the parsed text are not kept.
func (d *Document) Render() []byte {
	text, err := yaml.Marshal(d.fields)
	if err != nil {
		panic(err) // Parse and Set admit only values that JSON can hold.
	}
	return text
}

func transcode(from, into any) error {
	encoded, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return withoutValues(utiljson.Unmarshal(encoded, into))
}
