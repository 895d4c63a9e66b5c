package machine

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// balancer spreads TCP connections over the API servers, preferring those that are ready.
type balancer struct {
	backends []string
	ready    []atomic.Bool
}

func newBalancer(backends []string) *balancer {
	b := &balancer{backends: backends, ready: make([]atomic.Bool, len(backends))}
	// The hub has no CA, and sends nothing but the question.
	client := &http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	for i, backend := range backends {
		go func() {
			for range time.Tick(time.Second) {
				resp, err := client.Get("https://" + backend + "/readyz")
				b.ready[i].Store(err == nil && resp.StatusCode == http.StatusOK)
				if err == nil {
					_, _ = io.Copy(io.Discard, resp.Body)
					_ = resp.Body.Close()
				}
			}
		}()
	}
	return b
}

func (b *balancer) serve(l net.Listener) error {
	for turn := 0; ; turn++ {
		client, err := l.Accept()
		if err != nil {
			return err
		}
		go forward(client, b.order(turn))
	}
}

// order lists the backends to try. The unready come last, since a health check may be a second old.
func (b *balancer) order(turn int) []string {
	var ready, rest []string
	for offset := range b.backends {
		i := (turn + offset) % len(b.backends)
		if b.ready[i].Load() {
			ready = append(ready, b.backends[i])
		} else {
			rest = append(rest, b.backends[i])
		}
	}
	return append(ready, rest...)
}

func forward(client net.Conn, backends []string) {
	defer func() { _ = client.Close() }()
	for _, backend := range backends {
		server, err := net.DialTimeout("tcp", backend, time.Second)
		if err != nil {
			continue
		}
		go func() {
			_, _ = io.Copy(server, client)
			_ = server.Close()
		}()
		_, _ = io.Copy(client, server)
		return
	}
}
