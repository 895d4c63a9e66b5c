// Package cluster reads and writes the cluster-wide objects that kubeadm keeps.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
)

const probeTimeout = 5 * time.Second

// Connect waits for a ready API server and returns a client for it. It tries the preferred
// endpoints (host:port) in order, and then the kubeconfig's own server.
func Connect(ctx context.Context, kubeconfig string, limit time.Duration, preferred ...string) (*kube.Client, error) {
	own, err := kube.Connect(kubeconfig)
	if err != nil {
		return nil, err
	}
	var candidates []*kube.Client
	for _, endpoint := range preferred {
		if endpoint == "" {
			continue
		}
		client, err := own.At(endpoint)
		if err != nil {
			return nil, err
		}
		candidates = append(candidates, client)
	}
	var chosen *kube.Client
	err = await.Until(ctx, limit, "an API server to be ready", func(ctx context.Context) error {
		var problems []error
		for _, chosen = range append(candidates, own) {
			err := ready(ctx, chosen)
			if err == nil {
				return nil
			}
			problems = append(problems, fmt.Errorf("%s: %w", chosen.Server(), err))
		}
		return errors.Join(problems...)
	})
	if err != nil {
		return nil, UnavailableError{err}
	}
	return chosen, nil
}

// UnavailableError says that no API server was ready in time.
type UnavailableError struct{ error }

func (e UnavailableError) Unwrap() error { return e.error }

func ready(ctx context.Context, client *kube.Client) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return client.Ready(ctx)
}
