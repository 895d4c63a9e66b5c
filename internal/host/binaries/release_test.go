package binaries

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/pkg/version"
)

func TestAReleaseIsVerifiedUnpackedAndInstalled(t *testing.T) {
	site, bin := t.TempDir(), t.TempDir()
	writeBinary(t, site+"/etcd-v3.6.5/etcd", "#!/bin/sh\necho etcd Version: 3.6.5\n")
	writeBinary(t, site+"/etcd-v3.6.5/etcdctl", "new")
	writeFile(t, site+"/etcd-v3.6.5/README.md", "no binary")
	shell(t, "cd "+site+"; chmod -x */README.md; tar -czf etcd.tar.gz etcd-v3.6.5; { echo '-----BEGIN PGP'; sha256sum */etcdctl etcd.tar.gz; } >SHA256SUMS")
	server := httptest.NewServer(http.FileServer(http.Dir(site)))
	defer server.Close()
	writeBinary(t, bin+"/etcd", "old")
	good := Release{
		Binary: Binary{Name: "etcd", Path: bin + "/etcd"}, Source: Source{Version: version.MustParse("3.6.5")},
		File: File{Names: []string{"etcd-3.6.5.tar.gz"}, URL: server.URL + "/etcd.tar.gz", Sums: "SHA256SUMS", Variable: "github_url"},
	}
	for want, spoil := range map[string]func(*Release){
		"checksum mismatch":                  func(r *Release) { r.File.Checksum = sha256Of("other") },
		"check the version and github_url":   func(r *Release) { r.File.Sums = "" },
		"reports version v3.6.5, not v3.6.6": func(r *Release) { r.Source.Version = version.MustParse("3.6.6") },
		"skip_downloads is true":             func(r *Release) { r.Source.SkipDownloads = true },
	} {
		bad, dir := good, t.TempDir()
		spoil(&bad)
		_, err := bad.Stage(t.Context(), dir)
		assert.ErrorContains(t, err, want)
		assert.Empty(t, filesUnder(t, dir), want)
	}
	var kept []string
	require.NoError(t, good.Install(t.Context(), t.TempDir(), func(path string) error {
		kept = append(kept, filepath.Base(path))
		return nil
	}))
	assert.Equal(t, "[etcdctl etcd]", fmt.Sprint(kept))
	assert.Equal(t, "etcd\netcdctl\nnew", shell(t, "cd "+bin+"; ls; cat etcdctl"))
}

func TestAPackagedContainerdGoesThroughApt(t *testing.T) {
	sandboxed(t, aptTools, func(t *testing.T) {
		buildDeb(t, "1.7", "containerd", "1.6.20~ds1-1", "")
		server := serveWebRoot(t)
		source := "deb [trusted=yes] " + server.URL + debRepository("1.7") + " /\n"
		writeFile(t, aptSourceFile, source)
		shell(t, "apt-get update; apt-get install -y --allow-downgrades containerd=1.6.20~ds1-1")
		buildDeb(t, "1.7", "containerd", "2.2.3~ds1-1", "")
		next := Release{Binary: inspectAll(t, "containerd")[0], Source: Source{Version: version.MustParse("2.2.3")}}
		assert.Empty(t, next.Files())
		require.NoError(t, next.Install(t.Context(), stagingDir, func(string) error { return nil }))
		assert.Equal(t, "2.2.3~ds1-1 install ok installed", dpkgState(t, "containerd"))
		assert.Equal(t, source, readFile(t, aptSourceFile), "a repository of Kubernetes does not follow containerd's version")
	})
}
