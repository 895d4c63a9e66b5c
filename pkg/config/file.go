package config

import (
	"bytes"
	"slices"
)

// File is the documents of one configuration file, in order.
type File []*Document

// Find returns the document of a kind, or nil.
func (f File) Find(kind Kind) *Document {
	if i := f.index(kind); i >= 0 {
		return f[i]
	}
	return nil
}

// With returns a file in which document replaces the one of its kind, or comes last. f is unchanged.
func (f File) With(document *Document) File {
	result := slices.Clone(f)
	if i := f.index(document.Kind()); i >= 0 {
		result[i] = document
		return result
	}
	return append(result, document)
}

// Clone returns a copy that shares nothing with f.
func (f File) Clone() File {
	result := make(File, len(f))
	for i, document := range f {
		result[i] = document.Clone()
	}
	return result
}

// Render returns the documents as one YAML stream.
func (f File) Render() []byte {
	texts := make([][]byte, len(f))
	for i, document := range f {
		texts[i] = document.Render()
	}
	return bytes.Join(texts, []byte("---\n"))
}

func (f File) index(kind Kind) int {
	return slices.IndexFunc(f, func(d *Document) bool { return d.Kind() == kind })
}
