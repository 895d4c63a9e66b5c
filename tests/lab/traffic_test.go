package lab

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// The servers are fakes, each with one fault.
func TestWhatCountsAsAFailedRequest(t *testing.T) {
	serve := func(handler http.HandlerFunc) string {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return server.URL
	}
	// answers gives a status so many times, and then succeeds.
	answers := func(code int, retryAfter string, times int32) string {
		var calls atomic.Int32
		return serve(func(w http.ResponseWriter, _ *http.Request) {
			if calls.Add(1) <= times {
				w.Header().Set("Retry-After", retryAfter)
				w.WriteHeader(code)
			}
		})
	}
	healthy := answers(0, "", 0)
	silent := serve(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	hangsUp := serve(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	const refusing = "http://127.0.0.1:0"

	for name, tc := range map[string]struct {
		servers []string
		failure string
	}{
		"one refuses":               {[]string{refusing, healthy}, ""},
		"all refuse":                {[]string{refusing, refusing}, "every API server refuses"},
		"asked to retry":            {[]string{answers(429, "0", 10)}, ""},
		"asked to retry too often":  {[]string{answers(503, "0", 11), healthy}, "503"},
		"an error with no delay":    {[]string{answers(500, "", 1), healthy}, "500"},
		"forbidden, even if polite": {[]string{answers(403, "0", 1), healthy}, "403"},
		"silence":                   {[]string{silent, healthy}, "no answer"},
		"a closed connection":       {[]string{hangsUp, healthy}, "EOF"},
	} {
		traffic := Traffic{transport: &http.Transport{DisableKeepAlives: true}, servers: tc.servers, silence: time.Second}
		if err := traffic.send(t.Context(), 0, request{method: http.MethodGet}); tc.failure == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, tc.failure, name)
		}
	}
}
