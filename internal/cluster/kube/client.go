// Package kube is a small Kubernetes client. It leaves out client-go's typed
// clients, which would double the size of the module binary.
package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/kuberefit/kuberefit/pkg/mask"
)

// requestTimeout is short because callers retry: a server that has lost its etcd accepts requests and never answers.
const requestTimeout = 15 * time.Second

// Client talks to one API endpoint. Its methods make a single attempt; wrap them in [Retry] to ride out a restart.
type Client struct {
	config *rest.Config
	rest   *rest.RESTClient
}

// Connect returns a client for the current context of a kubeconfig file. It sends no request.
func Connect(kubeconfig string) (*Client, error) {
	loaded, err := LoadKubeconfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	config, err := restConfig(loaded)
	var client *Client
	if err == nil {
		client, err = ForConfig(config)
	}
	if err != nil {
		return nil, fmt.Errorf("read kubeconfig %s: %w", kubeconfig, err)
	}
	return client, nil
}

// ForConfig returns a client for a REST configuration, which it does not modify.
func ForConfig(config *rest.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, metav1.Unversioned)

	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.ContentType = runtime.ContentTypeJSON
	config.UserAgent = "kuberefit"
	config.WarningHandler = rest.NoWarnings{}
	config.Timeout = requestTimeout
	// The limiter fails a request just before its deadline, which would hide the reason for a wait. The server limits us anyway.
	config.QPS = -1

	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("set up a client for %s: %w", mask.Value("server", config.Host), err)
	}
	return &Client{config: config, rest: client}, nil
}

// At returns a client with the same credentials for one API server, given as host:port.
func (c *Client) At(endpoint string) (*Client, error) {
	config := rest.CopyConfig(c.config)
	config.Host = "https://" + endpoint
	// Every serving certificate of kubeadm's has this name, whichever addresses it lists.
	config.ServerName = "kubernetes"
	// A proxy meant for downloads must not come between control-plane nodes.
	config.Proxy = http.ProxyURL(nil)
	return ForConfig(config)
}

// WithToken returns a client for the same server whose only credential is a bearer token.
func (c *Client) WithToken(token string) (*Client, error) {
	config := rest.AnonymousClientConfig(c.config)
	config.BearerToken = token
	return ForConfig(config)
}

// Server returns the URL that the client talks to.
func (c *Client) Server() string { return c.config.Host }

func (c *Client) shown() string { return mask.Value("server", c.config.Host) }

// Transport returns a round tripper that carries the client's credentials.
func (c *Client) Transport() (http.RoundTripper, error) { return rest.TransportFor(c.config) }

// Get reads the object at an API path.
func (c *Client) Get(ctx context.Context, path string, into any) error {
	return c.do(ctx, c.rest.Get().AbsPath(path), nil, into)
}

// Text reads a path that is not JSON.
func (c *Client) Text(ctx context.Context, path string) ([]byte, error) {
	text, err := c.rest.Get().AbsPath(path).SetHeader("Accept", "*/*").DoRaw(ctx)
	return text, c.withoutBody(err)
}

// Create posts an object to a collection or subresource. into may be nil.
// A 429 comes back at once, since for an eviction it is an answer and not a reason to wait.
func (c *Client) Create(ctx context.Context, path string, object, into any) error {
	return c.do(ctx, c.rest.Post().AbsPath(path).SetHeader("Content-Type", runtime.ContentTypeJSON).MaxRetries(0), object, into)
}

// Admits returns nil if the server would create the object.
func (c *Client) Admits(ctx context.Context, path string, object any) error {
	return c.do(ctx, c.rest.Post().AbsPath(path).Param("dryRun", metav1.DryRunAll).SetHeader("Content-Type", runtime.ContentTypeJSON), object, nil)
}

// First reads a list that has at most one item.
func (c *Client) First(ctx context.Context, path string, into any) error {
	return c.do(ctx, c.rest.Get().AbsPath(path).Param("limit", "1"), nil, into)
}

// Patch changes the object at an API path. into may be nil.
func (c *Client) Patch(ctx context.Context, path string, kind types.PatchType, patch, into any) error {
	return c.do(ctx, c.rest.Patch(kind).AbsPath(path), patch, into)
}

// Delete removes the object at an API path. options may be nil.
func (c *Client) Delete(ctx context.Context, path string, options *metav1.DeleteOptions) error {
	if options == nil {
		options = &metav1.DeleteOptions{}
	}
	return c.do(ctx, c.rest.Delete().AbsPath(path).SetHeader("Content-Type", runtime.ContentTypeJSON), options, nil)
}

// Ready returns nil when the server's authenticated /readyz passes, and otherwise names the failing checks.
func (c *Client) Ready(ctx context.Context) error {
	body, err := c.rest.Get().AbsPath("/readyz").MaxRetries(0).DoRaw(ctx)
	if err == nil {
		return nil
	}
	var failing []string
	for line := range strings.Lines(string(body)) {
		if check, ok := strings.CutPrefix(line, "[-]"); ok {
			failing = append(failing, strings.Fields(check + " ?")[0])
		}
	}
	if len(failing) > 0 {
		return fmt.Errorf("/readyz fails at %s", strings.Join(failing, ", "))
	}
	return c.withoutBody(err)
}

func (c *Client) do(ctx context.Context, request *rest.Request, body, into any) error {
	if body != nil {
		encoded, err := json.Marshal(body)
		if err != nil {
			return err
		}
		request = request.Body(encoded)
	}
	raw, err := c.read(ctx, request)
	if err != nil || into == nil {
		return err
	}
	if err := json.Unmarshal(raw, into); err != nil {
		return fmt.Errorf("%s does not answer as a Kubernetes API server does: %w", c.shown(), err)
	}
	return nil
}

func (c *Client) read(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.Do(ctx)
	raw, _ := result.Raw()
	// Error, unlike Raw, decodes the server's Status with its message and causes.
	err := result.Error()
	if apierrors.IsNotFound(err) && !namesAnObject(err) && apierrors.IsNotFound(c.rest.Get().AbsPath("/api").Do(ctx).Error()) {
		// This must not pass for an object that is absent.
		return nil, fmt.Errorf("%s is not a Kubernetes API server: it answers 404 even for /api; check the server in the kubeconfig", c.shown())
	}
	return raw, c.withoutBody(err)
}

func namesAnObject(err error) bool {
	status, _ := errors.AsType[*apierrors.StatusError](err)
	return status != nil && status.ErrStatus.Details != nil && status.ErrStatus.Details.Name != "" && !apierrors.IsUnexpectedServerError(err)
}

// withoutBody names the server in an answer that is no Status. The error page of a proxy may echo the request's credentials.
func (c *Client) withoutBody(err error) error {
	if status, isStatus := errors.AsType[*apierrors.StatusError](err); isStatus && apierrors.IsUnexpectedServerError(err) {
		code := int(status.ErrStatus.Code)
		status.ErrStatus.Message = fmt.Sprintf("%s answers %d %s", c.shown(), code, http.StatusText(code))
	}
	return err
}
