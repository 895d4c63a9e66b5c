package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// fakeServer returns a client of a fake API server, for injecting faults.
func fakeServer(t *testing.T, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := ForConfig(&rest.Config{Host: server.URL})
	require.NoError(t, err)
	return client
}

func TestHowLongEachErrorIsRetried(t *testing.T) {
	var resource schema.GroupResource
	for failure, want := range map[error]time.Duration{
		apierrors.NewConflict(resource, "a", io.EOF):                         retryLimit,
		apierrors.NewTooManyRequests("busy", 1):                              retryLimit,
		apierrors.NewServiceUnavailable("starting"):                          retryLimit,
		&url.Error{Err: &net.OpError{Err: syscall.ECONNREFUSED}}:             retryLimit,
		fmt.Errorf("read: %w", io.ErrUnexpectedEOF):                          retryLimit,
		apierrors.NewForbidden(resource, "a", io.EOF):                        forbiddenLimit,
		apierrors.NewNotFound(resource, "a"):                                 0,
		apierrors.NewUnauthorized("expired"):                                 0,
		&url.Error{Err: &tls.CertificateVerificationError{Err: syscall.EIO}}: 0,
		errors.New("the caller's own"):                                       0,
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			assert.ErrorIs(t, Retry(t.Context(), func(context.Context) error { return failure }), failure)
			assert.Equal(t, want, time.Since(start), failure)
		})
	}
}

func TestAnotherWebServerDoesNotPassForAnEmptyCluster(t *testing.T) {
	err := fakeServer(t, http.NotFound).Get(t.Context(), "/api/v1/nodes/a", nil)
	assert.ErrorContains(t, err, "is not a Kubernetes API server")
	assert.False(t, apierrors.IsNotFound(err))
}

func TestAnErrorPageIsNotQuoted(t *testing.T) {
	client := fakeServer(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "Bearer secret", http.StatusBadGateway) })
	assert.EqualError(t, client.Get(t.Context(), "/version", nil), client.Server()+" answers 502 Bad Gateway")
	assert.EqualError(t, client.Ready(t.Context()), client.Server()+" answers 502 Bad Gateway")
}

func TestReadyNamesTheFailingChecks(t *testing.T) {
	client := fakeServer(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "[+]ping ok\n[-]etcd failed: reason withheld\n[-]shutdown failed\nreadyz check failed", http.StatusInternalServerError)
	})
	assert.EqualError(t, client.Ready(t.Context()), "/readyz fails at etcd, shutdown")
}

func TestAListIsWholeOrAnError(t *testing.T) {
	pages := map[string]string{
		"a=b":        `{"metadata": {"continue": "second"}, "items": [1, 2]}`,
		"a=b second": `{"metadata": {"resourceVersion": "7"}, "items": [3]}`,
		"a=c":        `{"metadata": {"continue": "cut short"}, "items": [1, 2]}`,
	}
	client := fakeServer(t, func(w http.ResponseWriter, r *http.Request) {
		key := r.FormValue("labelSelector")
		if next := r.FormValue("continue"); next != "" {
			key += " " + next
		}
		_, _ = io.WriteString(w, pages[key])
	})
	items, revision, err := Snapshot[int](t.Context(), client, "/items", Selector{Labels: "a=b"})
	require.NoError(t, err)
	assert.Equal(t, []int{1, 2, 3}, items)
	assert.Equal(t, "7", revision)

	items, err = List[int](t.Context(), client, "/items", Selector{Labels: "a=c"})
	assert.Error(t, err)
	assert.Nil(t, items)
}
