package inventory

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/pkg/version"
)

func TestAnImageKeepsWhatNoVariableNames(t *testing.T) {
	for _, c := range []struct {
		wanted        Image
		present, want string
	}{
		{Image{Prefix: "coredns", Version: "1.12.1"}, "r:5000/coredns:v1.11.3", "r:5000/coredns:v1.12.1"},
		{Image{Prefix: "coredns", Version: "v1.11.3"}, "r/coredns:v1.11.3@sha256:aa", "r/coredns:v1.11.3@sha256:aa"},
		{Image{Prefix: "coredns", Version: "1.9.3"}, "r/coredns:v1.11.3", "r/coredns:v1.11.3"},
		{Image{Prefix: "coredns", Tag: "v1.9.3"}, "r/coredns:v1.11.3@sha256:aa", "r/coredns:v1.9.3"},
		{Image{Prefix: "pod_infra", Version: "3.9"}, "r/pause:3.10", "r/pause:3.10"},
		{Image{Prefix: "nginx", Repository: "m/nginx"}, "nginx:1.28.0-alpine", "m/nginx:1.28.0-alpine"},
	} {
		image, variable := c.wanted.Over(c.present)
		assert.Equal(t, c.want, image)
		assert.Equal(t, c.want == c.present, variable == "", c.want)
	}
}

func TestAPatchReleaseOnTheWayHasItsOwnAddressAndChecksum(t *testing.T) {
	p := Parameters{Software: Software{Etcd: Etcd{EtcdVersion: "v3.6.5"}, Releases: Releases{
		EtcdURL: "https://me:pw@mirror.example/v3.6.5/etcd-v3.6.5.tar.gz", EtcdChecksum: "own", EtcdChecksums: ChecksumTable{runtime.GOARCH: {"3.5.32": "listed"}},
	}}}
	shown := func(release string) string {
		file := p.Release(binaries.Binary{Name: "etcd"}, version.MustParse(release)).File.Shown()
		return file.URL + " " + file.Checksum
	}
	assert.Equal(t, "https://mirror.example/v3.6.5/etcd-v3.6.5.tar.gz own", shown("3.6.5"))
	assert.Equal(t, "https://mirror.example/v3.5.32/etcd-v3.5.32.tar.gz listed", shown("3.5.32"))
}
