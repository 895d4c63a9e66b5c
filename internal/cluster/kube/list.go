package kube

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// For each page etcd counts all the keys that are left, so small pages make a long list quadratic.
const pageSize = "500"

// Selector narrows a list. The zero value selects everything.
type Selector struct {
	Labels string
	Fields string
}

func (c *Client) selecting(path string, selector Selector) *rest.Request {
	request := c.rest.Get().AbsPath(path)
	for name, value := range map[string]string{"labelSelector": selector.Labels, "fieldSelector": selector.Fields} {
		if value != "" {
			request = request.Param(name, value)
		}
	}
	return request
}

// List reads a whole collection.
func List[T any](ctx context.Context, c *Client, path string, selector Selector) ([]T, error) {
	items, _, err := Snapshot[T](ctx, c, path, selector)
	return items, err
}

// Snapshot also returns the collection's revision, for [Client.AwaitChange].
func Snapshot[T any](ctx context.Context, c *Client, path string, selector Selector) (items []T, revision string, err error) {
	if revision, err = each(ctx, c, path, selector, func(item T) { items = append(items, item) }); err != nil {
		return nil, "", err
	}
	return items, revision, nil
}

// Each visits a collection page by page, and keeps none of it.
func Each[T any](ctx context.Context, c *Client, path string, selector Selector, visit func(T)) error {
	_, err := each(ctx, c, path, selector, visit)
	return err
}

func each[T any](ctx context.Context, c *Client, path string, selector Selector, visit func(T)) (revision string, err error) {
	for next := ""; ; {
		var page struct {
			Metadata metav1.ListMeta `json:"metadata"`
			Items    []T             `json:"items"`
		}
		request := c.selecting(path, selector).Param("limit", pageSize)
		if next != "" {
			request = request.Param("continue", next)
		}
		if err := c.do(ctx, request, nil, &page); err != nil {
			return "", err
		}
		for _, item := range page.Items {
			visit(item)
		}
		if next = page.Metadata.Continue; next == "" {
			return page.Metadata.ResourceVersion, nil
		}
	}
}

// AwaitChange returns when a collection has changed since a revision, or after the limit. It also returns
// when it cannot watch, which leaves the caller polling.
func (c *Client) AwaitChange(ctx context.Context, path string, selector Selector, revision string, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	events, err := c.selecting(path, selector).Param("watch", "true").Param("resourceVersion", revision).Stream(ctx)
	if err == nil {
		_, _ = events.Read(make([]byte, 1))
		_ = events.Close()
	}
}
