package binaries

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fetch downloads from a server that answers with each handler in turn, and repeats the last.
func fetch(t *testing.T, stallLimit time.Duration, answers ...http.HandlerFunc) (text string, requests int, err error) {
	var count atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answers[min(int(count.Add(1)), len(answers))-1](w, r)
	}))
	defer server.Close()
	web := newDownloader(Source{})
	web.stallLimit, web.firstDelay = stallLimit, time.Millisecond
	address := &url.URL{Scheme: "http", User: url.User("hunter2"), Host: server.Listener.Addr().String(), Path: "/file", RawQuery: "token=hunter2"}
	err = web.get(t.Context(), address, func(body io.Reader) error {
		content, err := io.ReadAll(body)
		text = string(content)
		return err
	})
	return text, int(count.Load()), err
}

func TestDownloadRetriesOnlyWhatMayPass(t *testing.T) {
	busy := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }
	cut := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, "half")
	}
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	whole := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "whole") }

	text, _, err := fetch(t, time.Minute, busy, cut, hangUp, whole)
	require.NoError(t, err)
	assert.Equal(t, "whole", text)

	_, requests, err := fetch(t, time.Minute, http.NotFound, whole)
	assert.ErrorContains(t, err, "404 Not Found")
	assert.Equal(t, 1, requests)

	_, requests, err = fetch(t, time.Minute, hangUp)
	require.ErrorContains(t, err, "/file, 4 attempts")
	assert.NotContains(t, err.Error(), "hunter2")
	assert.Equal(t, 4, requests)
}

func TestDownloadGivesUpOnSilence(t *testing.T) {
	for _, sendHeaders := range []bool{false, true} {
		_, _, err := fetch(t, 50*time.Millisecond, func(w http.ResponseWriter, r *http.Request) {
			if sendHeaders {
				w.(http.Flusher).Flush()
			}
			<-r.Context().Done()
		})
		assert.ErrorContains(t, err, "the server sent nothing for 50ms")
	}
}

func TestDownloadVerifiesTLSUnlessTold(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, newKubelet) }))
	defer server.Close()
	source := Source{Version: wanted, BaseURL: server.URL, Checksums: map[string]string{"kubelet": sha256Of(newKubelet)}}
	_, _, err := Stage(t.Context(), t.TempDir(), source, kubelet)
	assert.ErrorContains(t, err, "certificate")
	source.SkipTLSVerify = true
	_, _, err = Stage(t.Context(), t.TempDir(), source, kubelet)
	assert.NoError(t, err)
}

func TestProxyOverridesTheEnvironment(t *testing.T) {
	inherited, _ := serve(t, nil)
	t.Setenv("HTTP_PROXY", inherited.BaseURL)
	t.Setenv("NO_PROXY", "mirror.invalid")
	proxy, _ := serve(t, release(newKubelet))
	source := Source{Version: wanted, BaseURL: "http://mirror.invalid"}
	source.Proxy.HTTP, source.Proxy.NoProxy = proxy.BaseURL, "other.invalid"
	_, _, err := Stage(t.Context(), t.TempDir(), source, kubelet)
	assert.NoError(t, err)
}
