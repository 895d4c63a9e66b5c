package binaries

import (
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/host/command"
	"github.com/kuberefit/kuberefit/internal/kubetest"
	"github.com/kuberefit/kuberefit/pkg/version"
)

const kubeletPath = "/release/v1.34.3/bin/linux/" + runtime.GOARCH + "/kubelet"

var (
	wanted     = version.MustParse("1.34.3")
	newKubelet = fakeBinary("kubelet", "1.34.3")
	kubelet    = Binary{Name: "kubelet"}
)

// fakeBinary is a script that stands in for kubeadm or kubelet, and can only tell its version.
func fakeBinary(name, release string) string {
	if name == "kubelet" {
		return "#!/bin/sh\necho Kubernetes v" + release + "\n"
	}
	return "#!/bin/sh\necho v" + release + "\n"
}

func sha256Of(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func writeBinary(t *testing.T, path, text string) string {
	t.Helper()
	require.NoError(t, os.Chmod(writeFile(t, path, text), 0o755))
	return path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func filesUnder(t *testing.T, dir string) (files []string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, strings.TrimPrefix(path, dir))
		}
		return err
	}))
	return files
}

func serveFiles(files map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		text, ok := files[r.URL.Path]
		if !ok {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, text)
	}
}

// serve returns a source that has these files, and the count of requests to it.
func serve(t *testing.T, files map[string]string) (Source, *atomic.Int32) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		serveFiles(files).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return Source{Version: wanted, BaseURL: server.URL + "/"}, &requests
}

func release(content string) map[string]string {
	return map[string]string{kubeletPath: content, kubeletPath + ".sha256": sha256Of(content) + "  kubelet\n"}
}

func TestVersionOfRealBinaries(t *testing.T) {
	for name := range versionArgs {
		if !ofKubernetes(name) {
			continue // the lab reads the versions of etcd and the runtime
		}
		t.Run(name, func(t *testing.T) {
			path := kubetest.Binary(t, name, "1.34.3")
			t.Setenv("KUBECONFIG", writeFile(t, filepath.Join(t.TempDir(), "config"), "{broken"))
			binary, err := Inspect(t.Context(), name, path)
			require.NoError(t, err)
			assert.Equal(t, Binary{Name: name, Path: path, Version: wanted}, binary)
		})
	}
}

func TestVersionOfNamesWhatIsWrong(t *testing.T) {
	path := writeBinary(t, filepath.Join(t.TempDir(), "kubeadm"), "#!/bin/sh\necho hello\n")
	_, err := VersionOf(t.Context(), "kubeadm", path)
	assert.ErrorContains(t, err, `it printed "hello\n"`)
	_, err = VersionOf(t.Context(), "helm", path)
	assert.ErrorContains(t, err, `unknown binary "helm"`)
	_, err = VersionOf(t.Context(), "kubeadm", path+"-missing")
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestStageDownloadsOnce(t *testing.T) {
	source, requests := serve(t, release(newKubelet))
	dir := t.TempDir()
	require.NoError(t, os.Chmod(dir, 0o755))

	paths, changed, err := Stage(t.Context(), dir, source, kubelet)
	require.NoError(t, err)
	assert.True(t, changed)
	assert.Equal(t, newKubelet, readFile(t, paths["kubelet"]))
	assert.Len(t, filesUnder(t, dir), 1)
	info, err := os.Stat(dir)
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o700), info.Mode().Perm())

	again, changed, err := Stage(t.Context(), dir, source, kubelet)
	require.NoError(t, err)
	assert.False(t, changed)
	assert.Equal(t, paths, again)
	assert.EqualValues(t, 2, requests.Load())
}

func TestStageReplacesACopyThatFailsTheChecksum(t *testing.T) {
	source, _ := serve(t, map[string]string{"/mirror/k": newKubelet})
	source.URLs = map[string]string{"kubelet": source.BaseURL + "mirror/k"}
	dir := t.TempDir()
	for _, sum := range []string{strings.ToUpper(sha256Of(newKubelet)), "sha256:" + sha256Of(newKubelet), fmt.Sprintf("sha512:%x", sha512.Sum512([]byte(newKubelet)))} {
		source.Checksums = map[string]string{"kubelet": sum}
		paths, changed, err := Stage(t.Context(), dir, source, kubelet)
		require.NoError(t, err)
		assert.True(t, changed)
		assert.Equal(t, newKubelet, readFile(t, paths["kubelet"]))
		writeBinary(t, paths["kubelet"], newKubelet+"# edited\n")
	}
}

func TestStageRefusesAndKeepsNothing(t *testing.T) {
	ran := filepath.Join(t.TempDir(), "ran")
	for want, test := range map[string]struct {
		files    map[string]string
		checksum string
	}{
		"checksum mismatch":                    {release(newKubelet + "touch " + ran), sha256Of(newKubelet)},
		"reports version v1.34.2, not v1.34.3": {release(fakeBinary("kubelet", "1.34.2")), ""},
		"the download site lacks this version": {map[string]string{kubeletPath: newKubelet}, ""},
		"does not hold a checksum":             {map[string]string{kubeletPath + ".sha256": "<html>"}, ""},
		"kubelet: the server answered 404":     {nil, sha256Of(newKubelet)},
		"the checksum is neither":              {release(newKubelet), "sha512:" + sha256Of(newKubelet)},
	} {
		t.Run(want, func(t *testing.T) {
			source, _ := serve(t, test.files)
			source.BaseURL = strings.Replace(source.BaseURL, "://", "://user:hunter2@", 1)
			source.Checksums = map[string]string{"kubelet": test.checksum}
			dir := t.TempDir()
			_, _, err := Stage(t.Context(), dir, source, kubelet)
			require.ErrorContains(t, err, want)
			assert.NotContains(t, err.Error(), "hunter2")
			assert.Empty(t, filesUnder(t, dir))
			assert.NoFileExists(t, ran)
		})
	}
}

