package binaries

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAMirrorWithoutChecksumsIsRefusedWithBothRemedies(t *testing.T) {
	// Object stores deny what they lack, and some servers send their front page.
	for _, status := range []int{http.StatusNotFound, http.StatusForbidden, http.StatusOK} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		defer server.Close()
		source := Source{Version: wanted, BaseURL: server.URL}
		_, _, err := Stage(t.Context(), t.TempDir(), source, kubelet)
		assert.ErrorContains(t, err, "to kubelet_checksums, or set refit_kubespray_dir")

		_, _, err = Stage(t.Context(), t.TempDir(), source, Binary{Name: "kube-apiserver"})
		require.ErrorContains(t, err, "kube-apiserver.sha256")
		assert.NotContains(t, err.Error(), "_checksums", "there is no such table")
	}
}

func TestLoginInTheMirrorsURL(t *testing.T) {
	for typed, password := range map[string]string{
		"hunter2": "hunter2", "hunter2%2F%40": "hunter2/@", "hunter2@x": "hunter2@x", `hunter2 ^{|}"<:é`: `hunter2 ^{|}"<:é`, "hunter2%": "hunter2%", "hunter2\n": "hunter2",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if user, given, _ := r.BasicAuth(); user != "me" || given != password {
				w.WriteHeader(http.StatusUnauthorized)
			} else if path, moved := strings.CutPrefix(r.URL.Path, "/moved"); moved {
				http.Redirect(w, r, "http://"+r.Host+path, http.StatusFound)
			} else {
				serveFiles(release(newKubelet)).ServeHTTP(w, r)
			}
		}))
		defer server.Close()
		stage := func(login string) error {
			_, _, err := Stage(t.Context(), t.TempDir(), Source{Version: wanted, BaseURL: strings.Replace(server.URL, "://", "://"+login+"@", 1) + "/moved"}, kubelet)
			return err
		}
		assert.NoError(t, stage("me:"+typed), typed)
		err := stage("other:" + typed)
		require.ErrorContains(t, err, "401 Unauthorized")
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAMirrorOnDisk(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, dir+kubeletPath, newKubelet)
	paths, _, err := Stage(t.Context(), t.TempDir(), Source{Version: wanted, BaseURL: "file://" + dir, Checksums: map[string]string{"kubelet": sha256Of(newKubelet)}}, kubelet)
	require.NoError(t, err)
	assert.Equal(t, newKubelet, readFile(t, paths["kubelet"]))
}

func TestAPackageManagersURLsLoseTheirSecrets(t *testing.T) {
	err := redactedError{errors.New("Failed to fetch https://me:hunter@2@mirror.example/rpm/repomd.xml?token=hunter2 403")}
	assert.EqualError(t, err, "Failed to fetch https://mirror.example/rpm/repomd.xml 403")
}

func TestAnUnreachableSiteIsNotBlamedOnChecksums(t *testing.T) {
	err := plainFiles{}.noChecksum("kubeadm", fmt.Errorf("get: %w", &net.OpError{Op: "proxyconnect", Err: syscall.ECONNREFUSED}))
	assert.ErrorContains(t, err, "http_proxy")
	assert.NotContains(t, err.Error(), "_checksums")
}
