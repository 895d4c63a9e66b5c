// Package etcd asks the cluster's etcd, stacked or external, about its members, and takes snapshots.
// It uses etcd's JSON gateway, since the gRPC client would not fit in the collection's size limit.
package etcd

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"github.com/kuberefit/kuberefit/internal/host/staticpod"
)

const callTimeout = 5 * time.Second

// Client has endpoints and credentials.
type Client struct {
	endpoints []string
	transport *http.Transport
}

// Connect takes an API server's endpoints and credentials. It sends no request.
func Connect(apiServer *staticpod.Manifest) (*Client, error) {
	file := func(flag string) string {
		if apiServer.Flag(flag) == "" {
			return ""
		}
		return apiServer.HostPath(apiServer.Flag(flag))
	}
	return New(apiServer.Flag("etcd-servers"), file("etcd-cafile"), file("etcd-certfile"), file("etcd-keyfile"))
}

// New takes endpoints between commas, and files that may be "".
func New(endpoints, authority, certificate, key string) (*Client, error) {
	security := &tls.Config{MinVersion: tls.VersionTLS12}
	var err error
	if authority != "" {
		security.RootCAs, err = certutil.NewPool(authority)
	}
	if err == nil && certificate != "" {
		security.Certificates = make([]tls.Certificate, 1)
		security.Certificates[0], err = tls.LoadX509KeyPair(certificate, key)
	}
	if err != nil {
		return nil, fmt.Errorf("read the credentials for etcd: %w", err)
	}
	return &Client{strings.Split(endpoints, ","), &http.Transport{TLSClientConfig: security, DisableKeepAlives: true}}, nil
}

func (c *Client) open(ctx context.Context, endpoint, method, body string) (io.ReadCloser, error) {
	return c.send(ctx, http.MethodPost, endpoint, "/v3/"+method, body)
}

func (c *Client) send(ctx context.Context, verb, endpoint, path, body string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, verb, strings.TrimSuffix(endpoint, "/")+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	var failure struct{ Message string }
	_ = json.NewDecoder(response.Body).Decode(&failure) // The status alone will do.
	return nil, errors.New(strings.TrimSpace(response.Status + " " + failure.Message))
}

func (c *Client) call(ctx context.Context, endpoint, method, body string, into any) error {
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, fmt.Errorf("no answer in %s", callTimeout))
	defer cancel()
	answer, err := c.open(ctx, endpoint, method, body)
	if err != nil {
		return err
	}
	defer answer.Close()
	return json.NewDecoder(answer).Decode(into)
}