func TestStageRejectsBadSettings(t *testing.T) {
	for want, spoil := range map[string]func(source *Source, binary *Binary, dir string){
		"no Kubernetes version":         func(s *Source, _ *Binary, _ string) { s.Version = version.Version{} },
		"dl_k8s_io_url is not a valid":  func(s *Source, _ *Binary, _ string) { s.BaseURL = "http://127.0.0.1:1/hunter2@127.0.0.1" },
		"http_proxy is not a valid URL": func(s *Source, _ *Binary, _ string) { s.Proxy.HTTP = "http://user:hunter2#@127.0.0.1" },
		"local_release_dir is not set":  func(s *Source, _ *Binary, _ string) { s.SkipDownloads = true },
		"unknown binary":                func(_ *Source, p *Binary, _ string) { p.Name = "../kubelet" },
		"unknown package manager":       func(_ *Source, p *Binary, _ string) { p.Manager, p.Package = "apk", "kubelet" },
		"is shared":                     func(_ *Source, _ *Binary, dir string) { require.NoError(t, os.Chmod(dir, 0o777|fs.ModeSticky)) },
	} {
		source, requests := serve(t, release(newKubelet))
		binary, dir := kubelet, t.TempDir()
		spoil(&source, &binary, dir)
		_, _, err := Stage(t.Context(), dir, source, binary)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.Zero(t, requests.Load())
	}
}

func TestStageFromLocalDir(t *testing.T) {
	source, requests := serve(t, release(newKubelet))
	source.LocalDir, source.SkipDownloads = t.TempDir(), true
	bare, prefixed := source.LocalDir+"/kubelet-1.34.3-"+runtime.GOARCH, source.LocalDir+"/kubelet-v1.34.3-"+runtime.GOARCH
	stage := func() (string, error) {
		paths, _, err := Stage(t.Context(), t.TempDir(), source, kubelet)
		if err != nil {
			return "", err
		}
		return readFile(t, paths["kubelet"]), nil
	}
	_, err := stage()
	assert.ErrorContains(t, err, bare+" or "+prefixed)

	rebuilt := newKubelet + "# rebuilt\n"
	writeFile(t, prefixed, rebuilt)
	content, err := stage()
	require.NoError(t, err)
	assert.Equal(t, rebuilt, content)

	source.Checksums = map[string]string{"kubelet": sha256Of(newKubelet)}
	_, err = stage()
	assert.ErrorContains(t, err, prefixed+": checksum mismatch")
	assert.Zero(t, requests.Load())

	source.SkipDownloads = false
	content, err = stage()
	require.NoError(t, err)
	assert.Equal(t, newKubelet, content)
	assert.EqualValues(t, 1, requests.Load())

	writeFile(t, bare, newKubelet)
	_, err = stage()
	require.NoError(t, err)
	assert.EqualValues(t, 1, requests.Load(), "a matching local file saves the download")
}

func TestInstallReplacesARunningBinaryThroughItsLink(t *testing.T) {
	source, requests := serve(t, release(newKubelet))
	dir, bin := t.TempDir(), t.TempDir()
	file := writeBinary(t, bin+"/sleep", readFile(t, command.Find("sleep")))
	require.NoError(t, os.Chmod(file, 0o750))
	owner := os.Geteuid()
	if owner == 0 {
		owner = 1234
		require.NoError(t, os.Chown(file, owner, owner))
	}
	binary := Binary{Name: "kubelet", Path: bin + "/kubelet"}
	require.NoError(t, os.Symlink(file, binary.Path))
	ctx, stop := context.WithCancel(t.Context())
	running := exec.CommandContext(ctx, file, "600")
	require.NoError(t, running.Start())
	defer func() { stop(); _ = running.Wait() }()

	require.ErrorContains(t, Install(t.Context(), dir, source, binary), "kubelet is not staged")
	_, _, err := Stage(t.Context(), dir, source, binary)
	require.NoError(t, err)
	assert.NotEqual(t, newKubelet, readFile(t, file))
	require.NoError(t, Install(t.Context(), dir, source, binary))

	assert.Equal(t, newKubelet, readFile(t, file))
	assert.ElementsMatch(t, []string{"/kubelet", "/sleep"}, filesUnder(t, bin))
	first, err := os.Stat(file)
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o750), first.Mode())
	assert.EqualValues(t, owner, first.Sys().(*syscall.Stat_t).Uid)

	empty := t.TempDir()
	paths, changed, err := Stage(t.Context(), empty, source, binary)
	require.NoError(t, err)
	assert.False(t, changed)
	assert.Equal(t, binary.Path, paths["kubelet"])
	require.NoError(t, Install(t.Context(), empty, source, binary))
	second, err := os.Stat(file)
	require.NoError(t, err)
	assert.True(t, os.SameFile(first, second))
	assert.EqualValues(t, 2, requests.Load())
}
