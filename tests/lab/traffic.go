package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"k8s.io/client-go/rest"
)

const (
	requestInterval = 200 * time.Millisecond
	silenceLimit    = 5 * time.Second
	// retryAfterLimit is client-go's.
	retryAfterLimit = 10

	trafficCollection = "/api/v1/namespaces/default/configmaps"
	trafficName       = "lab-traffic"
)

// Traffic is a client that reads and writes by turns, each time on a new connection to the next API server.
type Traffic struct {
	transport http.RoundTripper
	// servers are URLs.
	servers []string
	silence time.Duration

	stop     context.CancelFunc
	underWay sync.WaitGroup
	mu       sync.Mutex
	report   TrafficReport
}

// TrafficReport is what became of the requests.
type TrafficReport struct {
	Requests int
	Failures []FailedRequest
}

// FailedRequest is a request that met an error, or silence, or was refused by every server.
type FailedRequest struct {
	At     time.Time
	Reason string
}

// SendTraffic starts a client with an administrator's credential, which runs until Stop. It asks these host:port, or else each API server.
func (c *Cluster) SendTraffic(ctx context.Context, endpoints ...string) (*Traffic, error) {
	config, err := c.RESTConfig()
	if err != nil {
		return nil, err
	}
	security, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, err
	}
	t := &Traffic{transport: &http.Transport{TLSClientConfig: security, DialContext: c.Dial, DisableKeepAlives: true}, silence: silenceLimit}
	for _, node := range c.Spec.ControlPlaneNodes() {
		t.servers = append(t.servers, "https://"+node.APIServer())
	}
	if len(endpoints) > 0 {
		t.servers, security.ServerName = nil, "kubernetes"
		for _, endpoint := range endpoints {
			t.servers = append(t.servers, "https://"+endpoint)
		}
	}
	err = t.send(ctx, 0, request{http.MethodPost, trafficCollection, "application/json", `{"metadata":{"name":"` + trafficName + `"}}`})
	if status, _ := errors.AsType[statusError](err); err != nil && status.code != http.StatusConflict {
		return nil, fmt.Errorf("creating the ConfigMap %s: %w", trafficName, err)
	}
	ctx, t.stop = context.WithCancel(context.WithoutCancel(ctx))
	t.underWay.Go(func() { t.run(ctx) })
	return t, nil
}

// Stop waits for the requests that are under way.
func (t *Traffic) Stop() TrafficReport {
	t.stop()
	t.underWay.Wait()
	return t.report
}

func (t *Traffic) run(ctx context.Context) {
	for turn, tick := 0, time.Tick(requestInterval); ctx.Err() == nil; turn++ {
		asked, next := time.Now(), request{method: http.MethodGet, path: trafficCollection + "/" + trafficName}
		// Every server gets both kinds, however many there are.
		if turn/len(t.servers)%2 == 1 {
			next.method, next.contentType, next.body = http.MethodPatch, "application/merge-patch+json", fmt.Sprintf(`{"data":{"sent":"%d"}}`, asked.UnixNano())
		}
		t.underWay.Go(func() {
			err := t.send(context.WithoutCancel(ctx), turn, next)
			t.mu.Lock()
			defer t.mu.Unlock()
			if t.report.Requests++; err != nil {
				t.report.Failures = append(t.report.Failures, FailedRequest{asked, fmt.Sprintf("%s %.160s", next.method, err)})
			}
		})
		<-tick
	}
}

type request struct{ method, path, contentType, body string }

type statusError struct {
	code       int
	retryAfter string
}

func (e statusError) Error() string { return fmt.Sprint(e.code, " ", http.StatusText(e.code)) }

// send moves on from a server that refuses the connection, and asks one again that says when to.
func (t *Traffic) send(ctx context.Context, turn int, r request) error {
	for refusals, retries := 0, 0; refusals < len(t.servers); {
		server := t.servers[turn%len(t.servers)]
		err := t.attempt(ctx, server, r)
		status, _ := errors.AsType[statusError](err)
		seconds, noDelay := strconv.Atoi(status.retryAfter)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, syscall.ECONNREFUSED):
			turn, refusals = turn+1, refusals+1
		case noDelay == nil && retries < retryAfterLimit && (status.code == http.StatusTooManyRequests || status.code >= http.StatusInternalServerError):
			refusals, retries = 0, retries+1
			time.Sleep(time.Duration(seconds) * time.Second)
		default:
			return fmt.Errorf("%s: %w", server, err)
		}
	}
	return errors.New("every API server refuses")
}

func (t *Traffic) attempt(ctx context.Context, server string, r request) error {
	ctx, cancel := context.WithTimeoutCause(ctx, t.silence, fmt.Errorf("no answer in %s", t.silence))
	defer cancel()
	message, err := http.NewRequestWithContext(ctx, r.method, server+r.path, strings.NewReader(r.body))
	if err != nil {
		return err
	}
	message.Header.Set("Content-Type", r.contentType)
	response, err := t.transport.RoundTrip(message)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode >= http.StatusMultipleChoices {
		return statusError{response.StatusCode, response.Header.Get("Retry-After")}
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
