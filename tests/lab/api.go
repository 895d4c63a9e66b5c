package lab

import (
	"context"
	"net/http"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
)

func noProxy(*http.Request) (*url.URL, error) { return nil, nil }

// api has clients for the core group only, which spares compiling the full clientset.
type api struct {
	balanced *rest.RESTClient
	servers  map[string]*rest.RESTClient
}

func (c *Cluster) api() (*api, error) {
	config, err := c.RESTConfig()
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	a := &api{servers: map[string]*rest.RESTClient{}}
	if a.balanced, err = rest.RESTClientFor(config); err != nil {
		return nil, err
	}
	for _, node := range c.Spec.ControlPlaneNodes() {
		config.Host = "https://" + node.APIServer()
		if a.servers[node.Name], err = rest.RESTClientFor(config); err != nil {
			return nil, err
		}
	}
	return a, nil
}

// readyTimeout allows for an API server that is ready but short of CPU.
const readyTimeout = 5 * time.Second

// ready asks one node's API server. Every error means that it is not ready.
func (a *api) ready(ctx context.Context, node string) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	return a.servers[node].Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
}
