package cri

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTagVersion(t *testing.T) {
	for image, want := range map[string]string{
		"mirror.example:5000/etcd:3.6.5-0": "v3.6.5", "a/kube-apiserver:v1.34.3@sha256:00": "v1.34.3", "a:v1.35.0-rc.1": "v1.35.0-rc.1",
		"a:v1.34.3_vendor.1": "v1.34.3", "mirror.example:5000/etcd": "", "a:latest": "",
	} {
		assert.Equal(t, want, TagVersion(image).String(), image)
	}
}
